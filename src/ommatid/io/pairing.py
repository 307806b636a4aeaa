"""Pairing the images of two folders by name."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from ommatid.errors import InputError
from ommatid.io.folders import Listing, name_key

_TRUTH_WORDS = (
    "gt|masks?|labels?|targets?|tgt|seg|segmentation|truth|scribbles?|strokes|boxes|roiset|rois|outlines|clean|after"
)
_INPUT_WORDS = "inputs?|images?|img|raw|noisy|before|sources?|src"
_ROLE = re.compile(rf"[-_. ]({_TRUTH_WORDS}|{_INPUT_WORDS})$|^({_TRUTH_WORDS}|{_INPUT_WORDS})[-_. ]")


def without_role(key: str) -> str:
    """A `name_key` without an affix such as ``_gt`` or ``raw_``."""
    folder, slash, name = key.rpartition("/")
    return folder + slash + _ROLE.sub("", name)


def pair_files(inputs: Listing, targets: Listing, *, sparse: bool = False) -> list[tuple[Path, Path]]:
    """Pair by name, despite the extension, the letter case, or an affix such as ``_gt`` or ``_mask``.

    If the targets are ``sparse``, as strokes are, inputs without one are left out.
    """
    if inputs.root.samefile(targets.root):
        raise InputError(f"{inputs.root} is given as both inputs and targets; keep them in two folders")
    if not inputs.is_folder and not targets.is_folder:
        return [(inputs.root, targets.root)]

    # Names that match as they are come first, since an affix may also be part of a name.
    unpaired_inputs = _by_key(inputs)
    unpaired_targets = _by_key(targets)
    partners: dict[Path, Path] = {}
    for input_form in (str, without_role):
        for target_form in (str, without_role):
            partners |= _take_matches(unpaired_inputs, input_form, unpaired_targets, target_form)

    # One file given beside a folder picks its partner out of that folder.
    if (targets.is_folder and not sparse) or not partners:
        _check_none_left(unpaired_inputs, "target", targets.root, any_paired=bool(partners))
    if inputs.is_folder or not partners:
        _check_none_left(unpaired_targets, "input", inputs.root, any_paired=bool(partners))
    return [(path, partners[path]) for path in inputs.images if path in partners]


def _by_key(listing: Listing) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for path in listing.images:
        other = paths.setdefault(name_key(listing.stem(path)), path)
        if other != path:
            raise InputError(f"{other} and {path} have the same name, so they cannot be paired; rename or remove one")
    return paths


def _take_matches(
    inputs: dict[str, Path],
    input_form: Callable[[str], str],
    targets: dict[str, Path],
    target_form: Callable[[str], str],
) -> dict[Path, Path]:
    """Remove the inputs and targets whose keys are equal in these forms, and give them as pairs."""
    candidates = defaultdict(list)
    for key in targets:
        candidates[target_form(key)].append(key)
    pairs = {}
    for key in list(inputs):
        matches = [match for match in candidates[input_form(key)] if match in targets]
        if len(matches) > 1:
            raise InputError(f"{inputs[key]} matches both {targets[matches[0]]} and {targets[matches[1]]}; remove one")
        if matches:
            pairs[inputs.pop(key)] = targets.pop(matches[0])
    return pairs


def _check_none_left(unpaired: dict[str, Path], role: str, other_root: Path, *, any_paired: bool) -> None:
    # A PDF without a partner is more likely the notes that came with the images.
    alone = [path for path in unpaired.values() if not (any_paired and path.suffix.lower() == ".pdf")]
    if alone:
        more = f" (nor do {len(alone) - 1} more)" if len(alone) > 1 else ""
        raise InputError(f"{alone[0]} has no {role} of the same name in {other_root}{more}; add it or remove this one")
