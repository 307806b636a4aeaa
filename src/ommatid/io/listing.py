"""Listing the images that a user means by files, folders and globs."""

import glob
import logging
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path, PurePath

from ommatid.errors import InputError
from ommatid.io.containers import images_in, join_ome_sets
from ommatid.io.dicom_series import join_dicom_series
from ommatid.io.folders import name_key, natural_order, sort_files, without_suffix
from ommatid.io.names import NamePattern, group_by_names
from ommatid.io.paths import PathLike, is_zarr
from ommatid.io.plain_sets import refuse_plain_sets
from ommatid.io.roles import split_by_role
from ommatid.io.sources import Source, whole_stem

Inputs = Path | Sequence[Path]
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Listing:
    """The images that some inputs stand for.

    Attributes
    ----------
    root : Path
        The one file or folder that was given, or else the folder that holds all inputs.
    is_folder : bool
        Whether there may be any number of images, as opposed to the one image that was named.
    paths : list of Path
        All the files and folders that an output must keep clear of.
    skipped : int
        How many files are no images.
    misfits : list of Source
        The files whose names do not fit the pattern.
    """

    root: Path
    images: list[Source]
    is_folder: bool
    paths: list[Path]
    skipped: int = 0
    misfits: list[Source] = field(default_factory=list)


def list_images(inputs: PathLike | Sequence[PathLike], *, names: str | None = None) -> list[Source]:
    """List the images in files, folders and globs, as the commands do.

    Parameters
    ----------
    inputs : str or path-like, or list of them
        Folders are searched with their subfolders. Each scene of a microscope's file is an image.
    names : str, optional
        A pattern such as ``"{well}_s{site}_{channel}.tif"``. Files that differ only in ``{channel}``, ``{z}`` or
        ``{t}`` are one image, and the other fields become its ``fields``. Files that do not fit it are left out.

    Returns
    -------
    list of Source
        In the natural order of their names. One that lacks a file is refused when it is read.

    Raises
    ------
    InputError
        If there is no image, or the files are plainly channels or planes and ``names`` is missing.
    """
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    return find_images([Path(path) for path in paths], pdf=True, names=names).images


def find_images(
    inputs: Inputs,
    *leave_out: Inputs | None,
    pdf: bool = False,
    names: str | None = None,
    refused_sets: Sequence[str] = ("channel", "z"),
) -> Listing:
    """List the images among some inputs, without the folders to ``leave_out`` and any labels that Cellpose has added.

    Without ``names``, files that plainly differ in one of the fields of ``refused_sets`` are refused.
    """
    found = find_files(inputs, *leave_out, pdf=pdf)
    images, _ = split_by_role(found.images, only_cellpose=True)
    return as_images(found, images, names, refused_sets)


def note_skipped(*listings: Listing) -> None:
    """Log which files are not worked on."""
    if misfits := [file for listing in listings for file in listing.misfits]:
        files = f"{len(misfits):,} file{'s' * (len(misfits) > 1)}"
        _log.warning("Left out %s that --names does not fit, such as %s.", files, misfits[0].name)
    if skipped := sum(listing.skipped for listing in listings):
        _log.info("Skipped %s hidden or non-image file%s.", f"{skipped:,}", "s" * (skipped > 1))


def as_images(found: Listing, files: list[Source], names: str | None, refused_sets: Sequence[str] = ()) -> Listing:
    """Return the images that some of the files of a listing make."""
    skipped = found.skipped + len(found.images) - len(files)
    files = join_ome_sets(files)
    misfits: list[Source] = []
    if names is None:
        files = join_dicom_series(files) if found.is_folder else files
        refuse_plain_sets(files, refused_sets, found.root)
    else:
        files, misfits = group_by_names(files, NamePattern(names))
        if not files:
            raise InputError(f"no file's name fits {names!r}, as {misfits[0].name} does not; correct the pattern")

    images = []
    for file in sorted(files, key=natural_order):
        scenes = images_in(file)
        images += scenes
        skipped += not scenes
    is_folder = found.is_folder or len(images) > 1
    if not found.is_folder and found.root != found.images[0].path:
        images, is_folder = _chosen_scene(images, found), False
    if not images:
        raise InputError(f"{found.root} holds no image; give PNG, TIFF or JPEG files, or those of a microscope")
    paths = list(dict.fromkeys([*found.paths, *(path for image in images for path in image.files)]))
    return Listing(found.root, images, is_folder, paths, skipped, misfits)


def _chosen_scene(scenes: list[Source], found: Listing) -> list[Source]:
    """Return the one scene that was named as if it were a file within its file."""
    chosen = [scene for scene in scenes if scene.path == found.root or scene.problem]
    if not chosen:
        choices = ", ".join(scene.name for scene in scenes[:10])
        raise InputError(f"{found.root} does not exist; choose from {choices}")
    return chosen


def find_files(inputs: Inputs, *leave_out: Inputs | None, pdf: bool = False, outlines: bool = False) -> Listing:
    """List each file of an image by itself. With ``outlines``, files of those count if there is no image."""
    given = _as_list(inputs)
    if len(given) == 1 and (file := _named_file(given[0])):
        return Listing(given[0], [_source(file, file.parent)], False, [file])

    left_out = [folder for folders in leave_out if folders for folder in _as_list(folders)]
    expanded = [path for pattern in given for path in _expanded(pattern, left_out)]
    root = _common_folder(given)
    files, outline_files, skipped = sort_files(expanded, left_out, pdf=pdf)
    if outlines and not files:
        # The same outlines may be there for two programs.
        files = [path for path in outline_files if path.suffix != ".zip" or not path.with_suffix(".geojson").exists()]
    else:
        skipped += len(outline_files)
    if not files:
        raise InputError(f"{', '.join(map(str, given))} is empty of images; put PNG, TIFF or JPEG files in it")
    sources = sorted({_source(file, root) for file in files}, key=natural_order)
    return Listing(root, sources, True, [*expanded, *files], skipped)


def _as_list(inputs: Inputs) -> list[Path]:
    return [inputs] if isinstance(inputs, Path) else list(inputs)


def _named_file(path: Path) -> Path | None:
    """Return the file or the Zarr that a path names, or that holds the scene which it names."""
    if path.exists():
        return path if not path.is_dir() or is_zarr(path) else None
    return path.parent if path.parent.is_file() and not _is_glob(path) else None


def _is_glob(path: Path) -> bool:
    return not path.exists() and any(letter in str(path) for letter in "*?[")


def _expanded(pattern: Path, left_out: Sequence[Path]) -> list[Path]:
    """Return a path that exists, or else what it matches as a glob outside the folders that are left out."""
    if not _is_glob(pattern):
        if not pattern.exists():
            raise InputError(f"{pattern} does not exist; check the path")
        return [pattern]
    base = _folder_of(pattern).resolve()
    avoided = [folder.resolve() for folder in left_out if base in folder.resolve().parents and folder.is_dir()]
    # Pathlib's own glob takes no absolute pattern, and matches hidden files.
    matches = map(Path, glob.glob(str(pattern), recursive=True))  # noqa: PTH207
    kept = [path for path in matches if not any(map(path.resolve().is_relative_to, avoided))]
    if not kept:
        raise InputError(f"{pattern} matches no file; check the pattern")
    return kept


def _folder_of(path: Path) -> Path:
    """Return the folder that an input's images are named from. That of a glob does not depend on what it matches."""
    if _is_glob(path):
        return Path(*takewhile(lambda part: not set(part) & set("*?["), path.parts))
    return path if path.is_dir() and not is_zarr(path) else path.parent


def _common_folder(given: Sequence[Path]) -> Path:
    folders = list(dict.fromkeys(map(_folder_of, given)))
    if len(folders) == 1:
        return folders[0]
    try:
        common = Path(os.path.commonpath(map(os.path.abspath, folders)))
    except ValueError:
        raise InputError("the inputs lie on different drives; give those of one drive at a time") from None
    return common.relative_to(Path.cwd()) if common.is_relative_to(Path.cwd()) else common


def _source(file: Path, root: Path) -> Source:
    name = PurePath(os.path.relpath(file, root))
    return Source(root / name, name.as_posix(), without_suffix(name), (root / name,))


def with_distinct_stems(listing: Listing) -> Listing:
    """Return the listing in which files such as ``a.png`` and ``a.tif`` keep their suffixes in their results' names."""
    counts = Counter(name_key(image.stem) for image in listing.images)
    images = [
        replace(image, stem=whole_stem(image)) if counts[name_key(image.stem)] > 1 else image
        for image in listing.images
    ]
    return replace(listing, images=images)
