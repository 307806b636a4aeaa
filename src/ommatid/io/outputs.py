"""Writing safely: never over an input, and never half a file."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ommatid.errors import InputError

PathLike = str | os.PathLike[str]


def _identity(path: Path) -> object:
    """Equal for two names of one file, through links and on disks that ignore letter case."""
    if not path.exists():
        return path.resolve()
    status = path.stat()
    return status.st_dev, status.st_ino


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse, before any work, output files that are inputs, that coincide, or that cannot be made."""
    taken = dict.fromkeys(map(_identity, inputs), "is also an input")
    for output in filter(None, outputs):
        if cause := taken.get(_identity(output)):
            raise InputError(f"{output} {cause} and would be overwritten; choose another output")
        taken[_identity(output)] = "is named for two outputs"
        if output.is_dir():
            raise InputError(f"{output} is a folder; name a file")
        parent = next(folder for folder in output.absolute().parents if folder.exists())
        if not parent.is_dir() or not os.access(parent, os.W_OK):
            raise InputError(f"{output} cannot be written, as {parent} is not a writable folder; choose another")


def check_table_name(path: Path) -> Path:
    """Refuse a name under which a CSV table would pass for something else."""
    if path.suffix.lower() not in ("", ".csv", ".txt"):
        raise InputError(f"{path} would hold a CSV table; end its name with .csv")
    return path


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a hidden path to write to. It takes the name ``path`` only once the block has succeeded."""
    path = Path(path)
    partial = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"{path} cannot be written: {error.strerror or error}; check the folder and its free space"
        ) from error
