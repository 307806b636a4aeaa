"""Denoising from noisy images alone, beside filters whose strength is chosen with the clean images."""

import bm3d
import numpy as np
from measuring import read_pairs, timed
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio
from skimage.restoration import denoise_nl_means

import ommatid
from ommatid.io import read_image

SETS = ("confocal", "widefield", "photographs")
SEEDS = range(3)


def read_set(data, name):
    """The images to learn from, those to denoise, and their clean partners."""
    if name == "photographs":
        return read_pairs(data, "denoise", "train")[0], *read_pairs(data, "denoise", "test")
    noisy, clean = (
        [read_image(path).pixels for path in sorted((data / "noisy" / name / side).iterdir())]
        for side in ("input", "clean")
    )
    return noisy, noisy, clean


def psnr(results, clean):
    pairs = zip(clean, results, strict=True)
    return np.mean(
        [peak_signal_noise_ratio(true, np.clip(own, 0, 255).astype(float), data_range=255) for true, own in pairs]
    )


def best_of(peer, settings, noisy, clean):
    """The peer is told each image's true noise, and gets the best of its settings for the set."""
    deviations = [np.std(own - true.astype(float)) for own, true in zip(noisy, clean, strict=True)]
    runs = (
        [peer(own.astype(float), sigma, setting) for own, sigma in zip(noisy, deviations, strict=True)]
        for setting in settings
    )
    return max(psnr(results, [true.astype(float) for true in clean]) for results in runs)


PEERS = {
    "Gaussian blur": (lambda image, sigma, width: ndimage.gaussian_filter(image, width), (0.7, 1, 1.2, 1.5, 2, 2.5, 3)),
    "Non-local means": (
        lambda image, sigma, share: denoise_nl_means(image, 5, 8, share * sigma, sigma=sigma),
        (0.5, 0.7, 1, 1.4),
    ),
    "BM3D": (lambda image, sigma, share: bm3d.bm3d(image, share * sigma), (1, 1.5, 2.2, 3)),
}


def accuracy(data):
    columns = []
    shifts = []
    for name in SETS:
        learned, noisy, clean = read_set(data, name)
        floats = [true.astype(float) for true in clean]
        column = {"The noisy images": f"{psnr(noisy, floats):.2f}"}
        for effort in ("quick", "standard"):
            runs = [timed(ommatid.train_denoiser, learned, effort=effort, seed=seed) for seed in SEEDS]
            results = [model.apply(noisy) for model, _ in runs]
            score, seconds = np.mean([psnr(own, floats) for own in results]), np.mean([run[1] for run in runs])
            column[f"ommatid `{effort}`"] = f"{score:.2f} ({seconds:.0f} s)"
        shifts.append(
            max(abs(one.mean() / other.mean() - 1) for own in results for one, other in zip(own, noisy, strict=True))
        )
        column |= {label: f"{best_of(*peer, noisy, clean):.2f}" for label, peer in PEERS.items()}
        columns.append(column)
    rows = [["dB, mean of 3 seeds", *SETS], *([row, *(column[row] for column in columns)] for row in columns[0])]
    return [*rows, ["Largest change of an image's mean, at `standard`", *(f"{shift:.2%}" for shift in shifts)]]
