"""The columns of a table with a row for each object of a volume. They are summed up from its planes' measures."""

from collections.abc import Sequence

import numpy as np

from ommatid.images.calibration import Spacing
from ommatid.objects.intensities import Columns, SortedValues
from ommatid.objects.label_frame import LabelFrame
from ommatid.objects.measuring import Measures, in_true_units

Array = np.ndarray
# The median of a larger object is taken from an even sample of about so many of its voxels.
_MOST_VOXELS = 2**24


class VolumeMedians:
    """Finds the medians of a volume's objects plane by plane. It holds only the values of objects that go on.

    Attributes
    ----------
    medians : ndarray of shape (channels, objects)
        They are known once all planes have been added.
    """

    def __init__(self, frame: LabelFrame, channels: int) -> None:
        self.medians = np.empty((channels, len(frame.labels)))
        self._frame = frame
        self._steps = -(-frame.pixel_counts // _MOST_VOXELS)
        self._slices: dict[int, list[Array]] = {}

    def add(self, depth: int, indices: Array, values: SortedValues) -> None:
        """Take the values of some slices in one plane. The planes must come in order."""
        rows = np.searchsorted(self._frame.labels, self._frame.plane_labels[depth][indices])
        for row, part in zip(rows.tolist(), values.parts(), strict=True):
            step = self._steps[row]
            self._slices.setdefault(row, []).append(part[:, min(step, part.shape[1]) // 2 :: step].copy())
            if depth == self._frame.bounds[row, 1, 0] - 1:
                whole = np.sort(np.concatenate(self._slices.pop(row), axis=1))
                count = whole.shape[1]
                self.medians[:, row] = whole[:, [(count - 1) // 2, count // 2]].sum(axis=1, dtype=float) / 2


def volume_columns(planes: Sequence[Measures], rows: Array, spacing: Spacing | None) -> Columns:
    """Return the columns of sizes for a volume's objects. ``rows`` has the row of each slice's object, from 0."""
    count = rows.max(initial=-1) + 1

    def total(values: Array) -> Array:
        return np.bincount(rows, values, count).astype(float)

    areas = np.concatenate([plane.area for plane in planes])
    depths = np.concatenate([np.full(len(plane.area), depth) for depth, plane in enumerate(planes)])
    shape = {key: np.concatenate([plane.shape[key] for plane in planes]) for key in planes[0].shape}
    volumes = total(areas)
    places = np.stack([depths, shape["row"], shape["column"]])
    centres = np.stack([total(areas * along) / volumes for along in places])

    # The second moments: those within each slice, and those of its centre about its object's.
    offsets = places - centres[:, rows]
    moments = offsets[:, None] * offsets[None]
    moments[1:, 1:] += [[shape["rows_squared"], shape["both"]], [shape["both"], shape["columns_squared"]]]
    covariances = np.stack([total(areas * entry) / volumes for entry in moments.reshape(9, -1)], axis=1)

    def sizes(sides: Sequence[float]) -> Columns:
        variances = np.linalg.eigvalsh(covariances.reshape(-1, 3, 3) * np.outer(sides, sides)).clip(0)
        return {
            **{f"centroid_{name}": centres[axis] * sides[axis] for axis, name in ((2, "x"), (1, "y"), (0, "z"))},
            "volume": volumes * np.prod(sides),
            # Those of the ellipsoid with the same moments.
            "axis_major_length": np.sqrt(20 * variances[:, 2]),
            "axis_minor_length": np.sqrt(20 * variances[:, 0]),
            "equivalent_diameter": np.cbrt(6 / np.pi * volumes * np.prod(sides)),
        }

    table = sizes((1, 1, 1)) | {"volume": volumes.astype(np.int64)}
    if spacing:
        # A length that runs across planes means nothing in voxels, so these are given in widths of a pixel.
        in_widths = sizes(np.divide(spacing[:3], spacing.across).tolist())
        table |= {key: in_widths[key] for key in ("axis_major_length", "axis_minor_length", "equivalent_diameter")}
    if spacing and spacing.in_microns:
        table |= in_true_units(sizes(spacing[:3]), spacing[:3])
    return table


def volume_intensities(planes: Sequence[Measures], rows: Array, medians: Array) -> Array:
    """Pool the statistics of all slices into those of their objects, as (channels, statistics, objects)."""
    count = medians.shape[1]
    areas = np.concatenate([plane.area for plane in planes])
    volumes = np.bincount(rows, areas, count)
    of_slices = np.concatenate([plane.intensities for plane in planes], axis=2)
    channels = []
    for (means, leasts, greatests, totals, _, deviations), median in zip(of_slices, medians, strict=True):
        total = np.bincount(rows, totals, count)
        mean = total / volumes
        least, greatest = np.full(count, np.inf), np.full(count, -np.inf)
        np.minimum.at(least, rows, leasts)
        np.maximum.at(greatest, rows, greatests)
        squares = np.bincount(rows, areas * (deviations**2 + (means - mean[rows]) ** 2), count)
        channels.append([mean, least, greatest, total, median, np.sqrt(squares / volumes)])
    return np.array(channels)
