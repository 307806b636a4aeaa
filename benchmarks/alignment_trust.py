"""Whether an accepted registration is a right one, on real pictures of several kinds and on lattices."""

from collections import Counter

import numpy as np
from scipy import ndimage
from skimage import color, transform
from skimage import data as bundled

import ommatid
from ommatid.io import read_image

SIDES = (128, 256, 256, 384)
FOLDERS = {
    "sections": ("pairs/membranes/{}/input", "objects/tissue/{}/input"),
    "pages": ("pairs/documents/{}/input",),
    "fluorescence": ("objects/nuclei/{}/input", "pairs/cells/{}/input"),
    "boards and smears": ("detect/pads/{}", "detect/red_cells/{}"),
}
PHOTOGRAPHS = {
    "train": ("astronaut", "brick", "camera", "cell", "coffee", "gravel", "moon"),
    "test": ("chelsea", "coins", "grass", "rocket", "clock", "colorwheel", "shepp_logan_phantom"),
}


def grey(picture):
    picture = color.rgb2gray(picture[..., :3]) if picture.ndim == 3 else picture.astype(float)
    return (picture - picture.min()) / np.ptp(picture)


def lattice(rng):
    """Dots, a chessboard or a honeycomb. Half have a few blemishes."""
    y, x = 2 * np.pi * np.mgrid[:600, :600] / rng.uniform(10, 50)
    waves = [
        np.cos(x) + np.cos(y) - 1,
        np.cos(x / 2) * np.cos(y / 2),
        np.cos(x) + 2 * np.cos(x / 2) * np.cos(0.75**0.5 * y) - 1,
    ]
    picture = (waves[rng.integers(3)] > 0).astype(float)
    for row, column in rng.integers(0, 590, (rng.choice([0, 30]), 2)):
        picture[row : row + 8, column : column + 10] = rng.random()
    return ndimage.gaussian_filter(picture, 1)


def pictures(data, part):
    """For each kind, its pictures. The ``part`` "train" served for tuning."""
    kinds = {}
    for kind, folders in FOLDERS.items():
        paths = [path for folder in folders for path in sorted((data / folder.format(part)).glob("*.*"))[:12]]
        kinds[kind] = [grey(read_image(path).pixels) for path in paths if path.suffix != ".csv"]
    kinds["photographs"] = [grey(getattr(bundled, name)()) for name in PHOTOGRAPHS[part]]
    rng = np.random.default_rng(len(part))
    kinds["lattices"] = [lattice(rng) for _ in range(24)]
    return kinds


def related(picture, side, rng):
    """Two noisy views of one part of a picture, and the similarity between them. One in four is turned freely."""
    centre = np.full(2, (side - 1) / 2)
    angle = rng.uniform(-1, 1) * (np.pi if rng.random() < 0.25 else 0.35)
    truth = transform.SimilarityTransform(scale=rng.uniform(0.85, 1.15), rotation=angle).params
    truth[:2, 2] = centre * rng.uniform(0.85, 1.15, 2) - truth[:2, :2] @ centre

    # Both views lie within the picture, which is enlarged if they would not.
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * (side - 1)
    reach = np.vstack([corners, transform.matrix_transform(corners, np.linalg.inv(truth))])
    room = np.array(picture.shape[::-1]) - 1
    pitch = min(1, *(room / np.ptp(reach, axis=0)))
    origin = rng.random(2) * (room - pitch * np.ptp(reach, axis=0)) - pitch * reach.min(axis=0)
    placed = transform.SimilarityTransform(scale=pitch, translation=origin).params
    views = [
        transform.warp(picture, own, output_shape=(side, side), order=3)
        for own in (placed, placed @ np.linalg.inv(truth))
    ]
    noise = rng.uniform(0.02, 0.3) * views[0].std() + 0.002
    return *(view + rng.normal(0, noise, view.shape) for view in views), truth


def trials(kinds, count, seed=0):
    """Each trial's kind, a related pair with its truth, and a pair that is unrelated or else mirrored."""
    for number in range(count):
        rng = np.random.default_rng([seed, number])
        kind = list(kinds)[number % len(kinds)]
        side = rng.choice(SIDES)
        first, second = (kinds[kind][index] for index in rng.choice(len(kinds[kind]), 2, replace=False))
        pair = related(first, side, rng)
        if rng.random() < 0.5:
            false = pair[0], related(second, side, rng)[1]
        else:
            false = pair[0], np.flip(pair[1], rng.integers(2))
        yield kind, pair, false


def corner_error(result, truth, shape):
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * np.subtract(shape[::-1], 1)
    return np.hypot(*(result.transform(corners) - transform.matrix_transform(corners, truth)).T).mean()


def compare(data):
    counts = Counter()
    kinds = pictures(data, "test")
    for kind, (reference, moving, truth), false in trials(kinds, 1000):
        result = ommatid.register(reference, moving)
        is_wrong = bool(result) and corner_error(result, truth, reference.shape) > 3
        marks = [True, bool(result) and not is_wrong, not result, is_wrong, bool(ommatid.register(*false))]
        for row in (kind, "All"):
            counts.update((row, column) for column, mark in enumerate(marks) if mark)
    header = ["Pictures", "Pairs of each sort", "Related: right", "Refused", "Accepted, but over 3 px off"]
    rows = [[row, *(counts[row, column] for column in range(5))] for row in [*kinds, "All"]]
    return [[*header, "Unrelated or mirrored: accepted"], *rows]
