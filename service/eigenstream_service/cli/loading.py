"""Setting the process up for the numerical libraries, and importing them at the least cost."""

import ctypes
import gc
import importlib
import os
import sys
from types import ModuleType

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def tune_process() -> None:
    """Call it before NumPy is imported."""
    # Blocks are small, so BLAS's own threads would only spin on the cores that decoding needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # glibc would hand each freed buffer of a few megabytes back, and the next would be faulted in page by page.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)


def load(module: str) -> ModuleType:
    gc.disable()
    try:
        return importlib.import_module(module)
    finally:
        # Modules last as long as the process: looking for garbage among them is time lost.
        gc.freeze()
        gc.enable()
