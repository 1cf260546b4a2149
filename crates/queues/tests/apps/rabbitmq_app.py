"""A plain RabbitMQ client. Usage: URL (declare | work | job SECONDS COUNT)"""

import sys
import time

import jobs
from kombu import Connection

url, action, *numbers = sys.argv[1:]
with Connection(url) as connection, connection.SimpleQueue("live") as queue:
    if action == "job":
        for _ in range(int(numbers[1])):
            queue.put(float(numbers[0]), timestamp=int(time.time()))
    queue.consumer.qos(prefetch_count=1)
    while action == "work":
        message = queue.get()
        jobs.sleep(message.payload)
        message.ack()
