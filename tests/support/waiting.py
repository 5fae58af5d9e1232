"""Patience, in place of sleeps."""

import time


def wait_for(condition, what="the condition", timeout=90, interval=0.05):
    """Call `condition` until it gives something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(interval)
    return result
