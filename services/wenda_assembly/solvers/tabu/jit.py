"""numba decorators for the tabu search. Every new installation compiles once, so the code is kept small.

Kernels allocate no arrays, so `_nrt=False` drops reference counting, which would be most of their code.
That option, `no_cfunc_wrapper` and the cache's file names are outside numba's public API, which is why
pyproject.toml caps its version.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, cast
from zlib import crc32

from numba import njit
from numba.extending import register_jitable

JIT_OPTIONS: dict[str, Any] = {
    "fastmath": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
SOURCE_CHECKSUM = crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def compile_entry_point[Function: Callable[..., object]](function: Function) -> Function:
    """Decorate a kernel that Python calls. It is compiled at its first call, and cached on disk.

    numba invalidates its cache only when the kernel's own file changes. The cache's file name contains the
    qualified name, so a checksum there covers the other files of this package.
    """
    function.__qualname__ += f"_{SOURCE_CHECKSUM:x}"
    try:
        return cast(Function, njit(cache=True, **JIT_OPTIONS)(function))
    except RuntimeError:  # Neither the installation nor the user's cache directory is writable.
        return cast(Function, njit(**JIT_OPTIONS)(function))


def register_kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Decorate a kernel that only other kernels call."""
    return register_jitable(**JIT_OPTIONS)(function)
