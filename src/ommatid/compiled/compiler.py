"""How kernels are compiled: on first use, without the GIL, and cached on disk."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import event

from ommatid.compiled import ahead
from ommatid.compiled.sources import source_digest

_OPTIONS = {"nogil": True, "error_model": "numpy"}
# Without Python wrappers, helpers compile sooner. Without Numba's runtime they do not count references
# to the arrays that they are handed, which in an inner loop takes longer than the arithmetic.
_HELPER_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls."""
    # Numba notices changes to the function's own file alone, but compiles helpers and constants of other
    # files into it. It names the cache's files after the function, so the name carries all its sources.
    function.__qualname__ += "_" + source_digest(Path(function.__code__.co_filename))
    compiled = numba.njit(**_OPTIONS)(function)
    # Numba may find no folder that it can write to, and a later release may lack the parts that the cache is built on.
    with suppress(RuntimeError, ImportError, AttributeError, TypeError):
        from ommatid.compiled.cache import keep_on_disk

        keep_on_disk(compiled)
    return compiled


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call. It may neither make an array nor return one."""
    return numba.njit(**_HELPER_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a `helper` inline, if its arguments would take longer to pass than its work does."""
    return numba.njit(forceinline=True, **_HELPER_OPTIONS)(function)


class _Notice(event.Listener):
    """Explains the pause of the first compilation. A kernel loaded from the cache raises no event."""

    given = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__
        if module.startswith("ommatid.") and not self.given:
            self.given = True
            logging.getLogger("ommatid").info("Compiling for this processor; this is needed only once.")
            ahead.start()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())
