"""Test scores on the four sets of pairs. Everything trains on one thread, on the training part alone."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from measuring import read_pairs, timed

import ommatid

SETS = {"membranes": "Dice", "documents": "F", "denoise": "dB", "cells": "Dice"}
HEADER = [f"{name}, {measure}" for name, measure in SETS.items()]


def mean_score(coding, apply, inputs, targets):
    tallies = [
        coding.tally(apply(image), target, slice(None), "a target")
        for image, target in zip(inputs, targets, strict=True)
    ]
    return np.mean([next(iter(coding.scores(tally).values())) for tally in tallies])


def _run(data, effort, name, seed):
    ommatid.train(np.eye(8), np.eye(8), progress=_stop)  # Compiles.
    model, seconds = timed(ommatid.train, *read_pairs(data, name, "train"), effort=effort, seed=seed, threads=1)
    score = mean_score(model.coding, partial(model.apply, threads=1), *read_pairs(data, name, "test"))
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
        ["Mean ± deviation of 3 seeds", *HEADER],
        *(_effort(data, effort, range(3)) for effort in ("quick", "standard")),
    ]


def thorough(data):
    return [["One seed", *HEADER], _effort(data, "thorough", [0])]


def peers(data):
    from learned_peers import train_forest, train_network

    rows = [["One seed", *HEADER]]
    for label, train, options in (
        ("U-Net (DnCNN to denoise), 10 s", train_network, {"seconds": 10}),
        ("U-Net (DnCNN to denoise), 60 s", train_network, {"seconds": 60}),
        ("Random forest", train_forest, {}),
    ):
        rows.append([label])
        for name in SETS:
            if train is train_forest and name == "denoise":
                rows[-1].append("")
                continue
            coding, apply = train(*read_pairs(data, name, "train"), **options)
            rows[-1].append(f"{mean_score(coding, apply, *read_pairs(data, name, 'test')):.2f}")
            print(rows[-1], flush=True)
    return rows
