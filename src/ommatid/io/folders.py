"""Finding the images in a folder, and pairing two folders by name."""

import os
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path, PurePath

import imagecodecs

from ommatid.errors import InputError
from ommatid.io.outputs import is_zarr
from ommatid.io.pictures import open_picture

SUFFIXES = {
    ".png",
    ".tif",
    ".tiff",
    ".btf",
    ".jpg",
    ".jpeg",
    ".bmp",
    ".gif",
    ".webp",
    ".pbm",
    ".pgm",
    ".ppm",
    ".jp2",
    ".zarr",
}
_ROLES = (
    "gt|masks?|labels?|targets?|seg|segmentation|truth|scribbles?|boxes|clean|after|"
    "inputs?|images?|img|raw|noisy|before"
)
_ROLE = re.compile(rf"[-_. ]({_ROLES})$|^({_ROLES})[-_. ]")


@dataclass(frozen=True)
class Listing:
    """The images at ``root``, which is a folder or one file, and how many other files were skipped."""

    root: Path
    images: list[Path]
    skipped: int

    @property
    def is_folder(self) -> bool:
        return self.images != [self.root]

    def name(self, path: Path) -> str:
        """An image's path below the root."""
        return path.relative_to(self.root).as_posix() if self.root != path else path.name

    def stem(self, path: Path) -> PurePath:
        """Its `name` without the suffix."""
        below = PurePath(self.name(path))
        return below.with_suffix("") if below.suffix.lower() in SUFFIXES else below


def find_images(root: Path, *, leave_out: Path | None = None) -> Listing:
    """List a file, or the images in a folder and its subfolders other than ``leave_out``."""
    if not root.exists():
        raise InputError(f"{root} does not exist; check the path")
    if not root.is_dir() or is_zarr(root):
        return Listing(root, [root], 0)
    images, skipped = [], 0
    for folder, subfolders, names in os.walk(root, onerror=_refuse_folder):
        subfolders[:] = [
            name
            for name in subfolders
            if not name.startswith((".", "__MACOSX"))
            and (not leave_out or Path(folder, name).resolve() != leave_out.resolve())
        ]
        stores = {Path(folder, name) for name in subfolders if is_zarr(Path(folder, name))}
        subfolders[:] = [name for name in subfolders if Path(folder, name) not in stores]
        found = [Path(folder, name) for name in names if _is_image(Path(folder, name))]
        images += [*found, *stores]
        skipped += len(names) - len(found)
    if not images:
        raise InputError(f"{root} is empty of images; put PNG, TIFF or JPEG files in it")
    return Listing(root, sorted(images, key=_natural_order), skipped)


def _refuse_folder(error: OSError) -> None:
    raise InputError(f"{error.filename} cannot be listed: {error.strerror}; check its permissions")


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    """Puts frame2 before frame10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", str(path).casefold()))], str(
        path
    )


def _is_image(path: Path) -> bool:
    """A file named as an image counts even if it is broken, so that it gets reported."""
    if path.name.startswith(".") or path.suffix.lower() in SUFFIXES:
        return not path.name.startswith(".")
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            if not imagecodecs.tiff_check(file.read(32)):
                open_picture(path).close()
    except (OSError, ValueError):
        return False
    return True


def name_key(stem: PurePath | str) -> str:
    """Equal for names that differ only in letter case or in how accents are encoded."""
    return unicodedata.normalize("NFC", PurePath(stem).as_posix()).casefold().removesuffix(".ome")


def _keys(listing: Listing) -> dict[str, Path]:
    keys: dict[str, Path] = {}
    for path in listing.images:
        if (other := keys.setdefault(name_key(listing.stem(path)), path)) != path:
            raise InputError(f"{other} and {path} have the same name, so they cannot be paired; rename or remove one")
    return keys


def without_role(key: str) -> str:
    folder, slash, name = key.rpartition("/")
    return folder + slash + _ROLE.sub("", name)


def pair_files(inputs: Listing, targets: Listing) -> list[tuple[Path, Path]]:
    """Pair by name, despite the extension, the letter case, or an affix such as ``_gt`` or ``_mask``."""
    if inputs.root.samefile(targets.root):
        raise InputError(f"{inputs.root} is given as both inputs and targets; keep them in two folders")
    if not inputs.is_folder and not targets.is_folder:
        return [(inputs.root, targets.root)]
    waiting, free, partners = _keys(inputs), _keys(targets), {}
    for of_input, of_target in ((str, str), (str, without_role), (without_role, str), (without_role, without_role)):
        candidates: dict[str, list[str]] = {}
        for key in free:
            candidates.setdefault(of_target(key), []).append(key)
        for key in [key for key in waiting if of_input(key) in candidates]:
            matches = [match for match in candidates[of_input(key)] if match in free]
            if len(matches) > 1:
                raise InputError(f"{waiting[key]} matches both {free[matches[0]]} and {free[matches[1]]}; remove one")
            if matches:
                partners[waiting.pop(key)] = free.pop(matches[0])
    # One file given beside a folder picks its partner out of that folder.
    for alone, other, role in ((waiting, targets, "target"), (free, inputs, "input")):
        if alone and (other.is_folder or not partners):
            more = f" (nor do {len(alone) - 1} more)" if len(alone) > 1 else ""
            raise InputError(
                f"{next(iter(alone.values()))} has no {role} of the same name in {other.root}{more}; "
                "add it or remove this one"
            )
    return [(path, partners[path]) for path in inputs.images if path in partners]
