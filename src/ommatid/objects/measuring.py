"""The columns of a table with a row for each object of a plane."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ommatid.images.tiles import PlaneLike
from ommatid.intensity.planes import channel_count
from ommatid.objects.batches import Batch, batches
from ommatid.objects.labelling import Labelling
from ommatid.objects.shapes import SHAPE_VALUES, measure_intensities, measure_shapes
from ommatid.threads import Map

Columns = dict[str, np.ndarray]


class Measures(NamedTuple):
    """The measures of a plane's objects, in the order of their numbers.

    Attributes
    ----------
    area, touches_border : ndarray
        As in the table.
    shape : dict
        `SHAPE_VALUES`, with the centroid in the plane.
    intensities : ndarray of shape (channels, objects, 3)
        The sum, the least and the greatest.
    """

    area: np.ndarray
    touches_border: np.ndarray
    shape: Columns
    intensities: np.ndarray


def measure_plane(labelling: Labelling, name: str, image: PlaneLike | None, parallel_map: Map = map) -> Measures:
    """Measure the shapes of a plane's objects, and with an ``image`` their intensities."""
    properties = labelling.properties
    channels = 0 if image is None else channel_count(image)
    shapes = np.empty((len(properties), len(SHAPE_VALUES)))
    intensities = np.empty((channels, len(properties), 3))

    def measure_batch(batch: Batch) -> None:
        objects = batch.labels(labelling), batch.indices + 1, batch.bounds
        shapes[batch.indices] = measure_shapes(*objects)
        for channel, plane in enumerate([] if image is None else np.moveaxis(np.atleast_3d(image[batch.window]), 2, 0)):
            intensities[channel, batch.indices] = measure_intensities(*objects, np.array(plane, float, order="C"))

    for _ in parallel_map(measure_batch, batches(labelling, name)):
        pass

    shape = dict(zip(SHAPE_VALUES, shapes.T, strict=True))
    shape["row"] += properties["top"]
    shape["column"] += properties["left"]
    rows, columns = labelling.shape
    is_inside = (
        (properties["top"] > 0)
        & (properties["left"] > 0)
        & (properties["bottom"] < rows)
        & (properties["right"] < columns)
    )
    return Measures(properties["area"].copy(), ~is_inside, shape, intensities)


def plane_columns(measures: Measures, channel_names: Sequence[str], microns: tuple[float, float] | None) -> Columns:
    """Return the table's columns for a plane's objects. ``microns`` are the sides of a pixel."""
    area, touches_border, shape, intensities = measures
    table = _sizes(shape, area, (1, 1)) | {"solidity": area / shape["convex_area"], "touches_border": touches_border}
    if microns:
        physical = _sizes(shape, area, microns)
        table |= {f"{key}_um2" if key == "area" else f"{key}_um": values for key, values in physical.items()}
    return table | intensity_columns(intensities, area, channel_names)


def intensity_columns(intensities: np.ndarray, pixels: np.ndarray, channel_names: Sequence[str]) -> Columns:
    """Return the columns for the ``intensities`` of `Measures`, for objects of so many ``pixels``."""
    table: Columns = {}
    for ending, (total, least, greatest) in zip(_endings(len(intensities), channel_names), intensities.mT, strict=True):
        statistics = {"mean": total / pixels, "min": least, "max": greatest, "sum": total}
        table |= {f"intensity_{key}{ending}": values for key, values in statistics.items()}
    return table


def _sizes(shape: Columns, area: np.ndarray, pixel: tuple[float, float]) -> Columns:
    """Return the columns of sizes for pixels of this height and width. Only square pixels give a perimeter."""
    down, across = pixel
    rows, columns = shape["rows_squared"] * down**2, shape["columns_squared"] * across**2
    middle = (rows + columns) / 2
    spread = np.hypot((rows - columns) / 2, shape["both"] * down * across)
    return {
        "centroid_x": shape["column"] * across,
        "centroid_y": shape["row"] * down,
        "area": area * (down * across),
        "perimeter": shape["perimeter"] * (down if np.isclose(down, across, rtol=1e-3) else np.nan),
        "axis_major_length": 4 * np.sqrt(middle + spread),
        "axis_minor_length": 4 * np.sqrt((middle - spread).clip(0)),
    }


def _endings(channels: int, names: Sequence[str]) -> list[str]:
    """Several channels go by their names, if those tell them apart, or else by their numbers."""
    if channels == 1:
        return [""]
    return [f"_{name}" for name in (names if len(set(names) - {""}) == channels else range(channels))]
