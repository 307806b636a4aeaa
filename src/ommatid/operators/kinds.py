"""Telling masks, classes, numbered objects and images apart, from the targets alone."""

from collections.abc import Sequence

import numpy as np

from ommatid.errors import InputError, check_choice
from ommatid.intensity import channel_count
from ommatid.operators.codings import Classes, foreground, value_keys

KINDS = ("auto", "mask", "classes", "objects", "image", "scribbles")
MAX_CLASSES = 32


def find_classes(targets: Sequence[np.ndarray], names: Sequence[str], kind: str) -> Classes | None:
    """The classes that the targets hold, or None if they are images."""
    check_choice("kind", kind, KINDS)
    if kind == "image" or (kind == "auto" and any(channel_count(t) not in (1, 3) for t in targets)):
        return None
    for target, name in zip(targets, names, strict=True):
        if channel_count(target) not in (1, 3):
            raise InputError(f"{name} has {channel_count(target)} channels; classes must be grey or RGB")
    keys = [np.unique(value_keys(target)) for target in targets]
    distinct = np.unique(np.concatenate(keys))
    dtype = np.result_type(*targets)
    if kind == "auto":
        kind = _guess(targets, keys)
    if kind == "image":
        return None
    values: list[list[float]]
    if kind == "objects":
        rule, values = "nonzero", [[0], [255 if dtype == np.uint8 else 1]]
    elif kind == "mask" and len(distinct) > 2:
        tones = [np.atleast_3d(target).max(axis=2) for target in targets]
        rule = "nonzero" if len(distinct) <= 8 and distinct[0] == 0 else "tone"
        values = [[min(t.min() for t in tones).item()], [max(t.max() for t in tones).item()]]
    elif len(distinct) > MAX_CLASSES:
        raise InputError(
            f"the targets hold {len(distinct)} different values, and the limit is {MAX_CLASSES} classes; "
            "save them in a lossless format without smoothing, or choose another kind"
        )
    elif kind == "scribbles":
        kind, rule, values = "classes", kind, [value for value in _values(targets, keys, dtype) if any(value)]
    else:
        rule, values = "value", _values(targets, keys, dtype)
    classes = Classes(kind, dtype.name, values, 0, rule)
    counts = (
        sum(count_labels(classes.labels(t, name), len(values)) for t, name in zip(targets, names, strict=True))
        if values
        else 0
    )
    if np.count_nonzero(counts) < 2:
        culprit = names[0] if len(names) == 1 else f"every target ({names[0]}, ...)"
        raise InputError(f"{culprit} has only one class, so there is nothing to learn; mark at least two")
    return Classes(kind, dtype.name, values, 0 if kind == "objects" else int(np.argmax(counts)), rule)


def holds_classes(targets: Sequence[np.ndarray], kind: str) -> bool:
    """Whether `find_classes` would take these grey targets for anything but images."""
    return (_guess(targets, [np.unique(target) for target in targets]) if kind == "auto" else kind) != "image"


def count_labels(labels: np.ndarray, classes: int) -> np.ndarray:
    """The pixels of each class."""
    return np.array([np.count_nonzero(labels == label) for label in range(classes)])


def _values(targets: Sequence[np.ndarray], keys: Sequence[np.ndarray], dtype: np.dtype) -> list[list[float]]:
    channels = max(map(channel_count, targets))
    found: dict[float, list[float]] = {}
    for target, own in zip(targets, keys, strict=True):
        all_keys = value_keys(target)
        for key in set(own.tolist()) - set(found):
            value = target[np.unravel_index(np.argmax(all_keys == key), all_keys.shape)]
            found[key] = np.broadcast_to(value, channels).astype(dtype).tolist()
    return sorted(found.values())


def _guess(targets: Sequence[np.ndarray], keys: Sequence[np.ndarray]) -> str:
    count = len(np.unique(np.concatenate(keys)))
    if count <= 2:
        return "mask"
    # The same mask, saved as 0/1 by one program and as 0/255 or 0/65535 by another.
    if all(len(own) <= 2 and set(own.tolist()) <= {0, 1, 255, 65535} for own in keys):
        return "mask"
    if all(channel_count(target) == 1 for target in targets) and _numbers_objects(targets, keys):
        return "objects"
    if count <= 8 or (count <= MAX_CLASSES and _flat_share(targets) > 0.7):
        return "classes"
    return "mask" if all(map(_is_smudged_mask, targets)) else "image"


def _flat_share(targets: Sequence[np.ndarray]) -> float:
    """The share of pixels that equal the one before."""
    return float(np.mean([np.mean(keys == np.roll(keys, 1)) for keys in map(value_keys, targets)]))


def _numbers_objects(targets: Sequence[np.ndarray], keys: Sequence[np.ndarray]) -> bool:
    """Whether each value is one connected piece. A few classes can be that too, so few need more evidence."""
    from skimage.measure import label

    if any((own < 0).any() or (own % 1).any() for own in keys) or _flat_share(targets) < 0.6:
        return False
    grey = [value_keys(target).astype(np.int64) for target in targets]
    counts = [int(np.count_nonzero(own)) for own in keys]
    if sum(label(image, return_num=True)[1] for image in grey) > 1.25 * sum(counts):
        return False
    outline = touching = ramp = 0
    for image in grey:
        for a, b in ((image[1:], image[:-1]), (image[:, 1:], image[:, :-1])):
            outline += int(np.count_nonzero(a != b))
            touching += int(np.count_nonzero((a != b) & (a > 0) & (b > 0)))
            ramp += int(np.count_nonzero(np.abs(a - b) == 1))
    counted_up = all(own[-1] == count for own, count in zip(keys, counts, strict=True))
    if touching < 0.3 * outline:
        return max(counts) >= 5 or (counted_up and len(set(counts) - {0}) > 1)
    return counted_up and max(counts) > 12 and ramp < 0.9 * outline


def _is_smudged_mask(target: np.ndarray) -> bool:
    """Whether an image is black and white but for the ripples of JPEG, which leave no true greys."""
    if target.dtype != np.uint8 or 0 < target.max() < 250:
        return False
    distance = np.abs(np.atleast_3d(target) - np.int16(255) * foreground(target)[..., None])
    rippled = np.count_nonzero(distance > 8)
    return bool(rippled < 0.4 * distance.size and np.count_nonzero(distance > 80) <= 0.02 * rippled)
