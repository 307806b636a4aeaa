"""Writing a file so that it appears whole or not at all, even after a power cut."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ommatid.errors import InputError
from ommatid.io.outputs.locks import hidden_name, locked
from ommatid.io.outputs.record import Entry, add_entry
from ommatid.io.paths import PathLike, content_digest, files_of, free_name

_ANYONE_MAY_WRITE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


@dataclass(frozen=True)
class Result:
    """A path whose file goes into its folder's record when it is written. Every writer takes one for a path.

    Attributes
    ----------
    path : Path
        The file's name.
    earlier : Entry or None
        If an earlier run's result is there, its entry.
    fingerprint : str
        A hash of all that the new one is made from. It is empty if it cannot be resumed.
    """

    path: Path
    earlier: Entry | None = None
    fingerprint: str = ""

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __str__(self) -> str:
        return str(self.path)

    @property
    def is_current(self) -> bool:
        """Whether the file that is there was made from the same."""
        return bool(self.fingerprint) and self.earlier is not None and self.earlier.fingerprint == self.fingerprint

    def set_aside(self) -> str:
        """Rename an earlier result that could not be made anew, so that it cannot pass for new. Says so, if it did."""
        if self.earlier is None or self.is_current:
            return ""
        with suppress(InputError, OSError), locked(self.path):
            # Another run may have written it since.
            if content_digest(self.path) == self.earlier.digest:
                outdated = self.path.rename(free_name(self.path, "outdated"))
                return f" (its earlier result is now {outdated})"
        return ""


@contextmanager
def setting_aside(*results: Result | None) -> Iterator[None]:
    """If the block fails on bad input, set the earlier results aside, and say so in its message."""
    try:
        yield
    except InputError as error:
        notes = "".join(result.set_aside() for result in results if result)
        raise InputError(f"{error}{notes}") from error


def check_not_protected(path: Path) -> None:
    """Refuse a file that is write-protected. Renaming another over it would work, and so would anything for root."""
    if path.exists() and not (path.stat().st_mode & _ANYONE_MAY_WRITE and os.access(path, os.W_OK)):
        raise InputError(f"{path} is write-protected; choose another output, or make it writable")


@contextmanager
def replacing(destination: PathLike, *, keep_on_failure: bool = False) -> Iterator[Path]:
    """Yield a hidden path for a file or a folder, which takes its real name only once the block has succeeded.

    What a killed run left under that hidden name is removed, unless ``keep_on_failure`` asks to go on from it.
    """
    path = Path(destination)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        check_not_protected(path)
        with locked(path) as has_lock:
            # Without a lock, the usual name could be another run's.
            partial = hidden_name(path, "partial" if has_lock else f"{secrets.token_hex(6)}.partial")
            keep = keep_on_failure and has_lock
            if not keep:
                _remove(partial)
            try:
                yield partial
                _finish(partial, destination)
            finally:
                if not keep:
                    _remove(partial)
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"{path} cannot be written: {cause}; check the folder and its free space") from error


def _finish(partial: Path, destination: PathLike) -> None:
    path = Path(destination)
    for file in files_of(partial):
        # Windows syncs only what is open for writing, and outside binary mode it would cut off a last byte of 26.
        with file.open("r+b") as content:
            os.fsync(content.fileno())
    if isinstance(destination, Result):
        add_entry(path.parent, Entry(path.name, content_digest(partial), destination.fingerprint))

    if partial.is_dir() and path.is_dir():
        # One folder cannot take another's name in a single step.
        replaced = hidden_name(path, "replaced")
        _remove(replaced)
        path.rename(replaced)
        partial.rename(path)
        _remove(replaced)
    else:
        partial.replace(path)
    # Windows and some network disks cannot sync a folder. The content is safe all the same.
    with suppress(OSError):
        _sync_folder(path.parent)


def _sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
