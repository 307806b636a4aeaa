"""Writing a file so that it appears whole or not at all, even after a power cut."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ommatid.errors import InputError
from ommatid.io.outputs.locks import hidden_name, locked
from ommatid.io.outputs.record import Entry, Record, add_entry
from ommatid.io.paths import PathLike, change_stamp, content_digest, files_of, free_name

_ANYONE_MAY_WRITE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


class InputChangedError(InputError):
    """An input was saved anew while it was being read, so whatever was made of it may mix two versions."""


@dataclass(frozen=True)
class InputStamps:
    """The `change_stamp` of each input of a job, from before the job began to read it."""

    stamps: tuple[tuple[Path, str], ...] = ()

    @classmethod
    def of(cls, *paths: Path | None) -> "InputStamps":
        """Note the present state of these inputs."""
        return cls(tuple((path, change_stamp(path)) for path in paths if path))

    def check(self) -> None:
        """Refuse to go on if any of the inputs has changed since."""
        for path, stamp in self.stamps:
            if change_stamp(path) != stamp:
                raise InputChangedError(f"{path} changed while it was being read; run the command again")


@dataclass(frozen=True)
class ClaimedFile:
    """A claimed path whose file goes into its folder's record when it is written. Every writer takes one for a path.

    Attributes
    ----------
    path : Path
        The file's name.
    earlier : Entry or None
        If an earlier run's result is there, its entry.
    claimed_stamp : str
        The `change_stamp` of whatever was there when the path was claimed.
    may_overwrite : bool
        Whether the user allows it to replace a file that ommatid did not write.
    fingerprint : str
        A hash of all that the new file is made from. It is empty if the job cannot be resumed.
    inputs : InputStamps
        The new file takes its name only if these inputs have not changed.
    notes : str
        These are kept in the record, for a run that is resumed.
    """

    path: Path
    earlier: Entry | None = None
    claimed_stamp: str = ""
    may_overwrite: bool = False
    fingerprint: str = ""
    inputs: InputStamps = InputStamps()
    notes: str = ""

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __str__(self) -> str:
        return str(self.path)

    @property
    def was_current(self) -> bool:
        """Whether the file that was there when the path was claimed had been made from the same inputs and options."""
        return bool(self.fingerprint) and self.earlier is not None and self.earlier.fingerprint == self.fingerprint

    @property
    def is_finished(self) -> bool:
        """Whether such a file is still there, untouched, so that a resumed run need not make it again."""
        return self.was_current and change_stamp(self.path) == self.claimed_stamp

    def check_replaceable(self) -> None:
        """Refuse to replace a file that somebody has saved under this name since it was claimed."""
        if self.may_overwrite or change_stamp(self.path) in ("", self.claimed_stamp):
            return
        # Another run of ommatid may have written it.
        if Record(self.path.parent).find(self.path) is None:
            raise InputError(
                f"{self.path} was saved by another program during the run, and is left as it is; "
                "move it, or allow --overwrite"
            )

    def set_aside(self) -> str:
        """Rename an earlier result that could not be made anew, so that it cannot pass for new. Say so, if it did."""
        if self.earlier is None or self.was_current:
            return ""
        with suppress(InputError, OSError), locked(self.path):
            # Another run may have written it since.
            if content_digest(self.path) == self.earlier.digest:
                outdated = self.path.rename(free_name(self.path, "outdated"))
                return f" (its earlier result is now {outdated})"
        return ""


@contextmanager
def setting_aside(*results: ClaimedFile) -> Iterator[None]:
    """If the block fails on bad input, set the earlier results aside, and say so in its message."""
    try:
        yield
    except InputError as error:
        if isinstance(error, InputChangedError):
            results = tuple(replace(result, fingerprint="") for result in results)
        notes = "".join(result.set_aside() for result in results)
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
                remove(partial)
            try:
                yield partial
                _finish(partial, destination)
            except InputChangedError:
                keep = False
                raise
            finally:
                if not keep:
                    remove(partial)
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"{path} cannot be written: {cause}; check the folder and its free space") from error


def _finish(partial: Path, destination: PathLike) -> None:
    path = Path(destination)
    for file in files_of(partial):
        # Windows syncs only what is open for writing, and outside binary mode it would cut off a last byte of 26.
        with file.open("r+b") as content:
            os.fsync(content.fileno())
    if isinstance(destination, ClaimedFile):
        destination.inputs.check()
        add_entry(path.parent, Entry(path.name, content_digest(partial), destination.fingerprint, destination.notes))
        # This comes last, to leave the least time between the check and the renaming.
        destination.check_replaceable()

    if partial.is_dir() and path.is_dir():
        # One folder cannot take another's name in a single step.
        replaced = hidden_name(path, "replaced")
        remove(replaced)
        path.rename(replaced)
        partial.rename(path)
        remove(replaced)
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


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
