"""The one way in which this project compiles a loop.

Machine code is kept beside the source, in __pycache__, or in NUMBA_CACHE_DIR if that is set. Numba by itself
ignores a cache that it cannot write to, and refuses to run if it can write nowhere. Here a read-only
install uses the cache that it was built with, and whatever that lacks is compiled in memory.

That takes some of Numba's private names, which are all in this file. Its public way to choose a cache would
change every other Numba function in the user's process, so pyproject.toml pins Numba to one minor release instead.
"""

import contextlib
import functools
import hashlib
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching
from numba.core.sigutils import normalize_signature
from numba.core.types import unliteral
from numba.extending import is_jitted

F = TypeVar("F", bound=Callable[..., Any])

# Options for a kernel that allocates nothing, where counting references to arrays would cost more than the work.
# An ENTRY is called from Python. An INNER one is called only by kernels, and becomes part of them.
ENTRY = {"_nrt": False, "no_cfunc_wrapper": True}
INNER = {**ENTRY, "no_cpython_wrapper": True, "forceinline": True}


def kernel(**options: Any) -> Callable[[F], F]:
    """Compile with Numba on first use, release the GIL, and keep the machine code for the next start."""

    def compile_lazily(function: F) -> F:
        compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
        compiled.get_call_template = functools.partial(_for_plain_types, compiled.get_call_template)
        with contextlib.suppress(RuntimeError):  # Raised when there is no place for a cache.
            compiled._cache = _Cache(function)
        return cast(F, compiled)

    return compile_lazily


def _for_plain_types(resolve: Callable[..., Any], args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """Numba would compile a kernel again for each constant that another passes to it, and once more for a variable
    that starts as a constant. LLVM folds constants anyway, when it inlines the kernel.
    """
    return resolve(tuple(map(unliteral, args)), {name: unliteral(kind) for name, kind in keywords.items()})


class _BuiltInLocator(caching.InTreeCacheLocator):  # type: ignore[misc]
    """A __pycache__ that holds machine code already, writable or not."""

    def ensure_cache_path(self) -> None:
        if not any(Path(self.get_cache_path()).glob(f"{Path(self._py_file).stem}.*.nbi")):
            super().ensure_cache_path()


class _Storage(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (caching.UserProvidedCacheLocator, _BuiltInLocator, caching.UserWideCacheLocator)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """A cache whose failures cost time and nothing else."""

    _impl_class = _Storage

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            found = super().load_overload(sig, target_context)
        except Exception:  # A file cut short by a crash can raise nearly anything.
            with contextlib.suppress(OSError):
                self.flush()
            return None
        # Two processes that save at once can leave the index pointing at the other's signature.
        return found if found and found.signature.args == normalize_signature(sig)[0] else None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(sig, data)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return super()._index_key(sig, codegen), _imported_sources(self._py_func.__module__)


@functools.cache
def _imported_sources(name: str) -> str:
    """A digest of what a module takes from this project, since Numba watches only the kernel's own file.

    Constants and inlined kernels from elsewhere end up in the machine code too, and so does what those take.
    """
    digest = hashlib.sha256()
    for key, value in sorted(vars(sys.modules[name]).items()):
        home = value if isinstance(value, ModuleType) else inspect.getmodule(value)
        if key.lstrip("_").isupper() and isinstance(value, int | float | np.dtype | np.ndarray):
            digest.update(value.tobytes() if isinstance(value, np.ndarray) else f"{key}={value}".encode())
        elif home and home.__name__.startswith("eigenstream") and home.__name__ != name and home.__file__:
            digest.update(Path(home.__file__).read_bytes())
            if is_jitted(value):
                digest.update(_imported_sources(home.__name__).encode())
    return digest.hexdigest()
