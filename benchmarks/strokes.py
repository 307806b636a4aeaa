"""A few brush strokes, given to ommatid and to a random forest as in ilastik."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import painter
from measuring import read_pairs, timed
from scipy import ndimage
from skimage.color import rgb2gray
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

import ommatid
from ommatid.io import read_image

SETS = ("membranes", "documents", "cells")
DRAWS = range(5)
ROUNDS = 4


def _features(image):
    """Of the standardised image, which serves the forest better on other images than the stored values do."""
    image = (image - image.mean()) / image.std()
    return multiscale_basic_features(image, channel_axis=-1 if image.ndim == 3 else None, workers=1)


def _forest(image, strokes):
    forest = RandomForestClassifier(100, random_state=0).fit(_features(image)[strokes > 0], strokes[strokes > 0])

    def apply(other):
        features = _features(rgb2gray(other) if other.ndim > image.ndim else other)
        return forest.predict(features.reshape(-1, features.shape[2])).reshape(other.shape[:2])

    return apply


def _first_picture(image, strokes):
    return partial(ommatid.Session(image, strokes).snapshot().apply, threads=1)


def _trained(effort, image, strokes):
    return partial(ommatid.train(image, strokes, kind="scribbles", effort=effort).apply, threads=1)


METHODS = {
    "Random forest": _forest,
    "ommatid's initial read-out": _first_picture,
    **{f"ommatid `{effort}`": partial(_trained, effort) for effort in ("instant", "quick", "standard", "thorough")},
}


def _read(data, name, draw):
    return [read_image(data / "strokes" / name / f"{file}.png").pixels for file in ("image", "truth", f"strokes{draw}")]


def _score(method, image, truth, strokes):
    ommatid.Session(np.eye(8), 1 + np.eye(8, dtype=int)).step()  # Loads the kernels.
    found, seconds = timed(lambda: METHODS[method](image, strokes)(image))
    return painter.dice(found, truth), seconds


def _table(title, cases, methods):
    """``cases`` has, for each column, a list of an image, its truth and its strokes."""
    rows = [[title, *cases, "CPU-s"]]
    with ProcessPoolExecutor() as pool:
        for method in methods:
            runs = [[pool.submit(_score, method, *case) for case in own] for own in cases.values()]
            scores, seconds = np.transpose([np.mean([run.result() for run in own], axis=0) for own in runs])
            rows.append([method, *(f"{score:.1f}" for score in scores), f"{seconds.mean():.2g}"])
            print(rows[-1], flush=True)
    return rows


def first_strokes(data):
    cases = {name: [_read(data, name, draw) for draw in DRAWS] for name in SETS}
    return _table("Dice, mean of 5 draws", cases, METHODS)


def _faint_hue(rng):
    """Two classes whose red and blue differ by 4 of 255 levels, as much as the noise, under a strong common texture."""
    regions, shades = (ndimage.gaussian_filter(rng.normal(size=(384, 384)), sigma) for sigma in (14, 4))
    truth = 1 + (regions > 0).astype(np.uint8)
    colours = 128 + 30 * (shades / shades.std())[..., None] + (truth == 2)[..., None] * [4, -1, -4]
    return rng.normal(colours, 4).clip(0, 255).astype(np.uint8), truth


def other_kinds(data):
    rng = np.random.default_rng(0)
    pairs = {}
    for name in ("nuclei", "tissue", "worms"):
        images, objects = read_pairs(data, name, "test", "objects")
        pairs[name] = [(image, 1 + (own > 0).astype(np.uint8)) for image, own in zip(images, objects, strict=True)]
    pairs["faint hue"] = [_faint_hue(rng) for _ in range(10)]
    cases = {name: [(*pair, painter.first_strokes(pair[1], rng)) for pair in own] for name, own in pairs.items()}
    return _table("Dice, mean of the images", cases, list(METHODS)[:4])


def _unseen(data, name):
    """The set's test images, with truths that are numbered as the strokes are."""
    images, targets = read_pairs(data, name, "test")
    truths = [1 + np.rint(own / 128) if name == "cells" else 1 + (own == 0) for own in targets]
    return zip(images, (own.astype(np.uint8) for own in truths), strict=True)


def _corrected(data, name, draw, uses_forest):
    image, truth, strokes = _read(data, name, draw)
    rng = np.random.default_rng(draw)
    session = ommatid.Session(image)

    def learn(steps):
        if uses_forest:
            return _forest(image, strokes)
        session.set_labels(0, strokes)
        session.step(steps)
        return partial(session.snapshot().apply, threads=1)

    # A person paints on after a moment, and at the end lets it settle.
    for _ in range(ROUNDS):
        strokes = painter.corrected(strokes, learn(100)(image), truth, rng)
    apply = learn(10**6)
    unseen = [painter.dice(apply(other), own) for other, own in _unseen(data, name)]
    return painter.dice(apply(image), truth), np.mean(unseen)


def corrections(data):
    rows = [["Dice on the painted image; on unseen ones", *SETS]]
    with ProcessPoolExecutor() as pool:
        for method, uses_forest in (("Random forest", True), ("ommatid, as in the page", False)):
            runs = [[pool.submit(_corrected, data, name, draw, uses_forest) for draw in DRAWS] for name in SETS]
            means = [np.mean([run.result() for run in own], axis=0) for own in runs]
            rows.append([method, *(f"{seen:.1f}; {unseen:.1f}" for seen, unseen in means)])
            print(rows[-1], flush=True)
    return rows


def _dab_costs(data, name, draw):
    """Return the Dice that the other images lose to a wrong dab on the background, and to one on an object."""
    if name in SETS:
        image, truth, strokes = _read(data, name, draw)
        others = list(_unseen(data, name))[:6]
    else:
        images, objects = read_pairs(data, name, "test", "objects")
        others = [(image, 1 + (labels > 0).astype(np.uint8)) for image, labels in zip(images, objects, strict=True)][:7]
        image, truth = others.pop(draw)
        strokes = painter.first_strokes(truth, np.random.default_rng(draw))

    def score(painted):
        apply = _trained("quick", image, painted)
        return np.mean([painter.dice(apply(other), other_truth) for other, other_truth in others])

    before = score(strokes)
    costs = []
    for true_class, painted_class in ((1, 2), (2, 1)):
        is_free = ndimage.binary_erosion(truth == true_class) & ~ndimage.binary_dilation(strokes > 0, iterations=4)
        row, column = np.random.default_rng(draw).choice(np.argwhere(is_free))
        dabbed = strokes.copy()
        dabbed[row - 1 : row + 2, column - 1 : column + 2] = painted_class
        costs.append(before - score(dabbed))
    return costs


def wrong_dabs(data):
    names = (*SETS, "nuclei", "tissue", "worms")
    with ProcessPoolExecutor() as pool:
        runs = [[pool.submit(_dab_costs, data, name, draw) for draw in range(3)] for name in names]
        costs = [np.ravel([run.result() for run in of_set]) for of_set in runs]
    return [
        ["Dice lost on other images, in six trials", *names],
        ["Median", *(f"{np.median(of_set):.1f}" for of_set in costs)],
        ["Worst", *(f"{of_set.max():.1f}" for of_set in costs)],
        ["Trials that lose over 3", *(str((of_set > 3).sum()) for of_set in costs)],
    ]
