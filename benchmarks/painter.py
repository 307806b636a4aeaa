"""A stand-in for a person who paints: first strokes anywhere, then corrections on the worst errors.

In a truth and in strokes, 0 is unlabelled, 1 the background, and 2 and up the classes.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import ndimage

sys.path.append(str(Path(__file__).parents[1] / "scripts"))
from generated_tasks import stroke, well_inside

_BRUSH = np.ones((2, 2), bool)


def _paint(strokes, allowed, truth, label, length, rng):
    path = np.zeros(truth.shape, bool)
    path.flat[stroke(rng, allowed, length)] = True
    strokes[ndimage.binary_dilation(path, _BRUSH) & (truth == label)] = label


def first_strokes(truth, rng, share=0.003):
    """On that share of the pixels, as many for each class."""
    strokes = np.zeros_like(truth)
    for label in range(1, truth.max() + 1):
        allowed = well_inside(truth == label)
        while np.mean(strokes == label) < share / truth.max():
            _paint(strokes, allowed, truth, label, rng.integers(10, 45), rng)
    return strokes


def corrected(strokes, found, truth, rng, count=4):
    """With one more stroke within each of the largest patches of error. Slivers along an outline do not count."""
    errors = []
    for label in range(1, truth.max() + 1):
        wrong = (truth == label) & (found != label) & (strokes == 0)
        pieces, _ = ndimage.label(ndimage.binary_opening(wrong, _BRUSH))
        sizes = np.bincount(pieces.ravel())[1:]
        errors += [(sizes[piece], label, pieces == piece + 1) for piece in np.argsort(-sizes)[:count]]
    strokes = strokes.copy()
    for _, label, piece in sorted(errors, key=lambda error: -error[0])[:count]:
        _paint(strokes, well_inside(piece), truth, label, 25, rng)
    return strokes


def dice(found, truth):
    """The mean over the classes from 2 up, on the pixels whose truth is known."""
    scores = []
    for label in range(2, truth.max() + 1):
        is_found, is_true = (found == label) & (truth > 0), truth == label
        scores.append(200 * np.sum(is_found & is_true) / (is_found.sum() + is_true.sum()))
    return np.mean(scores)
