"""What each gate of the test for correlated noise gains: how many images are misjudged with it switched off."""

from unittest import mock

import numpy as np
from measuring import read_pairs
from scipy import ndimage

from ommatid.io import read_image
from ommatid.training.denoising import correlation
from ommatid.training.denoising.strength import evenness

# The constants that switch each gate off.
GATES = {
    "None": {"SIDE": correlation.SIDE},
    "Windows with a spot are left out": {"_SPOT": 1e9},
    "Coarse windows are left out": {"_COARSER": 1e9},
    "Neighbours must share 20%": {"_WHITE": -1},
    "The fine terms must fall": {"_FALLING": 0},
    "The fine terms must show lines": {"_LINED": 0},
    "Noise must not reach along a diagonal": {"_SHORT": 1e9},
    "Noise must be even": {"_EVEN": 0},
}
SIDE = 256


def _grey(image):
    return np.atleast_3d(image).mean(axis=2, dtype=np.float32)[:SIDE, :SIDE] / 255


def _cases(data):
    """Yield planes, each with whether its added noise is correlated."""
    rng = np.random.default_rng(0)
    micrographs = sorted((data / "noisy" / "confocal" / "clean").iterdir())
    clean = read_pairs(data, "denoise", "train")[1][:8] + [read_image(path).pixels for path in micrographs[:4]]
    spots = np.zeros((SIDE, SIDE))
    spots[16::32, 16::32] = rng.uniform(2, 8, (8, 8))
    for plane in [*map(_grey, clean), 0.1 + ndimage.gaussian_filter(spots, 1.2)]:
        for deviation in (0.004, 0.02, 0.06):
            white = rng.normal(size=plane.shape)
            rows = white + 0.7 * rng.normal(size=(len(plane), 1))
            for noise, is_correlated in ((white, False), (ndimage.gaussian_filter(white, 0.8), True), (rows, True)):
                yield (plane + deviation * noise / noise.std()).astype(np.float32), is_correlated


def compare(data):
    cases = [(plane, evenness([plane]), is_correlated) for plane, is_correlated in _cases(data)]
    white_count = sum(not is_correlated for *_, is_correlated in cases)
    rows = [
        [
            "Gate that is off",
            f"Of {white_count} white, taken for correlated",
            f"Of {len(cases) - white_count} correlated, missed",
        ]
    ]
    for name, constants in GATES.items():
        with mock.patch.multiple(correlation, **constants):
            wrong = [
                truth for plane, even, truth in cases if bool(correlation.find_correlation([plane], even)) != truth
            ]
        rows.append([name, wrong.count(False), wrong.count(True)])
    return rows
