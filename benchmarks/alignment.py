"""Registration beside pystackreg and SIFT with RANSAC, on one thread."""

import csv
import subprocess
import sys
import tempfile
import tracemalloc
from contextlib import suppress
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from measuring import timed
from pystackreg import StackReg
from scipy import ndimage
from skimage import color, transform
from skimage import data as pictures

import ommatid
from ommatid.io import read_image

cv2.setNumThreads(1)
SEEDS = (0, 3, 4)  # 1 and 2 served for tuning.
SUITES = ("clean", "noisy", "hard", "wide", "crossmodal")


def with_ommatid(reference, moving, motion, **options):
    result = ommatid.register(reference, moving, motion, **options)
    return result.matrix if result else None


def with_pystackreg(reference, moving, motion):
    return StackReg(StackReg.AFFINE if motion == "affine" else StackReg.SCALED_ROTATION).register(reference, moving)


def with_sift(reference, moving, motion):
    sift = cv2.SIFT_create(contrastThreshold=0.02, enable_precise_upscale=True)
    (points, ours), (others, theirs) = (sift.detectAndCompute(image, None) for image in (reference, moving))
    pairs = cv2.BFMatcher().knnMatch(ours, theirs, k=2) if len(points) and len(others) > 1 else []
    matches = [(points[a.queryIdx].pt, others[a.trainIdx].pt) for a, b in pairs if a.distance < 0.8 * b.distance]
    if len(matches) < 3:
        return None
    points = np.float32(matches).transpose(1, 0, 2).copy()
    if motion == "projective":
        return cv2.findHomography(*points, cv2.RANSAC, 2)[0] if len(matches) > 3 else None
    estimate = cv2.estimateAffine2D if motion == "affine" else cv2.estimateAffinePartial2D
    matrix = estimate(*points, ransacReprojThreshold=2)[0]
    return None if matrix is None else np.vstack([matrix, [0, 0, 1]])


def locally_normalised(image):
    image = image.astype(np.float32)
    centred = image - cv2.GaussianBlur(image, (0, 0), 8)
    return centred / np.sqrt(cv2.GaussianBlur(centred**2, (0, 0), 8) + 0.01 * centred.var())


def with_sift_and_ecc(reference, moving, motion):
    """Two levels of affine ECC on images of even contrast, from SIFT's result or else from no motion."""
    matrix = with_sift(reference, moving, motion)
    matrix = np.eye(3) if matrix is None else matrix
    images = [locally_normalised(reference), locally_normalised(moving)]
    criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-5)
    for factor, level in ((2, list(map(cv2.pyrDown, images))), (1, images)):
        enlarge = np.diag([factor, factor, 1.0])
        start = (np.linalg.inv(enlarge) @ matrix @ enlarge)[:2].astype(np.float32)
        with suppress(cv2.error):  # It did not converge.
            _, found = cv2.findTransformECC(*level, start, cv2.MOTION_AFFINE, criteria, None, 5)
            matrix = enlarge @ np.vstack([found, [0, 0, 1]]) @ np.linalg.inv(enlarge)
    return matrix


METHODS = {
    "ommatid": with_ommatid,
    "ommatid `--votes cell`": partial(with_ommatid, votes="cell"),
    "SIFT + RANSAC": with_sift,
    "SIFT, then ECC": with_sift_and_ecc,
    "pystackreg": with_pystackreg,
}


def corner_error(matrix, truth, shape):
    if matrix is None or not np.isfinite(matrix).all():
        return np.inf
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * np.subtract(shape[::-1], 1)
    return np.hypot(
        *(transform.matrix_transform(corners, matrix) - transform.matrix_transform(corners, truth)).T
    ).mean()


def outcomes(method, folder, motion):
    """Each pair's suite, error and CPU-seconds."""
    for row in csv.DictReader((folder / "truth.csv").read_text().splitlines()):
        reference, moving = (read_image(folder / row[side]).pixels for side in ("reference", "moving"))
        truth = np.array([[float(row[f"m{i}{j}"]) for j in range(3)] for i in range(3)])
        matrix, seconds = timed(method, reference, moving, motion)
        yield row["suite"], corner_error(matrix, truth, reference.shape), seconds


def accuracy(data):
    rows = [["Under 1 px", *SUITES, "Of 200, by seed", "Clean, median px", "CPU ms"]]
    with tempfile.TemporaryDirectory() as name:
        folders = [Path(name, str(seed)) for seed in SEEDS]
        for folder in folders:
            subprocess.run([sys.executable, "-B", data / "register" / "make_pairs.py", folder.name, folder], check=True)
        for label, method in METHODS.items():
            next(outcomes(method, folders[0], "similarity"))  # Compiles.
            found = np.array([list(outcomes(method, folder, "similarity")) for folder in folders], object)
            suites = found[..., 0]
            errors = found[..., 1].astype(float)
            seconds = found[..., 2].astype(float)
            cells = [f"{np.sum(errors[suites == suite] < 1) / len(SEEDS):.1f}" for suite in SUITES]
            cells += [", ".join(map(str, (errors < 1).sum(axis=1))), f"{np.median(errors[suites == 'clean']):.3f}"]
            rows.append([label, *cells, f"{1000 * seconds.mean():.0f}"])
            print(rows[-1], flush=True)
    return rows


def photographs(data):
    rows = [["Twenty Oxford pairs", "Under 1 px", "Under 3 px", "Median px", "CPU ms"]]
    runs = [(label, motion) for label in ("ommatid", "SIFT + RANSAC") for motion in ("projective", "affine")]
    for label, motion in [*runs, ("SIFT, then ECC", "affine"), ("pystackreg", "affine")]:
        found = partial(outcomes, METHODS[label], data / "register/real/oxford", motion)
        next(found())  # Compiles.
        errors, seconds = np.array([own[1:] for own in found()]).T
        cells = [np.sum(errors < 1), np.sum(errors < 3), f"{np.median(errors):.2f}", f"{1000 * seconds.mean():.0f}"]
        rows.append([f"{label}, {motion}", *cells])
    return rows


def view(source, shape, rng, matrix=None):
    """A random, noisy part of a picture, and the same under ``matrix``."""
    span = rng.uniform(0.25, 0.6) * min(source.shape) / max(shape)
    corner = (np.subtract(source.shape, np.multiply(shape, span)) * rng.uniform(0.2, 0.8, 2))[::-1]
    placed = transform.SimilarityTransform(scale=span, translation=corner)
    smooth = ndimage.gaussian_filter(source, span / 3)
    maps = [placed.params] + ([] if matrix is None else [placed.params @ np.linalg.inv(matrix)])
    views = [transform.warp(smooth, own, output_shape=shape, order=3, mode="reflect") for own in maps]
    return [own + rng.normal(0, 0.1 * views[0].std(), shape) for own in views]


def limits(data):
    names = (
        "astronaut",
        "brick",
        "camera",
        "cell",
        "coffee",
        "gravel",
        "immunohistochemistry",
        "moon",
        "rocket",
        "text",
    )
    sources = [getattr(pictures, name)() / 255 for name in names]
    sources = [color.rgb2gray(own) if own.ndim == 3 else own for own in sources]
    rng = np.random.default_rng(3)
    rows = [["Size", "Unrelated pairs accepted", "Related pairs accepted", "Accepted, but over 3 px off"]]
    for shape in ((64, 64), (256, 256), (768, 1024)):
        false, errors, accepted = 0, [], []
        for _ in range(200):
            a, b = rng.choice(len(sources), 2, replace=False)
            false += bool(ommatid.register(*view(sources[a], shape, rng), *view(sources[b], shape, rng)))
            motion = {"scale": rng.uniform(0.9, 1.1), "rotation": rng.uniform(-0.35, 0.35)}
            centre = np.divide(shape[::-1], 2)
            truth = transform.SimilarityTransform(**motion).params
            truth[:2, 2] = centre * rng.uniform(0.92, 1.08, 2) - truth[:2, :2] @ centre
            pair = view(sources[a], shape, rng, truth)
            result = ommatid.register(*pair)
            accepted.append(bool(result))
            errors.append(corner_error(result.matrix if result else None, truth, shape))
        wrong = np.sum(np.greater(errors, 3) & accepted)
        rows.append([f"{shape[1]}x{shape[0]}", f"{false} of 200", f"{sum(accepted)} of 200", wrong])
        print(rows[-1], flush=True)
    truth = transform.SimilarityTransform(rotation=0.1, translation=(200, -150)).params
    pair = [(255 * own).clip(0, 255).astype(np.uint8) for own in view(sources[5], (4096, 4096), rng, truth)]
    tracemalloc.start()
    matrix, seconds = timed(with_ommatid, *pair, "similarity")
    cost = f"{seconds:.1f} CPU-s, {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB"
    return [*rows, ["4096x4096, one pair", "", cost, f"{corner_error(matrix, truth, (4096, 4096)):.3f} px off"]]
