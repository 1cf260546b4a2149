"""The job that the Python applications run."""

import os
import time


def sleep(seconds: float | None) -> None:
    """Sleeps and notes that in the file $DONE, or fails if `seconds` is None."""
    if seconds is None:
        raise RuntimeError("failed on purpose")
    # RQ runs a job in a session of its own, which would outlive a killed worker.
    parent, end = os.getppid(), time.monotonic() + seconds
    while time.monotonic() < end:
        if os.getppid() != parent:
            os._exit(1)
        time.sleep(0.05)
    with open(os.environ.get("DONE", os.devnull), "a") as done:
        done.write("done\n")
