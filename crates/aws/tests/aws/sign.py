"""Prints the signature that botocore gives to the request in the first argument."""

import json
import sys

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

given = json.loads(sys.argv[1])
request = AWSRequest("POST", given["url"], given["headers"], given["body"].encode())
request.context["timestamp"] = given["headers"]["x-amz-date"]
signer = SigV4Auth(Credentials("unused", given["secret"]), "ecs", "eu-west-1")
print(signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request))
