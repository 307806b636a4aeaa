"""Keeping two runs from writing one file at once."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ommatid.errors import InputError

# Long enough for another run to finish a small file.
_PATIENCE_SECONDS = 10


def hidden_name(path: Path, suffix: str) -> Path:
    """Return a name beside ``path`` that no tool takes for a result. It is short, however long that one's is."""
    return path.with_name(f".{zlib.crc32(os.fsencode(path.name)):08x}.{suffix}")


@contextmanager
def locked(path: Path, *, busy: str | None = None) -> Iterator[bool]:
    """Hold the lock on a name, whose folder must exist. Yields False on a disk that has no locks.

    With a message for when it is ``busy``, this does not wait for another holder.
    The system lets go of the lock when a run is killed, so none is ever stale.
    """
    import portalocker

    lock = portalocker.TemporaryFileLock(
        hidden_name(path, "lock"), timeout=_PATIENCE_SECONDS, check_interval=0.01, fail_when_locked=bool(busy)
    )
    has_lock = True
    try:
        lock.acquire()
    except portalocker.AlreadyLocked as error:
        message = busy or f"{path} is being written by another run; wait for that, or choose another output"
        raise InputError(message) from error
    except portalocker.LockException:
        has_lock = False
        hidden_name(path, "lock").unlink(missing_ok=True)
    try:
        yield has_lock
    finally:
        lock.release()
