"""Test scores on the four sets of pairs. Everything trains on one thread, on the training part alone."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from measuring import read_pairs, timed

import ommatid
from ommatid.operators.targets import Piece, guess_target

SETS = {"membranes": "Dice", "documents": "F", "denoise": "dB", "cells": "Dice"}
NOISE = 25
HEADER = [f"{name}, {measure}" for name, measure in SETS.items()]


def mean_score(target, apply, inputs, truths):
    """The main score, averaged over the images."""
    scores = []
    for image, truth in zip(inputs, truths, strict=True):
        main, *_ = target.score([Piece(apply(image), target.encode(truth, "a target"))]).values()
        scores.append(main)
    return np.mean(scores)


def _run(data, effort, name, seed):
    ommatid.train(np.eye(8), np.eye(8), progress=_stop)  # Compiles.
    model, seconds = timed(ommatid.train, *read_pairs(data, name, "train"), effort=effort, seed=seed, threads=1)
    score = mean_score(model.target, partial(model.apply, threads=1), *read_pairs(data, name, "test"))
    print(effort, name, seed, score, seconds, flush=True)
    return score, seconds


def _effort(data, effort, seeds):
    with ProcessPoolExecutor() as pool:
        runs = [[pool.submit(_run, data, effort, name, seed) for seed in seeds] for name in SETS]
    row = [f"ommatid `{effort}`"]
    for scores, seconds in (np.transpose([run.result() for run in own]) for own in runs):
        spread = f" ± {np.std(scores, ddof=1):.2f}" if len(seeds) > 1 else ""
        row.append(f"{scores.mean():.2f}{spread} ({seconds.mean():.0f} s)")
    return row


def _stop(done, total):
    raise KeyboardInterrupt


def quick_and_standard(data):
    return [
        ["Mean ± standard deviation of 3 seeds", *HEADER],
        *(_effort(data, effort, range(3)) for effort in ("instant", "quick", "standard")),
    ]


def thorough(data):
    return [["One seed", *HEADER], _effort(data, "thorough", [0])]


def _bm3d(inputs, targets):
    """It learns nothing, and is told the noise's strength."""
    from bm3d import bm3d

    def apply(image):
        return np.rint(255 * bm3d(image / 255, NOISE / 255)).clip(0, 255).astype(np.uint8)

    return guess_target(targets, ["a target"] * len(targets), "image"), apply


def peers(data):
    from learned_peers import train_forest, train_forest_on_crops, train_network

    of_classes = [name for name in SETS if name != "denoise"]
    methods = {
        "U-Net (DnCNN to denoise), 10 s": (partial(train_network, seconds=10, mishaps=False), SETS),
        "U-Net (DnCNN to denoise), 60 s": (partial(train_network, seconds=60, mishaps=False), SETS),
        "The same, with augmentations in its crops": (partial(train_network, seconds=60, mishaps=True), SETS),
        "Random forest": (train_forest, of_classes),
        "Random forest, on ommatid's crops": (train_forest_on_crops, of_classes),
        "BM3D": (_bm3d, ["denoise"]),
    }
    rows = [["One seed", *HEADER]]
    for label, (train, names) in methods.items():
        scores = {}
        for name in names:
            target, apply = train(*read_pairs(data, name, "train"))
            scores[name] = f"{mean_score(target, apply, *read_pairs(data, name, 'test')):.2f}"
        rows.append([label, *(scores.get(name, "") for name in SETS)])
        print(rows[-1], flush=True)
    return rows
