"""Whether two images agree better than chance would make them. docs/methods/registration.md has the figures."""

import numpy as np
from scipy import fft

from ommatid.compiled.imaging import CUBIC, blur
from ommatid.registration.motions import scale_of, zoom
from ommatid.registration.pairs.comparison import (
    WINDOW,
    ViewPairs,
    block_sums,
    detail_of,
    directions,
    eroded,
    gradients,
)
from ommatid.registration.pairs.refine import MAX_ZOOM, Pairing

# Searching unrelated images reaches neither this peak,
_PEAK = 6.35
# nor a sum of 1 for the peak and the likeness in these units.
_PEAK_UNIT = 8.3
_LIKENESS_UNIT = 1.2
_LEAST_OVERLAP = 0.15
# The peak itself reaches this many pixels.
_PEAK_WIDTH = 3
# Agreement counts in full if it is broad or complete.
_BLOCKS = 8
_BROAD = 4.0
_COMPLETE = 0.92
_FEW_OBJECTS_DISCOUNT = 3.0


def evidence(
    pairing: Pairing, matrix: np.ndarray, *, sides: tuple[int, ...] = (64, 128), searched: bool = True
) -> float:
    """Return a match score, which is 1 or more if the images agree better than unrelated ones could.

    A matrix that was not ``searched`` for comes from a first guess.
    """
    if not 1 / MAX_ZOOM < scale_of(matrix) < MAX_ZOOM:
        return 0.0
    levels = sorted({pairing.template.level_near(side) for side in sides}, reverse=True)
    views = [pairing.views(matrix[None], level) for level in levels]
    found = max(map(_evidence_in, views))
    # With turns and zooms to choose from, a search always lays a few round objects on each other.
    had_choice = searched and pairing.motion != "translation"
    if not had_choice or found == 0 or max(map(_breadth, views)) >= _BROAD:
        return found
    return found if _completeness(pairing, matrix) > _COMPLETE else found / _FEW_OBJECTS_DISCOUNT


def matches_a_few_objects(pairing: Pairing, matrix: np.ndarray) -> bool:
    """Say whether the images agree completely, but in only a few places."""
    views = pairing.views(matrix[None], pairing.template.level_near(128))
    return _breadth(views) < _BROAD and _completeness(pairing, matrix) > _COMPLETE


def confidence_of(found: float) -> float:
    """Evidence on a scale on which 1 becomes 0.5, and which rises towards 1."""
    return float(1 - 0.5 ** (found**2))


def edge_matches(views: ViewPairs) -> np.ndarray:
    """Return how well the edges of the first pair agree under each shift of ``b``, which wraps around."""
    voting = views.voting[0]
    a, b = (fft.fft2(directions(view[0], voting)) for view in (views.a, views.b))
    return fft.ifft2(a.conj() * b).real


def _evidence_in(views: ViewPairs) -> float:
    voting = views.voting[0]
    inner = eroded(eroded(voting))
    if voting.mean() < _LEAST_OVERLAP or not inner.any():
        return 0.0
    peak = _peak(edge_matches(views), voting)
    likeness = _likeness(views.a[0], views.b[0], inner)
    return max(0.0, peak / _PEAK, peak / _PEAK_UNIT + likeness / _LIKENESS_UNIT)


def _peak(matches: np.ndarray, where: np.ndarray) -> float:
    """Return by how many standard deviations the edges agree better as aligned than under other shifts."""
    # A shift that leaves less overlap has less room for chance.
    overlap = fft.irfft2(np.abs(fft.rfft2(where.astype(np.float32))) ** 2, where.shape) / where.sum()
    matches = matches / np.sqrt(overlap.clip(0.05))
    down, across = (np.abs(fft.fftfreq(side, 1 / side)) for side in where.shape)
    is_near = np.outer(down <= max(4, len(down) / 4), across <= max(4, len(across) / 4))
    is_peak = np.outer(down <= _PEAK_WIDTH, across <= _PEAK_WIDTH)
    others = matches[is_near & ~is_peak]
    if others.size == 0:
        return 0.0
    return float(matches[0, 0] - others.mean()) / (float(others.std()) + 1e-6)


def _likeness(a: np.ndarray, b: np.ndarray, where: np.ndarray) -> float:
    """Return the correlation of the slopes, in the direction in which it is weakest, on the scale of atanh.

    Smooth or sparse images have too few features for a high peak, but can be all but identical.
    """
    slopes_a = gradients(a)[:, where].astype(float)
    slopes_b = gradients(b)[:, where].astype(float)
    power = (slopes_a @ slopes_a.T + slopes_b @ slopes_b.T) / 2
    shared = (slopes_a @ slopes_b.T + slopes_b @ slopes_a.T) / 2
    power += (0.002 * power.trace() + 1e-6) * np.eye(2)
    correlations = np.linalg.eigvals(np.linalg.solve(power, shared)).real
    return float(np.arctanh(np.abs(correlations).min()))


def _breadth(views: ViewPairs) -> float:
    """Estimate the root of the number of blocks in which the edges agree."""
    voting = views.voting[0]
    agreement = (directions(views.a[0], voting).conj() * directions(views.b[0], voting)).real
    agreement = block_sums(agreement, _BLOCKS)
    return float(agreement.sum() / (np.linalg.norm(agreement) + 1e-9))


def _completeness(pairing: Pairing, matrix: np.ndarray) -> float:
    """Return the share of the coarse detail, at its own contrast, that each image explains in the other."""
    level = pairing.template.level_near(64)
    template = pairing.template.levels[level]
    (other,), (inside,) = pairing.other.sample((matrix @ zoom(2**level))[None], template.shape, CUBIC)
    inside &= ~np.isnan(template)
    if not inside.any():
        return 0.0
    (a, b), _ = detail_of(np.stack([np.nan_to_num(template), other]), inside)
    sums = blur(np.stack([a * b, a * a, b * b]), WINDOW)[:, inside]
    powers = sums[1:]
    explained = sums[0] ** 2 / (powers.prod(axis=0) + 1e-12)
    return float((powers @ explained / (powers.sum(axis=1) + 1e-12)).min())
