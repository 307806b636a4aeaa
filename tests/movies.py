"""Movies of labels with known tracks: each object's label is its track."""

import numpy as np
from skimage.draw import ellipse


def wandering(seed, side=300, count=25, times=12, step=2.0, jumps=0.0, apart=28):
    """Return ellipses that wander and change their shapes. Some fade in late, and the whole field may jump."""
    rng = np.random.default_rng(seed)
    movie = np.zeros((times, side, side), np.uint16)
    margin = 15 + jumps
    places, radii = rng.uniform(margin, side - margin, (count, 2)), rng.uniform(7, 11, count)
    stretches, angles = rng.normal(0, 0.2, count), rng.uniform(0, np.pi, count)
    births = np.where(rng.random(count) < 0.3, rng.integers(1, times - 3, count), -9)
    for time in range(times):
        for _ in range(30):
            offsets = places[:, None] - places
            distances = np.linalg.norm(offsets, axis=2, keepdims=True) + 1e-9
            places = (places + (offsets / distances * (apart - distances).clip(0)).sum(1) / 2).clip(
                margin, side - margin
            )
        jump = rng.uniform(-jumps, jumps, 2)
        for number in np.flatnonzero(births <= time):
            axes = (
                min(1, 0.4 + 0.2 * (time - births[number]))
                * radii[number]
                * np.exp(stretches[number] * np.array([1, -1]))
            )
            movie[time][ellipse(*(places[number] + jump), *axes, (side, side), angles[number])] = number + 1
        places += rng.normal(0, step, (count, 2))
        stretches, angles = 0.8 * stretches + rng.normal(0, 0.08, count), angles + rng.normal(0, 0.3, count)
    return movie


def dividing(times=9):
    """Return 12 discs in a grid that move to the right, of which 3, 6 and 8 divide; and each daughter's mother."""
    movie = np.zeros((times, 150, 200), np.uint16)
    division_times, parents = {3: 3, 6: 4, 8: 6}, {}
    for time, number in np.ndindex(times, 12):
        row, column = 28 + 46 * (number // 4), 25 + 46 * (number % 4) + time
        age = time - division_times.get(number + 1, times)
        if age < 0:
            movie[time][ellipse(row, column, 10, 9 + number % 3)] = number + 1
            continue
        for daughter, sign in ((20 + 2 * number, -1), (21 + 2 * number, 1)):
            movie[time][ellipse(row + sign * (8 + age), column, 7, 7.5)] = daughter
            parents[daughter] = number + 1
    return movie, parents


def shuffled(movie, seed=0):
    """Return the movie with other numbers in each frame."""
    rng = np.random.default_rng(seed)
    return np.array([np.append(0, 1 + rng.permutation(int(movie.max())))[frame] for frame in movie], np.uint16)


def renaming(found, truth):
    """Return each true label's found one. Both movies must have the same tracks."""
    pairs = np.unique(np.stack([truth.ravel(), found.ravel()]), axis=1)
    assert pairs.shape[1] == len(np.unique(truth)) == len(np.unique(found))
    return dict(pairs.T.tolist())
