"""Decorators that compile with numba: lazily, without the GIL, and cached on disk if possible."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from pickle import UnpicklingError
from typing import Any
from zlib import crc32

from numba import njit
from numba.extending import overload

# Not fastmath=True, which would also assume that NaN and infinity never occur.
_OPTIONS: Any = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz"},
}
_HELPER_OPTIONS = _OPTIONS | {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
# numba invalidates its cache only when a kernel's own file changes. Each kernel's name therefore
# includes a hash of this package's files and of the kernel files that its module imports.
_ENGINE_DIGEST = crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))
_KERNEL_FILES: dict[str, str] = {}


def compile_helper[R](function: Callable[..., R]) -> Callable[..., R]:
    """Compile a function that only kernels call and that allocates no memory.

    Reference counting is disabled, because it would take longer than the arithmetic of a small fit.
    Pass constants as NumPy scalars: numba compiles a new version for each Python literal.
    """
    return njit(**_HELPER_OPTIONS)(function)


def compile_inline[R](function: Callable[..., R]) -> Callable[..., R]:
    """Like ``compile_helper``, but inlined into the caller, so that results stay in registers."""
    return njit(forceinline=True, **_HELPER_OPTIONS)(function)


def _hash_dependencies(function: Callable[..., Any]) -> int:
    """Return a checksum of this package and of the kernel files that ``function`` may call."""
    imported = {getattr(value, "__module__", "") for value in function.__globals__.values()}
    modules = sorted((imported & _KERNEL_FILES.keys()) - {function.__module__})
    sources = b"".join(Path(_KERNEL_FILES[module]).read_bytes() for module in modules)
    return crc32(sources, _ENGINE_DIGEST)


def compile_kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that Python or other kernels call.

    If the disk cache is unwritable or corrupt, the function is compiled without it.
    """
    function.__qualname__ += f"_{_hash_dependencies(function):08x}"
    _KERNEL_FILES[function.__module__] = function.__code__.co_filename
    uncached = njit(**_OPTIONS)(function)
    try:
        compiled = njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # No cache directory is writable.
        return uncached

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        nonlocal compiled
        try:
            return compiled(*args, **kwargs)
        except EOFError, UnpicklingError, OSError:
            with suppress(OSError):
                compiled.recompile()  # Resets the cache index for the next process.
            compiled = uncached
            return compiled(*args, **kwargs)

    overload(call, jit_options=_OPTIONS, strict=False)(lambda *_: function)
    return call
