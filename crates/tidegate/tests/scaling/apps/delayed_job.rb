# frozen_string_literal: true

# A Delayed Job application whose jobs write their start and end to JOURNAL.
# Usage: migrate | work | NAME COUNT SECONDS
require "active_record"
require "delayed_job_active_record"

ActiveRecord::Base.establish_connection(ENV.fetch("DATABASE_URL"))

Sleep = Struct.new(:name, :seconds) do
  def perform
    File.write(ENV.fetch("JOURNAL"), "start #{name} #{Time.now.to_f}\n", mode: "a")
    sleep seconds
    File.write(ENV.fetch("JOURNAL"), "end #{name} #{Time.now.to_f}\n", mode: "a")
  end
end

case ARGV
in ["work"] then Delayed::Worker.new(sleep_delay: 0.2).start
in ["migrate"]
  ActiveRecord::Base.connection.create_table(:delayed_jobs) do |table|
    table.integer :priority, :attempts, default: 0, null: false
    table.text :handler, :last_error
    table.datetime :run_at, :locked_at, :failed_at, :created_at, :updated_at
    table.string :locked_by, :queue
    table.index %i[priority run_at]
  end
in [name, count, seconds]
  Integer(count).times { |number| Delayed::Job.enqueue(Sleep.new("#{name}-#{number}", Float(seconds))) }
end
