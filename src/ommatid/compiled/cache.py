"""The kernels' cache on the disk. Only this file leans on Numba's private parts, and all else works without it."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

# If another process takes longer than this to compile a kernel, this one compiles it too.
_PATIENCE_SECONDS = 30


class _SharedCache(FunctionCache):
    """Numba's cache lets a damaged file or a full disk end the job. With this one, that only costs a compilation.

    A process that is about to compile a kernel takes a lock, so that any other waits for its result.
    """

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._lock_path = Path(self.cache_path, f"{function.__qualname__}.lock")
        self._compiling = ExitStack()

    def load_overload(self, signature: Any, context: Any) -> Any:
        if compiled := self._load(signature, context):
            return compiled
        import portalocker

        self._compiling.close()
        with suppress(OSError, portalocker.LockException):
            self._compiling.enter_context(portalocker.Lock(self._lock_path, "a", _PATIENCE_SECONDS, 0.02))
        if compiled := self._load(signature, context):
            self._compiling.close()
        return compiled

    def _load(self, signature: Any, context: Any) -> Any:
        try:
            # Numba's own method first imports all that a compilation would need, which is much of a short job's time.
            rtsys.initialize(context)
            return self._load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise anything.
            with suppress(Exception):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with self._compiling:
            try:
                super().save_overload(signature, compiled)
            except Exception:
                # The index is written first, and must not be left pointing at another signature's old code.
                with suppress(Exception):
                    self.flush()


def keep_on_disk(dispatcher: Any) -> None:
    """Give a compiled function this cache."""
    dispatcher._cache = _SharedCache(dispatcher.py_func)
