"""Stained nuclei: in four wells, with strokes on one."""

import numpy as np
from scipy import ndimage

from ommatid.demos.drawing import Files, mottle, scatter, turned_about
from ommatid.images.calibration import NO_UNIT, Calibration
from ommatid.io import Image

_PIXELS_A_MICRON = (2.0, 2.0)
_WELL = (384, 512)


def nuclei_files() -> Files:
    """Four wells with more and more nuclei, strokes on the second, and the true counts."""
    rng = np.random.default_rng(1)
    calibration = Calibration(_PIXELS_A_MICRON, NO_UNIT, imagej={"unit": "um"})
    counts = {f"well-{number}.tif": count for number, count in enumerate((30, 55, 80, 110), 1)}
    files: Files = {}
    for name, count in counts.items():
        light, inside = _nuclei(_WELL, count, rng)
        haze = 0.16 + 0.04 * mottle(_WELL, 50, rng)
        pixels = 100 + 8 * rng.poisson(90 * (light + haze))
        pixels[rng.random(_WELL) < 5e-5] = 60000  # Hot pixels.
        files[f"plate/{name}"] = Image(pixels.astype(np.uint16), "YX", calibration=calibration)
        if count == 55:
            files[f"strokes/{name}"] = Image(_strokes(inside), "YX")
    return files | {"true-counts.csv": [("image", "count"), *counts.items()]}


def _nuclei(shape: tuple[int, int], count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the light of some nuclei, which is about 1, and their mask. Some touch."""
    brightness = np.zeros(shape)
    for centre in scatter(count, shape, 22, 12, rng):
        along, across = turned_about(shape, centre, rng.uniform(0, np.pi))
        is_inside = np.hypot(along / rng.uniform(11, 14), across / rng.uniform(9, 11)) < 1
        brightness[is_inside] = rng.uniform(0.55, 1.1)
    chromatin = 1 + 0.17 * mottle(shape, 1.6, rng)
    return ndimage.gaussian_filter(brightness * chromatin, 1.1), brightness > 0


def _strokes(inside: np.ndarray) -> np.ndarray:
    """Three lines, which are 1 on the background and 2 on nuclei, and keep off the outlines."""
    lines = np.zeros(inside.shape, bool)
    for row in (70, 190, 310):
        lines[row : row + 3, 40:-40] = True
    near = ndimage.binary_dilation(inside, iterations=3)
    deep = ndimage.binary_erosion(inside, iterations=2)
    return (lines * (~near + 2 * deep)).astype(np.uint8)
