"""A plate of cells in three channels, whose every answer is known.

DAPI shows the nuclei, and FOCI the foci of damage in them. GFP shows a protein that fills each cell, and that gathers
in the nucleus of a cell which responds to the drug.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ommatid.demos.drawing import Files, mottle, scatter, turned_about
from ommatid.images.calibration import NO_UNIT, Calibration
from ommatid.io import Image

CHANNELS = ("DAPI", "GFP", "FOCI")
_DOSES = (0, 0.03, 0.1, 0.3, 1, 3, 10, 30)
_HALF_EFFECT_DOSE = 1.0
_ROWS = "BC"
_SITES = 2
_FIELD = (384, 384)
_EMPTY_WELL = "C05"
_CAMERA_OFFSET = 100
# A cell that responds has this many times as much GFP in its nucleus as in its cytoplasm.
_GATHERED = 3.0


class Field(NamedTuple):
    """The ``pixels`` of one field of view, with the channels last, and its true ``nuclei`` as labels from 1.

    ``responds`` and ``foci`` say, for each nucleus, whether it has gathered the protein and how many foci it has.
    """

    pixels: np.ndarray
    nuclei: np.ndarray
    responds: np.ndarray
    foci: np.ndarray


def plate_files() -> Files:
    """Return two rows of wells with rising doses, their layout, and the true answers. One well has no cells."""
    rng = np.random.default_rng(3)
    calibration = Calibration((2.0, 2.0), NO_UNIT, imagej={"unit": "um"})
    files: Files = {}
    answers: list[Sequence[str | float]] = [("well", "count", "percent_responding", "mean_foci")]
    for row in _ROWS:
        for column, dose in enumerate(_DOSES, 2):
            well = f"{row}{column:02}"
            effect = dose / (dose + _HALF_EFFECT_DOSE)
            counts = rng.integers(50, 70, _SITES) * (well != _EMPTY_WELL)
            fields = [draw_field(_FIELD, count, 0.05 + 0.85 * effect, 0.5 + 4 * effect, rng) for count in counts]
            for site, field in enumerate(fields, 1):
                for channel, plane in zip(CHANNELS, np.moveaxis(field.pixels, -1, 0), strict=True):
                    files[f"plate/{well}_s{site}_{channel}.tif"] = Image(plane, "YX", calibration=calibration)
            count = int(counts.sum())
            responding = sum(field.responds.sum() for field in fields) / (count or np.nan)
            foci = sum(field.foci.sum() for field in fields) / (count or np.nan)
            answers.append((well, count, round(100 * responding, 1), round(foci, 2)))

    layout: list[Sequence[str | float]] = [("dose_uM", *range(2, 2 + len(_DOSES)))]
    layout += [(row, *_DOSES) for row in _ROWS]
    return files | {"layout.csv": layout, "true-answers.csv": answers}


def draw_field(
    shape: tuple[int, int],
    count: int,
    responding_share: float,
    mean_foci: float,
    rng: np.random.Generator,
    *,
    radius: float = 11.0,
    glow: float = 0.1,
    photons: float = 400.0,
) -> Field:
    """Draw cells whose nuclei have about this ``radius``, and of which some touch.

    A nucleus gives so many ``photons`` in a pixel. A ``glow`` of that share of them lies over one part of the field.
    """
    nuclei = _draw_nuclei(shape, count, radius, rng)
    responds = rng.random(count) < responding_share
    foci_light, foci = _draw_foci(nuclei, rng.poisson(mean_foci, count), max(1.0, radius / 9), rng)

    def painted(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.append(0, values)[labels]

    distances, nearest = ndimage.distance_transform_edt(nuclei == 0, return_indices=True)
    cells = nuclei[*nearest] * (distances < 0.8 * radius)
    expression = rng.uniform(0.4, 0.6, count)
    dapi = painted(nuclei, rng.uniform(0.6, 1.2, count)) * (1 + 0.15 * mottle(shape, 1.6, rng))
    gfp = painted(cells, expression) + painted(nuclei, expression * responds * (_GATHERED - 1))
    haze = painted(nuclei, rng.uniform(0.1, 0.3, count)) * (1 + 0.1 * mottle(shape, 2.5, rng))
    light = ndimage.gaussian_filter(np.dstack([dapi, gfp, haze]), (1, 1, 0))
    light[..., 2] += foci_light

    along, across = turned_about(shape, rng.uniform(0, shape), 0)
    light += 0.03 + glow * np.exp(-2 * (np.hypot(along, across) / max(shape)) ** 2)[..., None] ** 2
    pixels = _CAMERA_OFFSET + 2 * rng.poisson(photons * light.clip(0))
    return Field(pixels.astype(np.uint16), nuclei, responds, foci)


def _draw_nuclei(shape: tuple[int, int], count: int, radius: float, rng: np.random.Generator) -> np.ndarray:
    """Return the labels of ellipses. Where two would overlap, a pixel goes to the one that it lies deeper in."""
    labels = np.zeros(shape, np.uint16)
    least_extent = np.ones(shape)
    reach = round(1.4 * radius)
    for label, centre in enumerate(scatter(count, shape, 1.8 * radius, reach, rng), 1):
        corner = centre.astype(int) - reach
        window = tuple(slice(start, start + 2 * reach) for start in corner)
        along, across = turned_about((2 * reach, 2 * reach), centre - corner, rng.uniform(0, np.pi))
        extent = np.hypot(along / rng.uniform(1, 1.25), across / rng.uniform(0.8, 1)) / radius
        labels[window][extent < least_extent[window]] = label
        least_extent[window] = np.minimum(least_extent[window], extent)
    return labels


def _draw_foci(
    nuclei: np.ndarray, wanted: np.ndarray, sigma: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the light of Gaussian foci, and how many each nucleus had room for at four sigmas from each other."""
    peaks = np.zeros(nuclei.shape)
    counts = np.zeros(len(wanted), int)
    for index, box in enumerate(ndimage.find_objects(nuclei)):
        free = np.argwhere(ndimage.binary_erosion(nuclei[box] == index + 1, iterations=2))
        while counts[index] < wanted[index] and len(free):
            place = free[rng.integers(len(free))]
            peaks[box][*place] = rng.uniform(0.3, 0.9)
            free = free[np.linalg.norm(free - place, axis=1) > 4 * sigma]
            counts[index] += 1
    return 2 * np.pi * sigma**2 * ndimage.gaussian_filter(peaks, sigma), counts
