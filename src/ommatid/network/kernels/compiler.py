"""How kernels are compiled: on first use, without the GIL, and cached on disk."""

import logging
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

_OPTIONS = {"nogil": True, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # Numba found no folder that it may write to.
        return numba.njit(**_OPTIONS)(function)


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call. Leaving out its Python wrapper saves compile time."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `helper` whose arguments would take longer to pass than its work does."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, **_OPTIONS)(function)


class _Notice(event.Listener):
    """Explains the pause of the first compilation. A kernel loaded from the cache raises no event."""

    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("ommatid."):
            self.given = True
            logging.getLogger("ommatid").info("Compiling for this processor; this is needed only once.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())
