"""Whether an alignment is real. docs/registration.md has the calibration."""

import numpy as np
from scipy import fft

from ommatid.registration.pyramid import scale_of
from ommatid.registration.refine import MAX_ZOOM, Pairing
from ommatid.registration.sweep import directions
from ommatid.registration.views import Views, eroded, gradients

# Searching unrelated images reaches neither this peak, nor 1 for the peak and the likeness in the other two units.
_PEAK, _PEAK_UNIT, _LIKENESS_UNIT = 6.35, 8.3, 1.2
_LEAST_OVERLAP = 0.15


def evidence(pairing: Pairing, matrix: np.ndarray) -> float:
    """1 or more if the images agree better than a search of unrelated ones could make them."""
    found = 0.0
    for level in {
        pairing.template.level_near(side) for side in (64, 128) if 1 / MAX_ZOOM < scale_of(matrix) < MAX_ZOOM
    }:
        views = Views.whole(pairing.template, pairing.other, level, matrix[None])
        a, b, voting = views.a[0], views.b[0], views.voting[0]
        inner = eroded(eroded(voting))
        if voting.mean() >= _LEAST_OVERLAP and inner.any():
            peak = _peak(directions(a, voting), directions(b, voting), voting)
            found = max(found, peak / _PEAK, peak / _PEAK_UNIT + _likeness(a, b, inner) / _LIKENESS_UNIT)
    return found


def _peak(a: np.ndarray, b: np.ndarray, where: np.ndarray) -> float:
    """By how many deviations the edges agree better as aligned than under other shifts."""
    matches = fft.ifft2(fft.fft2(a).conj() * fft.fft2(b)).real
    # A shift that leaves less overlap has less room for chance.
    matches /= np.sqrt((fft.ifft2(np.abs(fft.fft2(where)) ** 2).real / where.sum()).clip(0.05))
    rows, columns = (np.abs(fft.fftfreq(side, 1 / side)) for side in a.shape)
    rivals = matches[
        np.outer(rows <= max(4, len(rows) / 4), columns <= max(4, len(columns) / 4))
        & ~np.outer(rows <= 3, columns <= 3)
    ]
    return float(matches[0, 0] - rivals.mean()) / (float(rivals.std()) + 1e-6) if rivals.size else 0.0


def _likeness(a: np.ndarray, b: np.ndarray, where: np.ndarray) -> float:
    """The correlation of the slopes, in the direction in which it is weakest, on the scale of atanh.

    Smooth or sparse images have too few features for a high peak, but can be all but identical.
    """
    slopes_a = gradients(a)[:, where].astype(float)
    slopes_b = gradients(b)[:, where].astype(float)
    power = (slopes_a @ slopes_a.T + slopes_b @ slopes_b.T) / 2
    shared = (slopes_a @ slopes_b.T + slopes_b @ slopes_a.T) / 2
    correlations = np.linalg.eigvals(np.linalg.solve(power + (0.002 * power.trace() + 1e-6) * np.eye(2), shared)).real
    return float(np.arctanh(np.abs(correlations).min()))
