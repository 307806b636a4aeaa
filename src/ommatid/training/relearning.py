"""Training a model of objects on a user's corrections of single objects, with the rest as the model has found them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ommatid.errors import InputError
from ommatid.images.frame import Frame
from ommatid.images.tiles import tile_around, tiles
from ommatid.objects.patches import Corrected
from ommatid.operators.inputs import Examples
from ommatid.operators.model import Operator, gives_objects, intake_of
from ommatid.operators.pairs import Pair
from ommatid.training.base import Options
from ommatid.training.learning import Learning

# Of a larger plane, only the windows of this side that hold a correction are learned from.
_SIDE = 2048


class CorrectedImage(NamedTuple):
    """A plane or a volume with all its channels, its corrected ``objects``, and the flat ``places`` of all patches."""

    image: Frame
    objects: Corrected
    places: np.ndarray


def learning_from_corrections(
    model: Operator, images: Sequence[CorrectedImage], threads: int | None = None
) -> Learning:
    """Return the training that goes on from a model of objects, or that puts one in place of a model of pixels."""
    if model.target.class_count > 2:
        raise InputError("a model of objects cannot keep several classes of pixels apart; correct those with strokes")
    pairs = [pair for image in images for pair in _pairs(model, image)]
    if not pairs:
        raise InputError("there are no corrections yet; remove, cut, merge or add some objects first")
    start = model if gives_objects(model) else None
    options = Options(effort="quick", kind="objects", start=start, threads=threads)
    return Learning(Examples(intake_of(model, None), pairs, model.channels), options)


def _pairs(model: Operator, corrected: CorrectedImage) -> Iterator[Pair]:
    image = intake_of(model, None).take(corrected.image)
    depths, rows, columns = np.unravel_index(corrected.places, image.shape[:3])
    for depth in np.unique(depths).tolist():
        plane = image.at_depth(depth)
        is_corrected = np.zeros(image.size, bool)
        is_corrected[rows[depths == depth], columns[depths == depth]] = True
        for tile in (tile for tile in tiles(image.size, (_SIDE, _SIDE)) if is_corrected[tile].any()):
            window = tile_around(image.size, [span.start + _SIDE / 2 for span in tile], _SIDE)
            yield Pair(
                image=plane.plane()[window],
                truth=corrected.objects.frame.plane(depth)[window],
                image_name=plane.name,
                truth_name=f"the objects of {plane.name}",
                image_is_rgb=plane.info.may_be_rgb,
                corrected=is_corrected[window],
                volume=plane.volume,
                depth=plane.depth,
                calibration=plane.info.calibration,
            )
