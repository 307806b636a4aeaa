"""Registration of a real time-lapse and of bent pairs, beside pystackreg and optical flow, on one thread."""

from functools import partial
from itertools import pairwise

import cv2
import numpy as np
import tifffile
from alignment import locally_normalised
from measuring import generator, timed
from pystackreg import StackReg
from scipy import ndimage
from skimage.registration import optical_flow_ilk, phase_cross_correlation

import ommatid
from ommatid.threads import one_blas_thread

OTHER_SHAKES = range(10, 20)  # 1 to 8 served for tuning.
MIDDLE = np.s_[32:224, 32:224]


def linked(frames):
    return [result.matrix if result else None for result in ommatid.register_stack(frames, threads=1)]


def with_pystackreg(frames):
    return list(StackReg(StackReg.TRANSLATION).register_stack(frames, reference="previous"))


def with_phase_correlation(frames):
    matrices = [np.eye(3)]
    for before, after in pairwise(frames):
        matrices.append(matrices[-1].copy())
        matrices[-1][:2, 2] -= phase_cross_correlation(before, after, upsample_factor=20, normalization=None)[0][::-1]
    return matrices


def movies(data):
    shake = generator(data, "movies", "shake")
    movie = tifffile.imread(data / "movies" / "nuclei.tif")
    methods = {
        "ommatid, no options": linked,
        "pystackreg, translation, previous": with_pystackreg,
        "scikit-image phase correlation, previous": with_phase_correlation,
    }
    header = ["Median px; steps under 3 px, of 47", "Plain", "With the camera's pattern"]
    rows = [[*header, "Mean of ten other shakes: plain", "With the pattern", "CPU ms a frame"]]
    linked(movie[:3])  # Compiles.
    for label, method in methods.items():
        cells = []
        for seeds in ([0], OTHER_SHAKES):
            for camera in (False, True):
                errors = []
                for seed in seeds:
                    frames, places = shake.shaken(movie, seed, camera=camera)
                    matrices, seconds = timed(method, frames)
                    errors.append(shake.step_errors(matrices, places, frames.shape[1:]))
                cells.append(f"{np.median(errors, axis=1).mean():.2f}; {np.less(errors, 3).sum(axis=1).mean():g}")
        rows.append([label, *cells, f"{1000 * seconds / len(movie):.0f}"])
    return rows


def elastic(reference, moving):
    result = ommatid.register(reference, moving, "elastic")
    return result.displacement() + np.dstack(np.indices(reference.shape)[::-1]) if result else None


def after_affine(flow, reference, moving):
    """A flow on images of even contrast, once ommatid's affine fit has brought them together."""
    start = ommatid.register(reference, moving, "affine")
    if not start:
        return None
    places = np.dstack(np.indices(reference.shape)[::-1]).astype(float)
    x, y = start.transform(places.reshape(-1, 2)).T
    near = ndimage.map_coordinates(moving.astype(float), [y, x], mode="reflect").reshape(reference.shape)
    places += flow(locally_normalised(reference), locally_normalised(near))
    return start.transform(places.reshape(-1, 2)).reshape(places.shape)


def ilk(radius, reference, moving):
    return np.dstack(optical_flow_ilk(reference, moving, radius=radius)[::-1])


def dis(reference, moving):
    images = [(128 + 40 * image).clip(0, 255).astype(np.uint8) for image in (reference, moving)]
    return cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(*images, None)


def bends(data):
    shake = generator(data, "movies", "shake")
    sources = generator(data, "register", "make_pairs")
    pairs = [shake.bent(sources.load(name)[64:320, 96:352], seed) for seed, name in enumerate(sources.SOURCES * 2)]
    methods = {"ommatid `elastic`": elastic, "Affine, then OpenCV DIS": partial(after_affine, dis)}
    for radius in (5, 7, 10):
        methods[f"Affine, then scikit-image iLK, radius {radius}"] = partial(after_affine, partial(ilk, radius))
    rows = [["Twenty bent pairs", "Median px", "Under 1 px", "CPU ms"]]
    for label, method in methods.items():
        method(*pairs[0][:2])  # Compiles.
        errors, times = [], []
        for reference, moving, truth in pairs:
            with one_blas_thread():
                places, seconds = timed(method, reference, moving)
            errors.append(np.inf if places is None else np.linalg.norm(places - truth, axis=2)[MIDDLE].mean())
            times.append(seconds)
        rows.append([label, f"{np.median(errors):.2f}", np.less(errors, 1).sum(), f"{1000 * np.mean(times):.0f}"])
    return rows
