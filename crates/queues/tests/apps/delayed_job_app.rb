# frozen_string_literal: true

# A Delayed Job application. Usage: URL (migrate | work | job SECONDS COUNT | later SECONDS | fail)
require "active_record"
require "delayed_job_active_record"

url, action, seconds, count = ARGV
ActiveRecord::Base.establish_connection(url: url, timeout: 60_000)

Sleep = Struct.new(:seconds) do
  def perform = seconds ? sleep(seconds) : raise("failed on purpose")
  def reschedule_at(now, _attempts) = now + 300
  def queue_name = "live"
end

case action
when "job" then Integer(count).times { Delayed::Job.enqueue(Sleep.new(Float(seconds))) }
when "later" then Delayed::Job.enqueue(Sleep.new(0), run_at: Time.now + Float(seconds))
when "fail" then Delayed::Job.enqueue(Sleep.new(nil))
when "work" then Delayed::Worker.new(sleep_delay: 0.1).start
when "migrate"
  ActiveRecord::Base.connection.create_table(:delayed_jobs) do |table|
    table.integer :priority, :attempts, default: 0, null: false
    table.text :handler, :last_error
    table.datetime :run_at, :locked_at, :failed_at, :created_at, :updated_at
    table.string :locked_by, :queue
    table.index %i[priority run_at]
  end
end
