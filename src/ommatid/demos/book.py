"""A scanned book, with stains, a shadow in the gutter, and print that shows through from the other side."""

import textwrap
from pathlib import Path

import matplotlib
import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont
from scipy import ndimage

from ommatid.demos.drawing import Files, mottle
from ommatid.images.calibration import Calibration
from ommatid.io import Image

_PAGE = (760, 560)
_PAGES = 4
_SENTENCES = (
    "The eye of a fly is made of many small eyes, set side by side like the tiles of a roof.",
    "Each of them has a lens of its own, and looks out in one direction only.",
    "None sees more than a single patch of light, and yet together they see the whole meadow.",
    "Behind the lenses lie nerves that speak with their nearest neighbours.",
    "Where one is lit and the next is dark, they agree that an edge must pass between them.",
    "The same small rule is followed everywhere, from the middle of the eye to its rim.",
    "A dragonfly has some thirty thousand such eyes, and an ant may have very few.",
    "Whoever has tried to catch a fly will know how well the arrangement serves.",
)


def book_files() -> Files:
    """Return a book's pages in one file, and strokes on the first."""
    rng = np.random.default_rng(3)
    inks = [_print(rng) for _ in range(_PAGES)]
    pages = [_scanned(ink, inks[number ^ 1][:, ::-1], rng) for number, ink in enumerate(inks)]
    strokes = np.zeros((_PAGES, *_PAGE), np.uint8)
    strokes[0] = _strokes(inks[0])
    calibration = Calibration((150.0, 150.0))
    return {"book.tif": Image(np.array(pages), "IYXS", calibration=calibration), "strokes.tif": Image(strokes, "IYX")}


def _print(rng: np.random.Generator) -> np.ndarray:
    """Return how much of each pixel is covered."""
    font = PIL.ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSerif.ttf"), 22)
    lines = textwrap.wrap(" ".join([*rng.permutation(_SENTENCES), *_SENTENCES]), 39)[:20]
    page = PIL.Image.new("L", _PAGE[::-1])
    PIL.ImageDraw.Draw(page).text((45, int(rng.integers(45, 70))), "\n".join(lines), 255, font, spacing=11)
    return ndimage.gaussian_filter(np.asarray(page) / 255, 0.5)


def _scanned(ink: np.ndarray, other_side: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    def absorbing(amount: np.ndarray, colours: tuple[float, float, float]) -> np.ndarray:
        return 1 - amount.clip(0, 1)[..., None] * np.array(colours)

    stains = 1 / (1 + np.exp(-7 * (mottle(_PAGE, 45, rng) + 0.1 * mottle(_PAGE, 6, rng) - 0.7)))
    gutter = 1 - 0.45 * np.exp(-np.arange(_PAGE[1]) / 50)
    page = np.array([228, 212, 176]) * (gutter * (1 + 0.015 * mottle(_PAGE, 1, rng)))[..., None]
    page *= absorbing(stains, (0.25, 0.35, 0.45))
    page *= absorbing(ndimage.gaussian_filter(other_side, 1.4), (0.42, 0.45, 0.45))
    page *= absorbing(ink * (0.85 + 0.12 * mottle(_PAGE, 25, rng)), (0.8, 0.82, 0.8))
    return np.rint(page + rng.normal(0, 3, page.shape)).clip(0, 255).astype(np.uint8)


def _strokes(ink: np.ndarray) -> np.ndarray:
    """Within some bands, 1 on the paper and 2 on the ink."""
    bands = np.zeros(_PAGE, bool)
    for row in range(90, _PAGE[0], 130):
        bands[row : row + 24, 5:-5] = True
    return (bands * ((ink < 0.2) + 2 * (ink > 0.55))).astype(np.uint8)
