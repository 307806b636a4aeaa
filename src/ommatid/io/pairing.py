"""Pairing images with their targets or labels by name."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ommatid.errors import InputError
from ommatid.io.folders import name_key, without_suffix
from ommatid.io.listing import Inputs, Listing, as_images, find_files, find_images
from ommatid.io.roles import split_by_role, without_role
from ommatid.io.sources import FileGrid, Source


class _Named(NamedTuple):
    """An ``image`` under its own name, or under that of its file with the number ``member``."""

    image: Source
    member: int | None = None


def find_partners(
    inputs: Inputs, targets: Inputs, *leave_out: Path | None, names: str | None = None, outlines: bool = True
) -> tuple[Listing, Listing]:
    """List images and their targets. In one folder, an affix such as ``_mask`` tells the targets from the images."""
    target_files = find_files(targets, inputs, *leave_out, pdf=outlines, outlines=outlines)
    files = find_files(inputs, targets, *leave_out, pdf=True)
    if not isinstance(inputs, Path) and len(inputs) > 1 and not target_files.is_folder:
        raise InputError(f"there are several inputs, but the targets are the one file {targets}; put globs in quotes")
    shared = {file.path.resolve() for file in files.images} & {file.path.resolve() for file in target_files.images}
    if not shared:
        labels = split_by_role(target_files.images, only_cellpose=True)[1] or target_files.images
        return find_images(inputs, targets, *leave_out, pdf=True, names=names), as_images(target_files, labels, None)

    images, labels = split_by_role(files.images)
    if not labels:
        raise InputError(
            f"{files.root} is given as both inputs and targets; keep them in two folders, or end targets with _mask"
        )
    labelled = {label.path.resolve() for label in labels}
    labels = [file for file in target_files.images if file.path.resolve() in labelled]
    listings = as_images(files, images, names, ("channel", "z")), as_images(target_files, labels, None)
    return replace(listings[0], skipped=files.skipped), replace(listings[1], skipped=0)


def find_labels(
    labels: Inputs, images: Path | None, *leave_out: Path | None, names: str | None = None
) -> tuple[Listing | None, Listing]:
    """List any images, and their label images. Cellpose leaves both in one folder, which need not be given twice."""
    if images:
        return find_partners(images, labels, *leave_out, names=names, outlines=False)
    files = find_files(labels, *leave_out)
    if split_by_role(files.images, only_cellpose=True)[1]:
        return find_partners(labels, labels, *leave_out, names=names, outlines=False)
    return None, as_images(files, files.images, names, ("channel", "z"))


def pair_files(inputs: Listing, targets: Listing, *, sparse: bool = False) -> list[tuple[Source, Source]]:
    """Pair by name, despite the extension, the letter case, or an affix such as ``_gt`` or ``_mask``.

    The target of a set of files has the name of the set or of any of its files, or there is one for each plane.
    If the targets are ``sparse``, as strokes are, inputs without one are left out.
    """
    if not inputs.is_folder and not targets.is_folder:
        return [(inputs.images[0], targets.images[0])]

    # Names that match as they are come first, since an affix may also be part of a name.
    unpaired_inputs = _by_key(inputs.images)
    unpaired_targets = _by_key(targets.images)
    matches: dict[Source, list[tuple[int | None, Source]]] = defaultdict(list)
    for input_form in (str, without_role):
        for target_form in (str, without_role):
            for named, target in _take_matches(unpaired_inputs, input_form, unpaired_targets, target_form):
                matches[named.image].append((named.member, target))

    # One file given beside a folder picks its partner out of that folder.
    if (targets.is_folder and not sparse) or not matches:
        alone = [image for image in inputs.images if image not in matches]
        _check_none_left(alone, "target", targets.root, any_paired=bool(matches))
    if inputs.is_folder or not matches:
        # A file that the pattern leaves out takes its target with it.
        _take_matches(_by_key(inputs.misfits), without_role, unpaired_targets, without_role)
        alone = [named.image for named in unpaired_targets.values() if named.member is None]
        _check_none_left(alone, "input", inputs.root, any_paired=bool(matches))
    return [(image, _one_target(image, matches[image])) for image in inputs.images if image in matches]


def _by_key(images: Sequence[Source]) -> dict[str, _Named]:
    by_key: dict[str, _Named] = {}
    for image in images:
        other = by_key.setdefault(name_key(image.stem), _Named(image)).image
        if other != image:
            raise InputError(f"{other} and {image} have the same name, so they cannot be paired; rename or remove one")
    for image in images:
        for number, file in enumerate(image.files if image.grid else ()):
            by_key.setdefault(name_key(image.stem.parent / without_suffix(file).name), _Named(image, number))
    return by_key


def _take_matches(
    inputs: dict[str, _Named],
    input_form: Callable[[str], str],
    targets: dict[str, _Named],
    target_form: Callable[[str], str],
) -> list[tuple[_Named, Source]]:
    """Remove the inputs and targets whose keys are equal in these forms, and return them as pairs."""
    candidates = defaultdict(list)
    for key, named in targets.items():
        if named.member is None:
            candidates[target_form(key)].append(key)
    pairs = []
    for key in list(inputs):
        matches = [match for match in candidates[input_form(key)] if match in targets]
        if len(matches) > 1:
            raise _two_targets(inputs[key].image, targets[matches[0]].image, targets[matches[1]].image)
        if matches:
            pairs.append((inputs.pop(key), targets.pop(matches[0]).image))
    return pairs


def _one_target(image: Source, matches: Sequence[tuple[int | None, Source]]) -> Source:
    """Return an image's only target, or the set of the targets of its planes."""
    first = matches[0][1]
    if len(matches) == 1 or image.grid is None or image.problem:
        return first
    times, depths, channels = image.grid.shape
    by_plane: dict[int, Source] = {}
    for member, target in matches:
        if member is None or member // channels in by_plane:
            raise _two_targets(image, first, matches[1][1] if target == first else target)
        by_plane[member // channels] = target
    for plane in sorted(set(range(times * depths)) - by_plane.keys()):
        raise InputError(f"{image.files[plane * channels]} has no target, but other planes do; add one, even if blank")
    files = tuple(by_plane[plane].path for plane in range(times * depths))
    return replace(first, stem=image.stem, files=files, grid=FileGrid(times, depths))


def _two_targets(image: Source, one: Source, other: Source) -> InputError:
    return InputError(f"{image} matches both {one} and {other}; remove one")


def _check_none_left(unpaired: Sequence[Source], role: str, other_root: Path, *, any_paired: bool) -> None:
    # A PDF without a partner is more likely the notes that came with the images.
    alone = [image for image in unpaired if not (any_paired and image.path.suffix.lower() == ".pdf")]
    if alone:
        more = f" (nor do {len(alone) - 1} more)" if len(alone) > 1 else ""
        raise InputError(f"{alone[0]} has no {role} of the same name in {other_root}{more}; add it or remove this one")
