"""The columns of a table with a row for each object of a volume. They are summed up from its planes' measures."""

from collections.abc import Sequence

import numpy as np

from ommatid.objects.measuring import Columns, Measures, intensity_columns
from ommatid.volumes import Spacing

Array = np.ndarray


def solid_columns(
    planes: Sequence[Measures], objects: Array, channel_names: Sequence[str], spacing: Spacing | None
) -> Columns:
    """``objects`` has the row of each slice's object, from 0, or -1 to leave the slice out."""
    is_kept = objects >= 0
    rows = objects[is_kept]
    count = rows.max(initial=-1) + 1

    def of_slices(values: Sequence[Array]) -> Array:
        return np.concatenate(values)[is_kept]

    def total(values: Array) -> Array:
        return np.bincount(rows, values, count).astype(float)

    areas = of_slices([plane.area for plane in planes])
    depths = of_slices([np.full(len(plane.area), depth) for depth, plane in enumerate(planes)])
    shape = {key: of_slices([plane.shape[key] for plane in planes]) for key in planes[0].shape}
    volumes = total(areas)
    places = np.stack([depths, shape["row"], shape["column"]])
    centres = np.stack([total(areas * along) / volumes for along in places])

    # The second moments: each slice's own, and those of its centre about its object's.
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
        }

    on_border = of_slices([plane.touches_border for plane in planes]) | (depths == 0) | (depths == len(planes) - 1)
    table = sizes((1, 1, 1)) | {"volume": volumes.astype(np.int64), "touches_border": total(on_border) > 0}
    if spacing and spacing.in_microns:
        table |= {f"{key}_um3" if key == "volume" else f"{key}_um": own for key, own in sizes(spacing[:3]).items()}

    of_planes = np.concatenate([plane.intensities for plane in planes], axis=1)[:, is_kept]
    intensities = np.zeros((len(of_planes), count, 3)) + np.array([0, np.inf, -np.inf])
    for channel, own in zip(intensities, of_planes, strict=True):
        for column, way in enumerate((np.add, np.minimum, np.maximum)):
            way.at(channel[:, column], rows, own[:, column])
    return table | intensity_columns(intensities, volumes, channel_names)
