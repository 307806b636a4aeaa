"""From the objects that a network has found to those that count: corrected, classified and named."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from ommatid.images.stack import Stack
from ommatid.objects.classes import ObjectClasses
from ommatid.objects.label_frame import LabelFrame
from ommatid.objects.objects import Objects, unmeasured
from ommatid.objects.patches import Patch, corrected
from ommatid.objects.table import measure_columns
from ommatid.threads import Map


def with_classes(
    found: Sequence[LabelFrame],
    image: Stack,
    patches: Sequence[Patch],
    classes: ObjectClasses,
    ground: int,
    parallel_map: Map,
) -> Objects:
    """Return the objects of the counted classes, with their names. ``found`` has all the frames of the image."""
    first_planes = accumulate((frame.shape[0] for frame in found), initial=0)
    all_corrected = [corrected(frame, patches, first) for frame, first in zip(found, first_planes, strict=False)]
    frames = [objects.frame for objects in all_corrected]
    given, examples = np.hstack([classes.given(*pair, ground) for pair in zip(found, all_corrected, strict=True)])
    table = measure_columns(frames, image, parallel_map) if classes.classifier else {}
    values = classes.decided(table, given, examples)

    counted = classes.counted_names(ground)
    names = np.array([counted.get(value, "") for value in range(int(values.max(initial=0)) + 1)])[values]
    objects = unmeasured(frames, image, image.layout, names).select(names != "")
    return replace(objects, uncounted=len(names) - len(objects))
