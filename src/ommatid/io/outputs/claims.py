"""What a command may write: never over an input, and in a folder never over a file that ommatid did not write."""

import os
from collections.abc import Iterable
from pathlib import Path

from ommatid.errors import InputError
from ommatid.io.outputs.atomic import ClaimedFile, check_not_protected
from ommatid.io.outputs.record import Record
from ommatid.io.paths import change_stamp, is_zarr


class Outputs:
    """A command claims each path here before any work, and is refused if writing it would lose anything.

    ``inputs`` are the files that it reads, and the folders that it finds them in. With ``overwrite``,
    results may replace other people's files in their folder.
    """

    def __init__(self, inputs: Iterable[Path | None], *, overwrite: bool = False) -> None:
        paths = [path for path in inputs if path]
        self._overwrite = overwrite
        self._inputs = set(map(_identity, paths))
        self._input_stores = {_real(path) for path in paths if is_zarr(path)}
        self._input_folders = {_real(path) for path in paths if path.is_dir()}
        self._holders_of_inputs = {folder for path in paths for folder in _real(path).parents}
        self._claimed: set[object] = set()
        self._records: dict[Path, Record] = {}

    def claim(self, *paths: Path | None) -> None:
        """Claim files that the user named one by one. They replace whatever may be written."""
        for path in filter(None, paths):
            self._check(path, may_be_zarr=False)

    def claim_result(self, path: Path, *, named: bool = False) -> ClaimedFile:
        """Claim a result, which may be a Zarr. Unless the user ``named`` this very file, only a result may be there."""
        self._check(path, may_be_zarr=True)
        if path.parent not in self._records:
            self._records[path.parent] = Record(path.parent)
            self._records[path.parent].shorten()
        stamp = change_stamp(path)
        earlier = self._records[path.parent].find(path)

        if earlier is None and os.path.lexists(path) and not named:
            # An output folder within the input folder is not searched, but what people keep there is an input too.
            if self._input_folders.intersection(_real(path).parents):
                raise InputError(
                    f"{path} lies among the inputs, is no result of ommatid's, and would be overwritten; "
                    "choose another output"
                )
            if not self._overwrite:
                raise InputError(
                    f"{path} was not written by ommatid, or has been changed since; "
                    "choose another output, or allow --overwrite"
                )
        return ClaimedFile(path, earlier, stamp, may_overwrite=named or self._overwrite)

    def _check(self, path: Path, *, may_be_zarr: bool) -> None:
        identity = _identity(path)
        real = _real(path)
        if identity in self._inputs and not (path.is_dir() and not is_zarr(path)):
            raise InputError(f"{path} is also an input and would be overwritten; choose another output")
        if self._input_stores.intersection(real.parents):
            raise InputError(f"{path} lies within an input Zarr; choose another output")
        if identity in self._claimed:
            raise InputError(f"{path} is named for two outputs and would be overwritten; choose another output")
        self._claimed.add(identity)

        if may_be_zarr and path.suffix.lower() == ".zarr":
            if path.exists() and (not is_zarr(path) or real in self._holders_of_inputs):
                raise InputError(f"{path} holds an input or is not a Zarr, and would be lost; choose another output")
        elif path.is_dir():
            raise InputError(f"{path} is a folder; name a file")
        check_not_protected(path)
        parent = next(folder for folder in path.absolute().parents if folder.exists())
        if not parent.is_dir() or not os.access(parent, os.W_OK):
            raise InputError(f"{path} cannot be written, as {parent} is not a writable folder; choose another")


def check_table_name(path: Path) -> Path:
    """Refuse a name under which a CSV table would pass for something else."""
    if path.suffix.lower() not in ("", ".csv", ".txt"):
        raise InputError(f"{path} would hold a CSV table; end its name with .csv")
    return path


def _real(path: Path) -> Path:
    """Return a path without links. Unlike `Path.resolve`, this takes a link that points at itself."""
    return Path(os.path.realpath(path))


def _identity(path: Path) -> object:
    """Return a key that is equal for two names of one file, through links and on disks that ignore letter case."""
    status = path.stat() if path.exists() else None
    # Some of Windows's network disks number no files.
    if status is None or status.st_ino == 0:
        return os.fspath(_real(path)).casefold()
    return status.st_dev, status.st_ino
