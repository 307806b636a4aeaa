"""The forecaster beside ridge vector autoregression, and how its cost grows."""

import tracemalloc

import numpy as np
from measuring import timed
from sklearn.linear_model import Ridge

import ommatid
from ommatid.experiments.voltage import swinging_graph
from ommatid.io.series import read_graph, read_series
from ommatid.sequences.forecaster import score_forecasts

PARTS = {"grid": {"calm": slice(995), "line trips": slice(1000, None)}, "traffic": {"all": slice(None)}}


def ridge_var(train, test):
    """Each horizon's lags and penalty are chosen on the last fifth of the training rows."""

    def lagged(series, lags):
        levels = np.pad((series - train.mean(axis=0)) / train.std(axis=0), [(lags, 0), (0, 0)], "edge")
        return np.hstack([levels[lags - lag :][: len(series)] for lag in range(lags)])

    def fitted(series, step, lags, penalty):
        model = Ridge(penalty).fit(lagged(series, lags)[:-step], series[step:])
        return lambda other: model.predict(lagged(other, lags))

    def error(step, *choice):
        split = int(0.8 * len(train))
        return np.mean((fitted(train[:split], step, *choice)(train)[split:-step] - train[split + step :]) ** 2)

    choices = [(lags, penalty) for lags in (1, 2, 3, 5, 8) for penalty in np.geomspace(0.01, 1000, 11)]
    each = [fitted(train, step, *min(choices, key=lambda own: error(step, *own)))(test) for step in range(1, 6)]
    return np.stack(each, axis=1)


def accuracy(data):
    ommatid.train_forecaster(*swinging_graph(np.random.default_rng(0), 3, 50))  # Compiles.
    rows = [["RMSE over persistence, 1 / 5 steps", "ommatid, mean of 3 seeds", "Training", "Ridge VAR"]]
    for name, parts in PARTS.items():
        train, edges = read_graph(data / name / "train.csv", data / name / "edges.csv")
        test = read_series(data / name / "test.csv", train.names, only=True).values
        runs = [timed(ommatid.train_forecaster, train.values, edges, seed=seed) for seed in range(3)]
        peer = ridge_var(train.values, test)
        seconds = np.mean([seconds for _, seconds in runs])
        for part, origins in parts.items():
            ours = np.mean([model.score(test, rows=origins)["ratio"] for model, _ in runs], axis=0)
            both = (ours, score_forecasts([peer], test, 5, origins)["ratio"])
            cells = [f"{ratios[0]:.3f} / {ratios[4]:.3f}" for ratios in both]
            rows.append([f"{name}, {part}".removesuffix(", all"), cells[0], f"{seconds:.1f} CPU-s", cells[1]])
    return rows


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
