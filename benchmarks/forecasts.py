"""The forecaster beside ridge regressions and beside itself without cells, and how its cost grows."""

import tracemalloc
from dataclasses import replace
from itertools import product
from unittest import mock

import numpy as np
from measuring import timed
from sklearn.linear_model import Ridge

import ommatid
from ommatid.experiments.voltage import swinging_graph
from ommatid.io.tables.edges import read_graph
from ommatid.io.tables.series import read_series
from ommatid.network import Graph
from ommatid.sequences import forecast_trials
from ommatid.sequences.cycles import Cycles
from ommatid.sequences.forecast_scores import score_forecasts
from ommatid.sequences.linear_path import Past
from ommatid.sequences.signals import LAGS, Scaling, cell_inputs, clipped_changes, history_of

PARTS = {"grid": {"calm": slice(995), "line trips": slice(1000, None)}, "traffic": {"all": slice(None)}}
PENALTIES = np.geomspace(0.1, 1e4, 11)
TRAINING_HOURS, HOURS_AHEAD = 12_000, (1, 6, 12, 24)


def _fit_and_predict(inputs, targets, later, penalty):
    """Inputs are (groups, rows, inputs) and targets (groups, rows, outputs). Each group has its own weights."""
    sizes = inputs.std(axis=1, keepdims=True) + 1e-9
    groups = zip(inputs / sizes, targets, later / sizes, strict=True)
    return np.array([Ridge(penalty).fit(x, y).predict(new).reshape(len(new), -1) for x, y, new in groups])


def ridge(train, test, edges, periods):
    """A ridge regression with every help that the cells get: changes as targets, clipped changes as inputs, cycles.

    For each horizon, the last fifth of the training rows chooses the penalty and the inputs: those of all nodes,
    with up to five lags, or for each node those of its own cell and its linear path. ``test`` goes on from ``train``
    if there are cycles.
    """
    nodes = train.shape[1]
    scaling = Scaling.of(train, 5)
    levels = scaling.levels(np.vstack([train, test]))
    runs = [levels] if periods else [levels[: len(train)], levels[len(train) :]]
    pasts = [Past(history_of(run), scaling, Cycles(periods).profiles(run, np.arange(len(run)))) for run in runs]

    def of_all_nodes(past, lags, ahead):
        history = np.pad(past.history[LAGS:], [(lags, 0), (0, 0)], "edge")
        changes = clipped_changes(history[None], scaling)[0]
        return np.hstack([history[lags:], *(changes[lag:][: len(history) - lags] for lag in range(lags))])[None]

    def of_each_node(past, slots, ahead):
        seen = cell_inputs(past.history[None], Graph(nodes, edges, slots), scaling)[0].transpose(2, 0, 1)
        return np.concatenate([seen, past.inputs(np.arange(seen.shape[1]), ahead)], axis=2)

    forecasts = []
    choices = [*product([of_all_nodes], (1, 2, 3, 5)), *product([of_each_node], (1, 5))]
    for ahead in range(1, 6):
        changes = levels[ahead : len(train)] - levels[: len(train) - ahead]
        split = int(0.8 * len(train))
        tried = []
        for make, setting in choices:
            inputs = np.concatenate([make(past, setting, ahead) for past in pasts], axis=1).astype(float)
            targets = changes.reshape(len(changes), len(inputs), -1).swapaxes(0, 1)
            for penalty in PENALTIES:
                held_out = _fit_and_predict(
                    inputs[:, :split], targets[:, :split], inputs[:, split : len(changes)], penalty
                )
                tried.append((np.mean((held_out - targets[:, split:]) ** 2), penalty, inputs, targets))
        _, penalty, inputs, targets = min(tried, key=lambda trial: trial[0])
        predicted = _fit_and_predict(inputs[:, : len(changes)], targets, inputs[:, len(train) :], penalty)
        forecasts.append(test + scaling.unit * predicted.swapaxes(0, 1).reshape(test.shape))
    return np.stack(forecasts, axis=1)


def without_cells(*arguments, **options):
    """The same training, in which the cells may get no share of the forecast."""
    with mock.patch.dict(forecast_trials._SHARES, dict.fromkeys((True, False), forecast_trials._WITHOUT_CELLS)):
        return ommatid.train_forecaster(*arguments, **options)


def _span(shares):
    return f"{np.min(shares):.0%} to {np.max(shares):.0%}"


def accuracy(data):
    ommatid.train_forecaster(*swinging_graph(np.random.default_rng(0), 3, 50))  # Compiles.
    heading = "RMSE over persistence, 1 / 5 steps"
    rows = [[heading, "ommatid, mean of 3 seeds", "Without its cells", "Ridge", "In the 80% interval", "Training"]]
    for name, parts in PARTS.items():
        train, edges = read_graph(data / name / "train.csv", data / name / "edges.csv")
        test = read_series(data / name / "test.csv", train.names, only=True)
        runs = [timed(ommatid.train_forecaster, train, edges, seed=seed) for seed in range(3)]
        linear = without_cells(train, edges)
        peer = ridge(train.values, test.values, edges, linear.cycles)
        seconds = np.mean([seconds for _, seconds in runs])
        for part, origins in parts.items():
            scores = [model.score(test, rows=origins) for model, _ in runs]
            each = (
                np.mean([own["ratio"] for own in scores], axis=0),
                linear.score(test, rows=origins)["ratio"],
                score_forecasts([peer], test.values, 5, origins)["ratio"],
            )
            cells = [f"{ratios[0]:.3f} / {ratios[4]:.3f}" for ratios in each]
            coverage = _span([own["coverage"] for own in scores])
            rows.append([f"{name}, {part}".removesuffix(", all"), *cells, coverage, f"{seconds:.1f} CPU-s"])
    return rows


def ridge_on_lags(series, lags=168):
    """For each column, a ridge regression on a week of lags less the last value."""
    ahead = np.arange(1, HOURS_AHEAD[-1] + 1)
    forecasts = np.empty((len(series), len(ahead), series.shape[1]))
    rows = np.arange(lags, TRAINING_HOURS - len(ahead))
    early, late = np.split(rows, [int(0.8 * len(rows))])
    for node, values in enumerate(series.T):
        inputs = np.lib.stride_tricks.sliding_window_view(np.pad(values, (lags - 1, 0), "edge"), lags) - values[:, None]
        changes = values[(np.arange(len(values))[:, None] + ahead).clip(max=len(values) - 1)] - values[:, None]
        fits = {penalty: Ridge(penalty).fit(inputs[early], changes[early]) for penalty in 10 * PENALTIES}
        errors = {penalty: np.mean((fit.predict(inputs[late]) - changes[late]) ** 2) for penalty, fit in fits.items()}
        best = Ridge(min(errors, key=errors.get)).fit(inputs[rows], changes[rows])
        forecasts[..., node] = values[:, None] + best.predict(inputs)
    return forecasts


def seasons(data):
    series = read_series(data / "seasons" / "ETTh1.csv")
    timeline = replace(series.timeline, places=series.timeline.places[:TRAINING_HOURS])
    train = replace(series, values=series.values[:TRAINING_HOURS], timeline=timeline)
    horizon, later = HOURS_AHEAD[-1], slice(TRAINING_HOURS, None)
    yesterday = series.values[(np.arange(len(series.values))[:, None] + np.arange(1, horizon + 1) - 24).clip(0)]

    ours = [ommatid.train_forecaster(train, horizon=horizon, seed=seed).score(series, rows=later) for seed in range(3)]
    scores = {
        "ommatid, mean of 3 seeds": ours,
        "Without its cells": [without_cells(train, horizon=horizon).score(series, rows=later)],
        "Ridge on 168 lags": [score_forecasts([ridge_on_lags(series.values)], series.values, horizon, later)],
        "The same hour yesterday": [score_forecasts([yesterday], series.values, horizon, later)],
    }
    shown = np.subtract(HOURS_AHEAD, 1)
    rows = [["RMSE, so many hours ahead", *map(str, HOURS_AHEAD)]]
    for method, runs in scores.items():
        rows.append([method, *(f"{rmse:.3f}" for rmse in np.mean([own["rmse"] for own in runs], axis=0)[shown])])
    coverage = np.mean([own["coverage"] for own in ours], axis=0)[shown]
    return [*rows, ["In ommatid's 80% interval", *(f"{share:.0%}" for share in coverage)]]


def growth(data):
    ommatid.train_forecaster(*swinging_graph(np.random.default_rng(0), 3, 50))
    rows = [["Nodes", "Edges", "Rows", "Training, CPU-s", "Scoring, CPU-s", "Peak memory in training, MB"]]
    for nodes, length in ((200, 1000), (200, 10_000), (2000, 1000)):
        series, edges = swinging_graph(np.random.default_rng(0), nodes, length)
        tracemalloc.start()
        model, seconds = timed(ommatid.train_forecaster, series, edges)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        figures = (f"{seconds:.0f}", f"{timed(model.score, series)[1]:.2f}", f"{peak / 1e6:.0f}")
        rows.append([f"{nodes:,}", f"{len(model.graph.edges):,}", f"{length:,}", *figures])
    return rows
