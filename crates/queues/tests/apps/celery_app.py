"""A Celery application. Usage: URL (work | job SECONDS COUNT | later SECONDS [COUNT] | fail)"""

import sys

import jobs
from celery import Celery

url, action, *numbers = sys.argv[1:]
app = Celery(broker=url)
app.conf.task_default_queue = "live"
sleep = app.task(jobs.sleep, autoretry_for=(RuntimeError,), default_retry_delay=300)

if action == "work":
    app.worker_main(["worker", "--concurrency=1", "--without-mingle", "--without-gossip"])
elif action == "fail":
    sleep.delay(None)
else:
    seconds, count = float(numbers[0]), int(numbers[1]) if numbers[1:] else 1
    for number in range(count):
        if action == "job":
            sleep.apply_async([seconds], priority=number % 10)
        else:
            sleep.apply_async([0], countdown=seconds)
