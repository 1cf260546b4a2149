require "sidekiq"

Redis.silence_deprecations = true

# Notes which cluster ran it, and from when to when.
class TimedJob
  include Sidekiq::Worker

  def perform(number)
    started = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    sleep(number % 50 == 0 ? 1.0 : 0.03)
    run = [number, ENV.fetch("TIDEGATE_CLUSTER"), started, Process.clock_gettime(Process::CLOCK_MONOTONIC)]
    Sidekiq.redis { |redis| redis.rpush("runs", run.to_json) }
  end
end
