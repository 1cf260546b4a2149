# frozen_string_literal: true

# A Sidekiq application whose jobs write their start and end to JOURNAL.
# Run by itself, it enqueues: NAME COUNT SECONDS [DELAY].
require "sidekiq"

class Sleep
  include Sidekiq::Worker

  def perform(name, seconds)
    File.write(ENV.fetch("JOURNAL"), "start #{name} #{Time.now.to_f}\n", mode: "a")
    sleep seconds
    File.write(ENV.fetch("JOURNAL"), "end #{name} #{Time.now.to_f}\n", mode: "a")
  end
end

if $PROGRAM_NAME == __FILE__
  name, count, seconds, delay = ARGV
  Integer(count).times { |number| Sleep.perform_in(Float(delay || 0), "#{name}-#{number}", Float(seconds)) }
end
