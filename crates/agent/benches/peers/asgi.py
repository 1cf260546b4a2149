"""Prints the nanoseconds that Judoscale's ASGI middleware adds to a request, and the bytes of a report of 10,000."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable

from judoscale.asgi.middleware import RequestQueueTimeMiddleware
from judoscale.core.reporter import reporter

REQUESTS = 10_000
Application = Callable[[object, object, object], Awaitable[None]]


class Middleware(RequestQueueTimeMiddleware):
    platform = "flask"  # Any installed package will do: only its version is read.


async def application(_scope: object, _receive: object, _send: object) -> None:
    pass


async def batch(handle: Application) -> tuple[float, int]:
    headers = [(b"host", b"shop.example"), (b"x-request-start", f"t={time.time():.3f}".encode())]
    scope = {"type": "http", "headers": headers}
    start = time.perf_counter_ns()
    for _ in range(REQUESTS):
        await handle(scope, None, None)
    nanoseconds = (time.perf_counter_ns() - start) / REQUESTS
    return nanoseconds, len(json.dumps(reporter._build_report(reporter.all_metrics)))


def fastest(handle: Application) -> tuple[float, int]:
    return min(asyncio.run(batch(handle)) for _ in range(15))


bare, _ = fastest(application)
measured, size = fastest(Middleware(application, {"REPORT_INTERVAL_SECONDS": 3600}))
print(measured - bare, size)
