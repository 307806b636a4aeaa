"""Volumes from three labelled planes, beside a forest on 3-D features; and the memory that a large one takes."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import zarr
from measuring import timed
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier
from streaming import applied

import ommatid
from ommatid.io import read_stack

SETS = ("neurites", "organelles")
SEEDS = range(3)
LARGE = (1000, 1024, 1024)


def read_volume(data, name, part):
    """The image, and its classes from 1."""
    image, truth = (read_stack(next((data / "volumes" / name / part / side).iterdir())) for side in ("input", "target"))
    return image, 1 + np.searchsorted(np.unique(truth.pixels), truth.pixels).astype(np.uint8)


def three_planes(classes):
    planes = [len(classes) * quarters // 4 for quarters in (1, 2, 3)]
    labels = np.zeros_like(classes)
    labels[planes] = classes[planes]
    return labels


def dice(result, classes):
    """The mean over the classes after the first."""
    masks = [(result == label, classes == label) for label in range(2, classes.max() + 1)]
    return np.mean([200 * (found & true).sum() / (found.sum() + true.sum()) for found, true in masks])


def forest(image, labels, test):
    """As in ilastik. Where planes lie far apart, each plane's own features are added."""

    def features(volume):
        found = [multiscale_basic_features(volume.pixels, sigma_min=0.7, sigma_max=8, workers=1)]
        if volume.calibration.spacing.aspect > 2:
            found.append(np.stack([multiscale_basic_features(plane, workers=1) for plane in volume.pixels]))
        return np.concatenate(found, axis=-1, dtype=np.float32).reshape(volume.pixels.size, -1)

    chosen = np.random.default_rng(0).permutation(np.flatnonzero(labels))[:100_000]
    trees = RandomForestClassifier(100, min_samples_leaf=2, random_state=0)
    trees.fit(features(image)[chosen], labels.ravel()[chosen])
    return trees.predict(features(test)).reshape(test.pixels.shape)


def accuracy(data):
    columns = []
    for name in SETS:
        (image, classes), (test, truth) = read_volume(data, name, "train"), read_volume(data, name, "test")
        labels = three_planes(classes)
        column = {}
        for effort in ("quick", "standard"):
            runs = [
                timed(ommatid.train, image, labels, kind="scribbles", effort=effort, seed=n, threads=1) for n in SEEDS
            ]
            models, seconds = zip(*runs, strict=True)
            scores = [dice(model.apply(test), truth) for model in models]
            chose = sum(model.views.axes == 3 for model in models)
            column[f"ommatid `{effort}`"] = (
                f"{np.mean(scores):.1f} ({np.mean(seconds):.0f} s; three axes in {chose} of 3)"
            )
            flat = [dice(replace(model, views=model.views._replace(axes=1)).apply(test), truth) for model in models]
            column[f"`{effort}`, held to plane by plane"] = f"{np.mean(flat):.1f}"
        result, seconds = timed(forest, image, labels, test)
        column["Random forest on 3-D features, one seed"] = f"{dice(result, truth):.1f} ({seconds:.0f} s with applying)"
        columns.append(column)
    return [["Dice, mean of 3 seeds", *SETS], *([row, *(column[row] for column in columns)] for row in columns[0])]


def streaming(data):
    image, classes = read_volume(data, "neurites", "train")
    model = ommatid.train(image, three_planes(classes), kind="scribbles", effort="quick")
    rows = [
        [
            f"All cores, {' x '.join(f'{n:,}' for n in LARGE)} in chunks of 128³",
            "Million voxels a second",
            "Peak memory",
        ]
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        store = zarr.create_array(folder / "in.zarr", shape=LARGE, dtype="uint8", chunks=(128,) * 3)
        slab = np.pad(
            image.pixels,
            [(0, n - own) for n, own in zip((128, *LARGE[1:]), image.pixels.shape, strict=True)],
            "symmetric",
        )
        for start in range(0, LARGE[0], 128):
            store[start : start + 128] = slab[: LARGE[0] - start]
        for label, axes in (("Plane by plane", 1), ("Along three axes", 3)):
            replace(model, views=model.views._replace(axes=axes)).save(folder / "model")
            seconds, peak = applied(
                folder / "model", folder / "in.zarr", "-o", folder / f"{axes}.zarr", "--axes", "ZYX"
            )
            rows.append([label, f"{np.prod(LARGE) / seconds / 1e6:.1f}", f"{peak:.0f} MB"])
    return rows
