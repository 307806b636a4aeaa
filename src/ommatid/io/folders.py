"""Finding the files of images in a folder."""

import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import NamedTuple

from ommatid.errors import InputError
from ommatid.io.formats import vendors
from ommatid.io.formats.reading import is_image_file
from ommatid.io.outputs.record import RECORD_NAME
from ommatid.io.paths import PACKED_SUFFIXES, VOLUME_FORMATS, is_zarr, suffix_of

SUFFIXES = {
    *(".png", ".bmp", ".gif", ".webp"),
    *(".tif", ".tiff", ".btf", ".tf2", ".tf8", ".svs"),
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jp2", ".j2k", ".j2c", ".jpx"),
    *(".pbm", ".pgm", ".ppm", ".pnm"),
    *(".zarr", ".pdf"),
    *VOLUME_FORMATS,
    *PACKED_SUFFIXES,
    *vendors.SUFFIXES,
}
# Of files that may stand for a label image.
OUTLINE_SUFFIXES = (".roi", ".zip", ".geojson")
# The file that makes a folder a painting project, whose label images and results are no images to work on.
PROJECT_NAME = "ommatid-project.json"
# What commands set aside is no image to work on, whatever it holds.
_SET_ASIDE = re.compile(r"\.outdated(-\d+)?$")


class FoundFiles(NamedTuple):
    """The files of ``images``, those of ``outlines``, and how many ``others`` there are."""

    images: list[Path]
    outlines: list[Path]
    others: int


def sort_files(paths: Iterable[Path], leave_out: Iterable[Path], *, pdf: bool) -> FoundFiles:
    """Sort these files, and those in these folders, by what they hold. PDF files are images only with ``pdf``."""
    left_out = {os.path.realpath(folder) for folder in leave_out}
    images = []
    outlines = []
    others = 0
    for path in paths:
        is_folder = path.is_dir() and not is_zarr(path)
        for file in _files_below(path, left_out) if is_folder else [path]:
            if _counts_as_image(file, pdf):
                images.append(file)
            elif file.name.lower().endswith(OUTLINE_SUFFIXES) and not file.name.startswith("."):
                outlines.append(file)
            else:
                others += file.name != RECORD_NAME
    return FoundFiles(images, outlines, others)


def _files_below(root: Path, left_out: set[str]) -> list[Path]:
    """Return the files and the Zarrs in a folder and its subfolders."""
    files = []
    for folder, subfolders, names in os.walk(root, onerror=_refuse_folder, followlinks=True):
        searched = []
        for name in subfolders:
            path = Path(folder, name)
            if name.startswith((".", "__MACOSX")) or _SET_ASIDE.search(name) or os.path.realpath(path) in left_out:
                continue
            if is_zarr(path):
                files.append(path)
            elif not _leads_back(path) and not (path / PROJECT_NAME).is_file():
                searched.append(name)
        subfolders[:] = searched
        files += [Path(folder, name) for name in names]
    return files


def without_suffix(name: PurePath) -> PurePath:
    """Return a file's name without the suffix of an image or of outlines."""
    suffix = suffix_of(name)
    return name.with_name(name.name[: -len(suffix)]) if suffix in SUFFIXES or suffix in OUTLINE_SUFFIXES else name


def name_key(stem: PurePath | str) -> str:
    """Return a key that is equal for names that differ only in letter case or in how accents are encoded."""
    return unicodedata.normalize("NFC", PurePath(stem).as_posix()).casefold().removesuffix(".ome")


def natural_order(name: object) -> tuple[list[str | int], str]:
    """Return a key for sorting that puts frame2 before frame10."""
    parts = re.split(r"([0-9]+)", str(name).casefold())
    # Text and numbers take turns, starting with text.
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], str(name)


def _leads_back(path: Path) -> bool:
    """Say whether a folder is a link to one that the search has come through, or to one above those."""
    if not path.is_symlink():
        return False
    return any(folder.resolve().is_relative_to(path.resolve()) for folder in path.absolute().parents)


def _counts_as_image(path: Path, pdf: bool) -> bool:
    """Say whether a file is an image.

    One that is named as such counts even if it is broken, so that it gets reported.
    """
    suffix = suffix_of(path)
    if path.name.startswith(".") or _SET_ASIDE.search(path.name):
        return False
    if suffix == ".pdf":
        return pdf
    # Many other programs end their files with .map too.
    return (suffix in SUFFIXES and suffix != ".map") or is_zarr(path) or is_image_file(path)


def _refuse_folder(error: OSError) -> None:
    raise InputError(f"{error.filename} cannot be listed: {error.strerror}; check its permissions")
