"""Trays of nuts, among washers and screws, under uneven light."""

import numpy as np
from scipy import ndimage

from ommatid.demos.drawing import Files, mottle, scatter, turned_about
from ommatid.io import Image

_TRAY = (400, 560)
_PARTS = 36
_RADIUS = 18
_MARKS = 5


def parts_files() -> Files:
    """Return one tray with five marked nuts, four other trays, and all nuts of those."""
    rng = np.random.default_rng(4)
    header = ("image", "label", "x", "y", "width", "height")
    image, nuts = _tray(rng)
    files: Files = {
        "example.png": image,
        "marks.csv": [header, *(("example.png", "nut", *box) for box in nuts[:_MARKS])],
    }
    rows = []
    for number in range(1, 5):
        name = f"tray-{number}.png"
        files[f"trays/{name}"], nuts = _tray(rng)
        rows += [(name, "nut", *box) for box in nuts]
    return files | {"true-boxes.csv": [header, *rows]}


def _tray(rng: np.random.Generator) -> tuple[Image, list[tuple[int, int, int, int]]]:
    """Return the picture, and its nuts' boxes."""
    height = np.zeros(_TRAY)
    nuts = []
    for centre in scatter(_PARTS, _TRAY, 2.7 * _RADIUS, 1.5 * _RADIUS, rng):
        along, across = turned_about(_TRAY, centre, rng.uniform(0, np.pi))
        radius = np.hypot(along, across) / _RADIUS
        kind = rng.choice(["nut", "washer", "screw"], p=[0.45, 0.3, 0.25])
        if kind == "nut":
            flats = np.maximum(abs(across), abs(along) * np.sqrt(3) / 2 + abs(across) / 2) / _RADIUS
            height[(flats < 0.87) & (radius > 0.42)] = 1.0
            row, column = np.rint(centre).astype(int).tolist()
            nuts.append((column - _RADIUS, row - _RADIUS, 2 * _RADIUS, 2 * _RADIUS))
        elif kind == "washer":
            height[(radius < 1.15) & (radius > 0.8)] = 0.6
        else:
            shaft = (abs(along) < 22) & (abs(across) < 4.5 + np.sin(1.6 * along))
            height[shaft | ((abs(along - 18) < 4) & (abs(across) < 10))] = 0.8

    smooth = ndimage.gaussian_filter(height, 0.9)
    shine = -sum(np.gradient(smooth))
    shadow = ndimage.shift(ndimage.gaussian_filter(height, 2.5), (3, 3), order=0)
    grey = 0.3 * (1 - 0.6 * shadow) * (1 + 0.08 * mottle(_TRAY, 1.2, rng)) + 0.45 * smooth - 0.3 * shine
    grey = grey * (1 + 0.12 * mottle(_TRAY, 70, rng)) + rng.normal(0, 0.015, _TRAY)
    return Image(np.rint(255 * grey.clip(0, 1)).astype(np.uint8), "YX"), nuts
