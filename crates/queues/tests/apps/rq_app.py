"""An RQ application. Usage: URL (work | work-without-scheduler | job SECONDS COUNT | later SECONDS | fail | pause)"""

import sys
from datetime import timedelta

import jobs
from redis import Redis
from rq import Queue, Retry, Worker
from rq.suspension import suspend


def main(url: str, action: str, seconds: str = "0", count: str = "1") -> None:
    redis = Redis.from_url(url)
    queue = Queue("live", connection=redis, default_timeout=3600)
    if action.startswith("work"):
        Worker([queue], connection=redis).work(with_scheduler=action == "work")
    elif action == "job":
        for _ in range(int(count)):
            queue.enqueue(jobs.sleep, float(seconds))
    elif action == "later":
        queue.enqueue_in(timedelta(seconds=float(seconds)), jobs.sleep, 0)
    elif action == "fail":
        queue.enqueue(jobs.sleep, None, retry=Retry(max=1, interval=300))
    elif action == "pause":
        suspend(redis)


if __name__ == "__main__":
    main(*sys.argv[1:])
