"""An SQS client for moto. Usage: ENDPOINT (declare | work | job SECONDS COUNT)"""

import sys

import boto3
import jobs

endpoint, action, *numbers = sys.argv[1:]
session = boto3.Session(aws_access_key_id="moto", aws_secret_access_key="moto", region_name="us-east-1")
sqs = session.client("sqs", endpoint_url=endpoint)
url = sqs.create_queue(QueueName="live", Attributes={"VisibilityTimeout": "3600"})["QueueUrl"]
if action == "job":
    for _ in range(int(numbers[1])):
        sqs.send_message(QueueUrl=url, MessageBody=numbers[0])
while action == "work":
    for message in sqs.receive_message(QueueUrl=url, WaitTimeSeconds=1).get("Messages", []):
        jobs.sleep(float(message["Body"]))
        sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
