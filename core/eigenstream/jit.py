"""The one way in which this project compiles a loop."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[F], F]:
    """Compile with Numba on first use, release the GIL, and keep the machine code for the next start."""

    def compile_lazily(function: F) -> F:
        return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function))

    return compile_lazily
