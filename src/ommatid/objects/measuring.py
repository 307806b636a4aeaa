"""The columns of a table with a row for each object of a plane."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ommatid.images.frame import Frame
from ommatid.objects.batches import ObjectBatch, batches
from ommatid.objects.intensities import STATISTICS, Columns, SortedValues
from ommatid.objects.labelling import Labelling
from ommatid.objects.shapes import SHAPE_VALUES, measure_shapes
from ommatid.threads import Map

# Where a pixel is smaller than this many micrometres, the diameters are given in nanometres too.
_NANOMETRE_PIXELS = 0.05
DIAMETERS = ("equivalent_diameter", "feret_diameter_max")


class Measures(NamedTuple):
    """The measures of a plane's objects, in the order of their numbers.

    Attributes
    ----------
    area : ndarray
        In pixels.
    shape : dict
        `SHAPE_VALUES`, with the centroid in the plane.
    intensities : ndarray of shape (channels, statistics, objects)
        The `STATISTICS` of each channel.
    """

    area: np.ndarray
    shape: Columns
    intensities: np.ndarray


def measure_plane(
    labelling: Labelling,
    name: str,
    image: Frame | None,
    parallel_map: Map = map,
    *,
    aspect: float = 1.0,
    on_values: Callable[[np.ndarray, SortedValues], None] | None = None,
) -> Measures:
    """Measure the shapes of a plane's objects, and with an ``image`` their intensities.

    ``aspect`` is a pixel's height over its width. ``on_values`` gets the indices and the values of each batch.
    """
    properties = labelling.properties
    shapes = np.empty((len(properties), len(SHAPE_VALUES)))
    intensities = np.empty((image.shape[3] if image else 0, len(STATISTICS), len(properties)))

    def measure_batch(batch: ObjectBatch) -> None:
        labels = batch.labels(labelling)
        shapes[batch.indices] = measure_shapes(labels, batch.indices + 1, batch.bounds, float(aspect))
        if image:
            values = SortedValues.under(labels, batch.indices + 1, image[:, batch.window[0], batch.window[1]][0])
            intensities[..., batch.indices] = values.statistics()
            if on_values:
                on_values(batch.indices, values)

    for _ in parallel_map(measure_batch, batches(labelling, name)):
        pass

    shape = dict(zip(SHAPE_VALUES, shapes.T, strict=True))
    shape["row"] += properties["top"]
    shape["column"] += properties["left"]
    return Measures(properties["area"].copy(), shape, intensities)


def plane_columns(measures: Measures, microns: tuple[float, float] | None) -> Columns:
    """Return the columns of sizes and shapes for a plane's objects. ``microns`` are the sides of a pixel."""
    area, shape, _ = measures
    table = _sizes(shape, area, (1, 1), shape["feret"]) | {"solidity": area / shape["convex_area"]}
    table |= _ellipse(shape, microns or (1, 1))
    if microns:
        table |= in_true_units(_sizes(shape, area, microns, shape["true_feret"]), microns)
    return table


def in_true_units(sizes: Columns, sides: Sequence[float]) -> Columns:
    """Return columns of sizes in micrometres under the names that say so. ``sides`` are those of a pixel or voxel."""
    table = {name + {"area": "_um2", "volume": "_um3"}.get(name, "_um"): values for name, values in sizes.items()}
    if min(sides) < _NANOMETRE_PIXELS:
        table |= {f"{name}_nm": 1000 * sizes[name] for name in DIAMETERS if name in sizes}
    return table


def _sizes(shape: Columns, area: np.ndarray, pixel: tuple[float, float], feret: np.ndarray) -> Columns:
    """Return the columns of sizes for pixels of this height and width. Only square pixels give a perimeter."""
    down, across = pixel
    along_major, along_minor = _variances(shape, pixel)
    return {
        "centroid_x": shape["column"] * across,
        "centroid_y": shape["row"] * down,
        "area": area * (down * across),
        "perimeter": shape["perimeter"] * (down if np.isclose(down, across, rtol=1e-3) else np.nan),
        "axis_major_length": 4 * np.sqrt(along_major),
        "axis_minor_length": 4 * np.sqrt(along_minor),
        "equivalent_diameter": np.sqrt(4 / np.pi * area * (down * across)),
        "feret_diameter_max": feret * across,
    }


def _variances(shape: Columns, pixel: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
    """Return the variance of each object's pixels along its major axis, and along its minor one."""
    down, across = pixel
    rows, columns = shape["rows_squared"] * down**2, shape["columns_squared"] * across**2
    middle = (rows + columns) / 2
    spread = np.hypot((rows - columns) / 2, shape["both"] * down * across)
    return middle + spread, (middle - spread).clip(0)


def _ellipse(shape: Columns, pixel: tuple[float, float]) -> Columns:
    """Return the eccentricity of the ellipse with the same moments, and its major axis's angle with the rows' axis."""
    down, across = pixel
    along_major, along_minor = _variances(shape, pixel)
    roundness = np.divide(along_minor, along_major, out=np.ones_like(along_major), where=along_major > 0)
    difference = shape["rows_squared"] * down**2 - shape["columns_squared"] * across**2
    angle = np.arctan2(2 * shape["both"] * down * across, difference) / 2
    # An object that is as high as it is wide lies along a diagonal.
    is_diagonal = np.abs(difference) <= 1e-12 * along_major
    diagonal = np.where(shape["both"] > 1e-12 * along_major, np.pi / 4, -np.pi / 4)
    return {"eccentricity": np.sqrt(1 - roundness), "orientation": np.where(is_diagonal, diagonal, angle)}
