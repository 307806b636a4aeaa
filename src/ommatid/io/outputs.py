"""Writing safely: never over an input, and never half a file."""

import os
import secrets
import zlib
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


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path], *, zarr: bool = False) -> None:
    """Refuse, before any work, output files that are inputs, that coincide, or that cannot be made.

    With ``zarr``, an output that is named as a Zarr may replace one.
    """
    inputs = list(inputs)
    holders = {folder for path in inputs for folder in path.resolve().parents} if zarr else set()
    taken = dict.fromkeys(map(_identity, inputs), "is also an input")
    for output in filter(None, outputs):
        if cause := taken.get(_identity(output)):
            raise InputError(f"{output} {cause} and would be overwritten; choose another output")
        taken[_identity(output)] = "is named for two outputs"
        as_zarr = zarr and output.suffix.lower() == ".zarr"
        if as_zarr and output.exists() and (not is_zarr(output) or output.resolve() in holders):
            raise InputError(f"{output} holds an input or is not a Zarr, and would be lost; choose another output")
        if output.is_dir() and not as_zarr:
            raise InputError(f"{output} is a folder; name a file")
        parent = next(folder for folder in output.absolute().parents if folder.exists())
        if not parent.is_dir() or not os.access(parent, os.W_OK):
            raise InputError(f"{output} cannot be written, as {parent} is not a writable folder; choose another")


def check_table_name(path: Path) -> Path:
    """Refuse a name under which a CSV table would pass for something else."""
    if path.suffix.lower() not in ("", ".csv", ".txt"):
        raise InputError(f"{path} would hold a CSV table; end its name with .csv")
    return path


def is_zarr(path: Path) -> bool:
    return path.is_dir() and any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def partial_path(path: Path, tag: str) -> Path:
    """A hidden name beside ``path`` that no tool takes for a result."""
    return path.with_name(f".{zlib.crc32(os.fsencode(path.name)):08x}-{tag}.partial")


def clear_partials(paths: Iterable[Path]) -> None:
    """Remove the half-written files that killed runs left for these outputs."""
    stems = {partial_path(path, "").with_suffix("") for path in paths}
    for folder in {stem.parent for stem in stems}:
        for partial in folder.glob(".*-*.partial"):
            if partial.with_name(partial.name[:10]) in stems and partial.is_file():
                partial.unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Make the folder of ``path``, and turn a failure to write into one clear line."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"{path} cannot be written: {cause}; check the folder and its free space") from error


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a hidden path to write to. It takes the name ``path`` only once the block has succeeded."""
    partial = partial_path(Path(path), secrets.token_hex(6))
    with writing(Path(path)):
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
