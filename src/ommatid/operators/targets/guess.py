"""Telling masks, classes, numbered objects and images apart, from the truths alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ommatid.errors import InputError, check_choice
from ommatid.intensity.planes import channel_count
from ommatid.operators.targets.base import Target
from ommatid.operators.targets.classes import ClassTarget, brightest_colour, count_labels, foreground, value_keys
from ommatid.operators.targets.images import ImageTarget
from ommatid.operators.targets.objects import ObjectTarget

KINDS = ("auto", "mask", "classes", "objects", "image", "scribbles", "foreground")
MAX_CLASSES = 32
# Up to this many values are classes, however they are scattered.
_FEW_VALUES = 8
# The values in which programs save a mask.
_MASK_VALUES = {0, 1, 255, 65535}
# A mask with more than this share of white is scored by its black, as a page is by its ink.
_PAGE_SHARE = 0.7


def guess_target(truths: Sequence[np.ndarray], names: Sequence[str], kind: str, *, is_rgb: bool = True) -> Target:
    """Return the target for these truths. ``kind`` is one of `KINDS`; "auto" goes by their pixels."""
    check_choice("kind", kind, KINDS)
    for truth, name in zip(truths, names, strict=True):
        if channel_count(truth) not in (1, 3):
            if kind not in ("auto", "image"):
                raise InputError(f"{name} has {channel_count(truth)} channels; classes must be grey or RGB")
            kind = "image"

    keys = [] if kind == "image" else _distinct_keys(truths)
    if kind == "auto":
        kind = _guess_kind(truths, keys)
    if kind == "image":
        return replace(ImageTarget.for_truths(truths, names), is_rgb=is_rgb)

    if kind == "objects":
        return ObjectTarget.for_truths(truths, names)
    if kind == "mask" and _guess_kind(truths, keys) == "objects":
        kind = "foreground"

    target = _class_target(truths, keys, kind)
    if kind in ("foreground", "scribbles"):
        return target
    encoded = map(target.encode, truths, names)
    pixels_of_class = sum(count_labels(labels, target.class_count) for labels in encoded)
    commonest = int(np.argmax(pixels_of_class))
    if target.class_count > 2 or kind == "classes":
        return replace(target, background=commonest, ground=commonest if any(target.values[0]) else 0)
    is_nearly_all = np.max(pixels_of_class) > _PAGE_SHARE * np.sum(pixels_of_class)
    return replace(target, background=commonest if is_nearly_all else 0)


def holds_classes(truths: Sequence[np.ndarray], kind: str) -> bool:
    """Say whether `guess_target` would take these grey or RGB truths for anything but images."""
    if kind == "auto":
        kind = _guess_kind(truths, _distinct_keys(truths))
    return kind != "image"


def _distinct_keys(truths: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return, for each truth, the sorted `value_keys` that occur in it."""
    return [np.unique(value_keys(truth)) for truth in truths]


def _class_target(truths: Sequence[np.ndarray], keys: Sequence[np.ndarray], kind: str) -> ClassTarget:
    """Return the classes' values, and the rule by which they are read. The background is yet to be chosen."""
    dtype = np.result_type(*truths)
    distinct = np.unique(np.concatenate(keys))
    if kind == "foreground":
        inside = 255 if dtype == np.uint8 else 1
        return ClassTarget("objects", dtype.name, [[0], [inside]], 0, "nonzero")

    if kind == "mask" and len(distinct) > 2:
        greys = [brightest_colour(truth) for truth in truths]
        darkest = min(grey.min() for grey in greys).item()
        brightest = max(grey.max() for grey in greys).item()
        # A few values beside zero are several ways to write "inside". Many are a blurred edge.
        rule = "nonzero" if len(distinct) <= _FEW_VALUES and distinct[0] == 0 else "tone"
        return ClassTarget(kind, dtype.name, [[darkest], [brightest]], 0, rule)

    if len(distinct) > MAX_CLASSES:
        raise InputError(
            f"the targets hold {len(distinct)} different values, and the limit is {MAX_CLASSES} classes; "
            "save them in a lossless format without smoothing, or choose another kind"
        )
    values = _stored_values(truths, keys, dtype)
    if kind == "scribbles":
        return ClassTarget("classes", dtype.name, [value for value in values if any(value)], 0, "scribbles")
    return ClassTarget(kind, dtype.name, values, 0, "value")


def _stored_values(truths: Sequence[np.ndarray], keys: Sequence[np.ndarray], dtype: np.dtype) -> list[list[float]]:
    """Return the grey level or the colour behind each key, in rising order."""
    channels = max(map(channel_count, truths))
    values: dict[float, list[float]] = {}
    for truth, distinct in zip(truths, keys, strict=True):
        key_of_pixel = value_keys(truth)
        for key in set(distinct.tolist()) - set(values):
            first_pixel = np.unravel_index(np.argmax(key_of_pixel == key), key_of_pixel.shape)
            values[key] = np.broadcast_to(truth[first_pixel], channels).astype(dtype).tolist()
    return sorted(values.values())


def _guess_kind(truths: Sequence[np.ndarray], keys: Sequence[np.ndarray]) -> str:
    count = len(np.unique(np.concatenate(keys)))
    if count <= 2:
        return "mask"
    # The same mask, saved as 0/1 by one program and as 0/255 or 0/65535 by another.
    if all(len(distinct) <= 2 and set(distinct.tolist()) <= _MASK_VALUES for distinct in keys):
        return "mask"
    if _are_numbered_objects(truths, keys):
        return "objects"
    if count <= _FEW_VALUES or (count <= MAX_CLASSES and _flat_share(truths) > 0.7):
        return "classes"
    if all(map(_is_smudged_mask, truths)):
        return "mask"
    return "image"


def _flat_share(truths: Sequence[np.ndarray]) -> float:
    """Return the share of pixels that equal the one before."""
    shares = [np.mean(keys == np.roll(keys, 1)) for keys in map(value_keys, truths)]
    return float(np.mean(shares))


def _are_numbered_objects(truths: Sequence[np.ndarray], keys: Sequence[np.ndarray]) -> bool:
    """Say whether each value is one connected piece. A few classes can be that too, so few need more evidence."""
    from skimage.measure import label

    if any(channel_count(truth) != 1 for truth in truths):
        return False
    if any((distinct < 0).any() or (distinct % 1).any() for distinct in keys) or _flat_share(truths) < 0.6:
        return False

    images = [value_keys(truth).astype(np.int64) for truth in truths]
    counts = [int(np.count_nonzero(distinct)) for distinct in keys]
    pieces = sum(label(image, return_num=True)[1] for image in images)
    if pieces > 1.25 * sum(counts):
        return False

    borders, between_objects, steps_of_one = _count_borders(images)
    numbered_from_one = all(distinct[-1] == count for distinct, count in zip(keys, counts, strict=True))
    if between_objects < 0.3 * borders:
        # They mostly lie apart. Classes would come in the same number in every image.
        counts_differ = len(set(counts) - {0}) > 1
        return max(counts) >= 5 or (numbered_from_one and counts_differ)
    # They fill the image, as tissue does. So do the bands of a smooth ramp, which differ by 1.
    return numbered_from_one and max(counts) > 12 and steps_of_one < 0.9 * borders


def _count_borders(images: Sequence[np.ndarray]) -> tuple[int, int, int]:
    """Return how many adjacent pixels differ: in all, with neither being 0, and by exactly 1."""
    borders = between_objects = steps_of_one = 0
    for image in images:
        for one, other in ((image[1:], image[:-1]), (image[:, 1:], image[:, :-1])):
            differ = one != other
            borders += int(np.count_nonzero(differ))
            between_objects += int(np.count_nonzero(differ & (one > 0) & (other > 0)))
            steps_of_one += int(np.count_nonzero(np.abs(one - other) == 1))
    return borders, between_objects, steps_of_one


def _is_smudged_mask(truth: np.ndarray) -> bool:
    """Say whether an image is black and white but for the ripples of JPEG, which leave no true greys."""
    if truth.dtype != np.uint8 or 0 < truth.max() < 250:
        return False
    black_and_white = np.int16(255) * foreground(truth)[..., None]
    distance = np.abs(np.atleast_3d(truth) - black_and_white)
    rippled = np.count_nonzero(distance > 8)
    grey = np.count_nonzero(distance > 80)
    return bool(rippled < 0.4 * distance.size and grey <= 0.02 * rippled)
