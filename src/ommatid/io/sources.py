"""Where one image is stored: in a file, in one scene of a file, or in a set of files."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path, PurePath

from ommatid.io.paths import change_stamp, content_digest


@dataclass(frozen=True)
class FileGrid:
    """How the files of a set make one image.

    Attributes
    ----------
    times, depths : int
        How many files follow each other in time and in depth.
    channels : tuple of str
        What the files' names call each channel. It is empty if they do not tell channels apart.
    depth_step : float or None
        The distance between the files' planes in micrometres, if it is known.
    """

    times: int = 1
    depths: int = 1
    channels: tuple[str, ...] = ()
    depth_step: float | None = None

    @property
    def shape(self) -> tuple[int, int, int]:
        """The number of files along time, depth and channels. The files are in that order."""
        return self.times, self.depths, max(1, len(self.channels))


@dataclass(frozen=True)
class Source:
    """One image that `list_images` has found. Whatever takes an image's path takes this too.

    Parameters
    ----------
    path : Path
        Its file. For a scene or a set of files, this is only what messages call it.
    name : str
        What tables call it.
    stem : PurePath
        What its results are called, below their folder and without a suffix.
    files : tuple of Path
        All the files that hold its pixels.
    fields : mapping of str
        What its files' names say of it, such as its well.
    scene : int, optional
        Its number among the images of its file.
    grid : FileGrid, optional
        How its files are joined.
    problem : str
        Why it cannot be read, if listing it has shown that.
    """

    path: Path
    name: str = field(compare=False)
    stem: PurePath = field(compare=False)
    files: tuple[Path, ...] = field(compare=False)
    fields: Mapping[str, str] = field(default_factory=dict, compare=False)
    scene: int | None = None
    grid: FileGrid | None = None
    problem: str = ""

    def __str__(self) -> str:
        return str(self.path)


def as_source(path: Path | Source) -> Source:
    """Return a file that stands alone as a source."""
    return path if isinstance(path, Source) else Source(path, path.name, PurePath(path.stem), (path,))


def printable_name(source: Source) -> str:
    """Return a source's name as valid Unicode, which one from an old disk may not be."""
    return os.fsencode(source.name).decode(errors="backslashreplace")


def whole_stem(source: Source) -> PurePath:
    """Return a source's stem with its file's suffix, which tells it from a file of that name in another format."""
    return PurePath(f"{source.stem}{source.files[0].suffix}")


def source_digest(source: Source) -> str:
    """Return a hash of all that a source's pixels depend on."""
    if source.scene is None:
        digests = [content_digest(file) for file in source.files]
    else:
        digests = [_shared_digest(file, change_stamp(file)) for file in source.files]
    return hashlib.sha256(repr((digests, source.scene, source.grid)).encode()).hexdigest()


@lru_cache(maxsize=4)
def _shared_digest(path: Path, stamp: str) -> str:
    """Hash a file of many scenes once for all of them, for as long as its `change_stamp` stays the same."""
    return content_digest(path)


def field_names(images: Iterable[Source]) -> list[str]:
    """Return the columns that the fields of these images make."""
    return list(dict.fromkeys(field for image in images for field in image.fields))


def naming_cells(image: Source, fields: Sequence[str]) -> list[str]:
    """Return the cells that begin each of an image's rows: its name, and its value of each field."""
    return [image.name, *(image.fields.get(field, "") for field in fields)]
