"""The files and the Python names that the guides' examples speak of."""

import numpy as np
import tifffile
import zarr
from scenes import as_bytes, balls, clouds, discs, photograph, shifted, strokes_on
from scipy import ndimage

import ommatid
from ommatid.io import Image, write_image
from ommatid.io.tables.writing import write_table

LABELS = [discs(seed, (128, 128), 7, 9) for seed in range(2)]
IMAGES = [photograph(labels, seed) for seed, labels in enumerate(LABELS)]
MASKS = [as_bytes(labels > 0) for labels in LABELS]
STROKES = [strokes_on(1 + (labels > 0), 8).astype(np.uint8) for labels in LABELS]
FRAMES = [as_bytes(shifted(clouds(0, (160, 160)), (number, -number), 96)) for number in range(4)]
MOVIE_LABELS = np.array([np.roll(LABELS[0][:96, :96], time, axis=1) for time in range(4)], np.uint16)
BALLS = balls([(10, 14, 14), (12, 30, 34)], (12, 48, 48), aspect=2)
PAINTED = ((1 + (BALLS > 0)) * np.isin(np.arange(12), (3, 6, 9))[:, None, None]).astype(np.uint8)
SERIES = np.sin(np.arange(400)[:, None] / 4 + np.arange(3)) + np.random.default_rng(0).normal(0, 0.05, (400, 3))
BOXES = [
    (f"{number}.png", "disc", columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start)
    for number, labels in enumerate(LABELS)
    for rows, columns in filter(None, ndimage.find_objects(labels))
]


def _marked_image():
    """With a T in each of the two boxes of the detector's example."""
    image = np.full((128, 160), 0.3)
    image[16:28, 46:66] = image[28:40, 52:60] = 0.9
    image[74:86, 96:116] = image[86:98, 102:110] = 0.9
    return as_bytes(image + np.random.default_rng(0).normal(0, 0.02, image.shape))


def _sweep(person, seed):
    face = clouds(person, (80, 80))
    return [as_bytes(shifted(face, (pose - 3, seed), 48)) for pose in range(6)]


def python_names(page):
    """For one page, by its stem."""
    names = {
        f"{name}_{n + 1}": own[n]
        for name, own in (("before", IMAGES), ("after", MASKS), ("image", IMAGES))
        for n in (0, 1)
    }
    names |= {"image": IMAGES[0], "target": MASKS[0], "images": IMAGES, "label_images": LABELS}
    names |= {"strokes": STROKES[0], "more_strokes": STROKES[1], "volume": photograph(BALLS, 0), "painted": PAINTED}
    names |= {"reference": FRAMES[0], "moving": FRAMES[1], "frames": FRAMES, "points": np.array([[10.0, 20.0]])}
    names |= {"movie_labels": MOVIE_LABELS}
    names |= {"series": SERIES, "later": SERIES[200:]}
    if page == "detection":
        names |= {"image": _marked_image(), "other_image": _marked_image()}
    if page == "faces":
        names |= {f"sweep_{n + 1}": _sweep(person, n % 2) for n, person in enumerate((0, 0, 1, 2))}
        names["new_sweep"] = _sweep(1, 1)
    return names


def write_files(folder):
    folders = {
        "scans before other-before plate images more test noisy": IMAGES,
        "after other-after masks": MASKS,
        "labels": LABELS,
        "strokes": STROKES,
        "cells": [Image(np.stack([image, image.T]), "CYX", channel_names=("DAPI", "GFP")) for image in IMAGES],
    }
    for names, images in folders.items():
        for name in names.split():
            for number, image in enumerate(images):
                write_image(folder / name / f"{number}.{'tif' if name == 'cells' else 'png'}", image)
    volume = Image(photograph(BALLS, 0), "ZYX")
    files = {
        "cells.tif hard-page.tif slide.tif": IMAGES[0],
        "strokes.tif fixes.tif more-strokes.tif": STROKES[0],
        "movie.tif other-channel.tif": Image(np.array(FRAMES), "TYX"),
        "movie-labels.tif": Image(MOVIE_LABELS, "TYX"),
        "wells/A01_s1_DAPI.tif wells/A01_s1_GFP.tif wells/A02_s1_DAPI.tif wells/A02_s1_GFP.tif": IMAGES[1],
        "reference.png section-1.tif": FRAMES[0],
        "moving.png section-2.tif": FRAMES[1],
        "volume.tif volumes/a.tif": volume,
        "three-painted-planes.tif": PAINTED,
    }
    for names, image in files.items():
        for name in names.split():
            write_image(folder / name, image)
    zarr.create_array(folder / "slide.ome.zarr", data=tifffile.imread(folder / "slide.tif"))

    for name in ("boxes.csv", "test-boxes.csv"):
        write_table(folder / name, [("image", "label", "x", "y", "width", "height"), *BOXES])
    for name in ("series.csv", "later.csv"):
        write_table(folder / name, [("time", "a", "b", "c"), *((n, *row) for n, row in enumerate(SERIES.tolist()))])
    write_table(folder / "layout.csv", [("dose", 1, 2), ("A", 0, 10)])
    write_table(folder / "edges.csv", [("source", "target"), ("a", "b"), ("b", "c")])
    model = ommatid.train(IMAGES, MASKS, effort="instant")
    for name in ("model", "my.model", "painted.model"):
        model.save(folder / name)
