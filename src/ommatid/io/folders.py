"""Finding the images in a folder."""

import os
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path, PurePath

from ommatid.errors import InputError
from ommatid.io.formats.reading import is_image_file
from ommatid.io.outputs.record import RECORD_NAME
from ommatid.io.paths import VOLUME_FORMATS, is_zarr, suffix_of

SUFFIXES = {
    *(".png", ".bmp", ".gif", ".webp"),
    *(".tif", ".tiff", ".btf", ".tf2", ".tf8", ".svs"),
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jp2", ".j2k", ".j2c", ".jpx"),
    *(".pbm", ".pgm", ".ppm", ".pnm"),
    *(".zarr", ".pdf"),
    *VOLUME_FORMATS,
}
# Of files that may stand for a label image.
OUTLINE_SUFFIXES = (".roi", ".zip", ".geojson")
# The file that makes a folder a painting project, whose label images and results are no images to work on.
PROJECT_NAME = "ommatid-project.json"
# What commands set aside is no image to work on, whatever it holds.
_SET_ASIDE = re.compile(r"\.outdated(-\d+)?$")


@dataclass(frozen=True)
class Listing:
    """The images at ``root``, which is a folder or one file, and how many other files were skipped."""

    root: Path
    images: list[Path]
    skipped: int

    @property
    def is_folder(self) -> bool:
        """Whether the root is a folder of images, and not one image."""
        return self.images != [self.root]

    @property
    def paths(self) -> list[Path]:
        """All that an output must keep clear of."""
        return [self.root, *self.images]

    def name(self, path: Path) -> str:
        """An image's path below the root."""
        return path.name if path == self.root else path.relative_to(self.root).as_posix()

    def stem(self, path: Path) -> PurePath:
        """Its `name` without the suffix."""
        below = PurePath(self.name(path))
        suffix = suffix_of(below)
        return below.with_name(below.name[: -len(suffix)]) if suffix in (*SUFFIXES, *OUTLINE_SUFFIXES) else below


def find_images(root: Path, *leave_out: Path | None, pdf: bool = False, outlines: bool = False) -> Listing:
    """List a file, or the images in a folder and its subfolders other than those to ``leave_out``.

    In a folder, PDF files count only with ``pdf``, and files of outlines only with ``outlines`` and if it has no image.
    """
    if not root.exists():
        raise InputError(f"{root} does not exist; check the path")
    if not root.is_dir() or is_zarr(root):
        return Listing(root, [root], 0)

    images = []
    outline_files = []
    skipped = 0
    left_out = {os.path.realpath(folder) for folder in leave_out if folder}
    for folder, subfolders, names in os.walk(root, onerror=_refuse_folder, followlinks=True):
        searched = []
        for name in subfolders:
            path = Path(folder, name)
            if name.startswith((".", "__MACOSX")) or _SET_ASIDE.search(name) or os.path.realpath(path) in left_out:
                continue
            if is_zarr(path):
                images.append(path)
            elif not _leads_back(path) and not (path / PROJECT_NAME).is_file():
                searched.append(name)
        subfolders[:] = searched

        found = [Path(folder, name) for name in names if _counts_as_image(Path(folder, name), pdf)]
        images += found
        outline_files += [
            Path(folder, name) for name in names if name.lower().endswith(OUTLINE_SUFFIXES) and name[0] != "."
        ]
        skipped += len(names) - len(found) - (RECORD_NAME in names)
    if outlines and not images:
        skipped -= len(outline_files)
        # The same outlines may be there for two programs.
        images = [path for path in outline_files if path.suffix != ".zip" or not path.with_suffix(".geojson").exists()]
    if not images:
        raise InputError(f"{root} is empty of images; put PNG, TIFF or JPEG files in it")
    return Listing(root, sorted(images, key=_natural_order), skipped)


def name_key(stem: PurePath | str) -> str:
    """Equal for names that differ only in letter case or in how accents are encoded."""
    return unicodedata.normalize("NFC", PurePath(stem).as_posix()).casefold().removesuffix(".ome")


def _leads_back(path: Path) -> bool:
    """Whether a folder is a link to one that the search has come through, or to one above those."""
    if not path.is_symlink():
        return False
    return any(folder.resolve().is_relative_to(path.resolve()) for folder in path.absolute().parents)


def _counts_as_image(path: Path, pdf: bool) -> bool:
    """A file that is named as an image counts even if it is broken, so that it gets reported."""
    suffix = suffix_of(path)
    if path.name.startswith(".") or _SET_ASIDE.search(path.name):
        return False
    if suffix == ".pdf":
        return pdf
    return suffix in SUFFIXES or is_image_file(path)


def _refuse_folder(error: OSError) -> None:
    raise InputError(f"{error.filename} cannot be listed: {error.strerror}; check its permissions")


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    """Puts frame2 before frame10."""
    parts = re.split(r"([0-9]+)", str(path).casefold())
    # Text and numbers take turns, starting with text.
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], str(path)
