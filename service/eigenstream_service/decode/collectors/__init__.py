"""Messages as metrics collectors write them, read as readings: one value of one metric, with labels and a time.

Each shape has a general reader in Python, and rules with which the kernel in `scan` repeats what that reader did.
"""

from eigenstream_service.decode.collectors.reader import Collected, Collectors

__all__ = ["Collected", "Collectors"]
