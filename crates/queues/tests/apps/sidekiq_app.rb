# frozen_string_literal: true

# A Sidekiq application. Usage: URL (work | job SECONDS COUNT | later SECONDS | fail)
require "sidekiq"

url, action, seconds, count = ARGV
Sidekiq.configure_client { |config| config.redis = { url: url } }

class Sleep
  include Sidekiq::Worker
  sidekiq_options queue: "live"
  sidekiq_retry_in { 300 }

  def perform(seconds) = seconds ? sleep(seconds) : raise("failed on purpose")
end

case action
when "job" then Integer(count).times { Sleep.perform_async(Float(seconds)) }
when "later" then Sleep.perform_in(Float(seconds), 0)
when "fail" then Sleep.perform_async(nil)
when "work"
  require "sidekiq/cli"
  ENV["REDIS_URL"] = url
  Sidekiq::CLI.instance.parse(["--queue", "live", "--concurrency", "1", "--require", File.expand_path("empty.rb", __dir__)])
  Sidekiq::CLI.instance.run
end
