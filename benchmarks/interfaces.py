"""Each feature through the command, Python and the page, on a small input and one ten times as large."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas
from measuring import fastest, read_pairs, timed
from playwright.sync_api import expect, sync_playwright
from scipy import ndimage
from skimage.measure import label, regionprops_table
from skimage.restoration import denoise_nl_means

import ommatid
from ommatid.io import Image, read_image, read_stack, write_image

sys.path.append(str(Path(__file__).parents[1] / "tests" / "browser"))
from driving import Painter, Server, launch

SIDES = {"small": 512, "large": 1620}
FRAMES = {"small": 5, "large": 50}
SAVED = Path(__file__).parents[1] / "tests" / "saved"


def command_seconds(line, repeats=2, **variables):
    command = [sys.executable, "-m", "ommatid", *line.split()]
    options = {"check": True, "capture_output": True, "env": os.environ | variables}
    return fastest(subprocess.run, command, repeats=repeats, **options)


def mosaic(images, side):
    """Return a square of this side from the corners of many images."""
    count = -(-side // 256)
    corners = [image[:256, :256] for image in images if image.ndim == 2 and min(image.shape) >= 256]
    return np.block([[corners[(row * count + n) % len(corners)] for n in range(count)] for row in range(count)])[
        :side, :side
    ]


def write_inputs(data):
    """Write a folder for each size, and the models."""
    images, _ = read_pairs(data, "nuclei", "test", "objects")
    movie = read_stack(data / "tracks/migration/labels.tif").pixels
    shifts = np.random.default_rng(0).normal(0, 3, (FRAMES["large"], 2))
    for size, side in SIDES.items():
        image = mosaic(images, side)
        labels = ommatid.pretrained("nuclei").apply(image)
        frames = [ndimage.shift(image[:512, :512], shift, order=1, mode="mirror") for shift in shifts[: FRAMES[size]]]
        files = {"images/a": image, "labels/a": labels, "masks/a": (labels > 0).astype(np.uint8) * 255}
        files |= {"movie": Image(np.array(frames), "TYX"), "tracked": Image(movie[: FRAMES[size]], "TYX")}
        for name, pixels in files.items():
            write_image(f"{size}/{name}.tif", pixels)
    command_seconds("train small/images small/masks -o mask.model --effort instant", 1)
    boxes = [
        ("a.tif", "nucleus", columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start)
        for rows, columns in ndimage.find_objects(read_image("small/labels/a.tif").pixels)[10:15]
    ]
    pandas.DataFrame(boxes, columns=["image", "label", "x", "y", "width", "height"]).to_csv("boxes.csv", index=False)
    command_seconds("detect train small/images boxes.csv -o boxes.model", 1)


def features(size):
    """Return each feature's command, its call in Python, and the page's model and job if the page has it."""
    image, labels, mask = (read_image(f"{size}/{name}/a.tif").pixels for name in ("images", "labels", "masks"))
    movie, tracked = (read_stack(f"{size}/{name}.tif") for name in ("movie", "tracked"))
    model, detector, nuclei = ommatid.load("mask.model"), ommatid.load("boxes.model"), ommatid.pretrained("nuclei")
    boxes = pandas.read_csv("boxes.csv").to_numpy()[:, 2:].astype(float)
    return {
        "Apply a model of masks": (
            "apply mask.model images -o a",
            lambda: model.apply(image),
            ("mask.model", "Label images of the classes"),
        ),
        "Split its mask, with a table": (
            "apply mask.model images -o b --table t.csv",
            lambda: model.find_objects(image),
            ("mask.model", "Counts"),
        ),
        "Count nuclei": ("count images -o c", lambda: nuclei.find_objects(image), ("nuclei", "Counts")),
        "Measure labels": ("measure labels --images images -o t.csv", lambda: ommatid.measure(labels, image), None),
        "Train at `instant`": (
            "train images masks -o m.model --effort instant",
            lambda: ommatid.train(image, mask, effort="instant"),
            None,
        ),
        "Denoise at `instant`": (
            "denoise images -o d --effort instant",
            lambda: ommatid.train_denoiser(image, effort="instant").apply(image),
            None,
        ),
        "Train a detector": (
            "detect train images ../boxes.csv -o d.model",
            lambda: ommatid.train_detector(image, boxes),
            None,
        ),
        "Detect": ("detect apply boxes.model images -o t.csv", lambda: detector.apply(image), None),
        "Align a movie": ("register movie.tif -o e.tif", lambda: ommatid.register_stack(movie.pixels), None),
        "Track": ("track tracked.tif -o f", lambda: ommatid.track(ommatid.Objects.from_labels(tracked)), None),
    }


def page_seconds(browser, model, job):
    """Return the seconds from a click on "Apply to all" to its end."""
    with tempfile.TemporaryDirectory(dir=".") as project:
        server = Server("images", "-o", project, "--from", model, "--port", 0)
        try:
            painter = Painter(browser.new_page(), server.address)
            painter.wait_until_settled()
            return timed(painter.apply, job, clock=time.perf_counter)[1]
        finally:
            server.kill()


def compare(data):
    seconds = {}
    expect.set_options(timeout=120_000)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), sync_playwright() as playwright:
        write_inputs(data)
        browser = launch(playwright)
        for size in SIDES:
            for name, (line, call, on_page) in features(size).items():
                for model in ("mask.model", "boxes.model"):
                    Path(size, model).write_bytes(Path(model).read_bytes())
                with contextlib.chdir(size):
                    times = command_seconds(line), fastest(call, repeats=2), on_page and page_seconds(browser, *on_page)
                seconds.setdefault(name, []).append(times)
    rows = [
        [name, *(f"{small:.2f}; {large:.2f}" if small else "" for small, large in zip(*both, strict=True))]
        for name, both in seconds.items()
    ]
    return [["Seconds: small; large", "Command", "Python", "Page"], *rows]


def first_use(line):
    with tempfile.TemporaryDirectory() as cache:
        first, later = (command_seconds(line, repeats, NUMBA_CACHE_DIR=cache) for repeats in (1, 3))
    return f"{first:.1f} s; then {later:.2f} s"


def many_files(image, side, count):
    for number in range(count):
        write_image(f"many-{side}/{number}.tif", image[number : number + side, number : number + side])
    line = f"apply {SAVED}/operator-instances.safetensors many-{side} -o out-{side} --table t.csv"
    whole, resumed = command_seconds(line), command_seconds(f"{line} --resume")
    return f"{whole:.1f} s; with `--resume` and nothing to do, {resumed / whole:.0%} of that"


def beside(ours, peer, name):
    seconds = fastest(ours, repeats=2)
    return f"{seconds:.2f} s, which is {seconds / fastest(peer, repeats=2):.1f} times as long as {name}"


def overheads(data):
    """Time the jobs in which the network is a small part."""
    from pystackreg import StackReg

    image = mosaic(read_pairs(data, "nuclei", "test", "objects")[0], 1280)
    noisy = np.random.default_rng(0).poisson(image / 4 + 2).astype(np.uint8)
    volume = np.tile(read_stack(min((data / "volumes/neurites/test/input").iterdir())).pixels, (1, 2, 2))
    smooth = ndimage.gaussian_filter(volume.astype(np.float32), 1.5)
    solids = label(smooth > np.percentile(smooth, 75))
    measures = (
        "area",
        "centroid",
        "bbox",
        "inertia_tensor_eigvals",
        "intensity_mean",
        "intensity_min",
        "intensity_max",
        "intensity_std",
    )
    movies = {
        "the movie of nuclei, 48 frames of 130x130": read_stack(data / "movies/nuclei.tif").pixels,
        "20 shifted frames of 512x512": np.array([image[n : n + 512, 2 * n : 2 * n + 512] for n in range(20)]),
    }

    rows = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_image("images/a.tif", image[:256, :256])
        write_image("masks/a.tif", 255 * (image[:256, :256] > 40).astype(np.uint8))
        rows["First use of `apply --table`"] = first_use(
            f"apply {SAVED}/operator-instances.safetensors images -o a --table t.csv"
        )
        rows["First use of `count`"] = first_use("count images -o b")
        rows["First use of `train --effort instant`"] = first_use("train images masks -o m --effort instant")
        rows["500 files of 64x64, with a table"] = many_files(image, 64, 500)
        rows["200 files of 1024x1024, with a table"] = many_files(image, 1024, 200)
    rows["Measuring a volume, on one thread"] = beside(
        lambda: ommatid.measure(solids, volume, axes="ZYX", threads=1),
        lambda: regionprops_table(solids, volume, measures),
        "scikit-image",
    )
    rows["Denoising 1.6 megapixels at `instant`, on one thread"] = beside(
        lambda: ommatid.train_denoiser(noisy, effort="instant", threads=1).apply(noisy, threads=1),
        lambda: denoise_nl_means(noisy.astype(np.float32), 5, 8, 2.0, sigma=2.5),
        "non-local means",
    )
    for name, movie in movies.items():
        rows[f"Aligning {name}, on one thread"] = beside(
            lambda movie=movie: ommatid.register_stack(movie, threads=1),
            lambda movie=movie: StackReg(StackReg.RIGID_BODY).register_stack(movie, reference="previous"),
            "pystackreg's rigid body",
        )
    return [["Job", "Time"], *rows.items()]
