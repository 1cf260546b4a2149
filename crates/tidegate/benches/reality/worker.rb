# A Sidekiq application whose jobs only take time. It notes when it was ready, and when each job started.
require "sidekiq"

class Nap
  include Sidekiq::Worker

  def perform(enqueued_at, seconds)
    started = Time.now.to_f
    Sidekiq.redis { |redis| redis.rpush("waits", started - enqueued_at) }
    sleep [started + seconds - Time.now.to_f, 0].max
  end
end

Sidekiq.configure_server do |config|
  config.on(:startup) do
    Sidekiq.redis { |redis| redis.rpush("boots", Time.now.to_f - Float(ENV.fetch("ORDERED_AT"))) }
  end
end
