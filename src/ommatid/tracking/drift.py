"""The shift of the whole field between two frames, by a vote among pairs of like objects."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ommatid.tracking.detections import Movie, ObjectMoments

Array = np.ndarray
# So many objects each vote for their steps to so many of the nearest.
_VOTERS = 120
_CHOICES = 300
# The votes fall into bins of this share of an object's size.
_BIN_SIZES = 0.2
_MOST_BINS = {2: 160, 3: 32}
# A shift needs this many votes, and must stand so many times as high above chance as standing still does, and so many
# standard deviations.
_LEAST_VOTES = 2.5
_TIMES_STILL = 2.0
_LEAST_DEVIATIONS = 6.0


def drifts_of(movie: Movie, size: float) -> Array:
    """Return how far the field has drifted at each frame since the first. ``size`` is a typical object's."""
    drifts = np.zeros((len(movie.frames), movie.moments.dimensions))
    last = movie.frames[0]
    for time, frame in enumerate(movie.frames[1:], 1):
        drifts[time] = drifts[time - 1] + _find_drift(last.moments, frame.moments, size)
        last = frame if len(frame) else last
    return drifts


def _find_drift(first: ObjectMoments, second: ObjectMoments, size: float) -> Array:
    """Return the shift that most objects share, or zeros if none stands out."""
    dimensions = first.dimensions
    if min(len(first), len(second)) < 3:
        return np.zeros(dimensions)
    voters = np.arange(0, len(first), 1 + len(first) // _VOTERS)
    _, choices = KDTree(second.centres).query(first.centres[voters], min(_CHOICES, len(second)))
    steps = (second.centres[choices] - first.centres[voters, None]).reshape(-1, dimensions)
    unlike = np.log(second.areas[choices] / first.areas[voters, None]) ** 2
    unlike += ((second.shapes[choices] - first.shapes[voters, None]) ** 2).sum(axis=2)
    votes = 1 / (1 + unlike.ravel() / 0.3**2) ** 2

    reach = np.percentile(np.abs(steps).max(axis=1), 60) + size
    width = max(_BIN_SIZES * size, 2 * reach / _MOST_BINS[dimensions])
    middle = int(reach / width)
    bins = np.rint(steps / width).astype(int) + middle
    is_inside = ((bins >= 0) & (bins <= 2 * middle)).all(axis=1)
    shape = (2 * middle + 1,) * dimensions
    places = np.ravel_multi_index(bins[is_inside].T, shape)
    counts = np.bincount(places, votes[is_inside], np.prod(shape)).reshape(shape)
    near = ndimage.uniform_filter(counts, 3) * 3**dimensions
    chance = ndimage.uniform_filter(near, 13)
    excess = near - chance
    best = np.unravel_index(excess.argmax(), shape)
    still = excess[(slice(middle - 1, middle + 2),) * dimensions].max()
    if excess[best] < max(_LEAST_VOTES, _TIMES_STILL * still, _LEAST_DEVIATIONS * np.sqrt(0.5 * max(0, chance[best]))):
        return np.zeros(dimensions)
    is_near = (np.abs(bins - best) <= 1).all(axis=1)
    return np.average(steps[is_near], axis=0, weights=votes[is_near])
