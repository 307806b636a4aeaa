"""Forecasts of bus voltages (section 3.6.5): the dissertation's wiring, the default, and one large Elman net."""

import numpy as np

from ommatid.experiments.records import BEST, NOTHING, STATED
from ommatid.experiments.setting import Setting
from ommatid.io.tables.edges import read_graph
from ommatid.io.tables.series import read_series
from ommatid.network import Cell, Graph, Network
from ommatid.sequences import train_forecaster
from ommatid.sequences.forecast_scores import score_forecasts
from ommatid.sequences.signals import LAGS, Scaling, history_of, last_known
from ommatid.trained import TrainedNetwork, train_network
from ommatid.trainers import BPTT

_HORIZON, _WINDOW, _BURN_IN = 5, 24, 6


def swinging_graph(rng: np.random.Generator, nodes: int, rows: int) -> tuple[np.ndarray, list[list[int]]]:
    """Damped oscillators on a ring with chords, which pull on each other and follow set points that jump."""
    ring = np.arange(nodes)
    edges = np.vstack([np.column_stack([ring, np.roll(ring, 1)]), rng.integers(nodes, size=(nodes // 2, 2))])
    series, (level, speed, wanted) = np.empty((rows, nodes)), np.zeros((3, nodes))
    for row in series:
        wanted = np.where(rng.random(nodes) < 0.08, rng.uniform(-1, 1, nodes), wanted)
        pulls = np.bincount(edges.ravel(), (level[edges[:, ::-1]] - level[edges]).ravel(), nodes)
        speed = 0.75 * speed + 0.03 * (wanted - level) + 0.05 * pulls
        row[:] = level = level + speed
    return 1 + 0.02 * series + rng.normal(0, 1e-4, series.shape), edges.tolist()


def _fit(network: Network, inputs: np.ndarray, targets: np.ndarray, trainer: BPTT, seed: int) -> TrainedNetwork:
    """Train a network on overlapping windows of rows."""
    rows = np.arange(0, len(targets) - _WINDOW + 1, 3)[:, None] + np.arange(_WINDOW)
    wanted = targets[rows]
    wanted[:, :_BURN_IN] = np.nan
    return train_network(network, inputs[rows], wanted, trainer=trainer, steps=800, batch=16, scale=0.5, seed=seed)


def _ahead(levels: np.ndarray) -> np.ndarray:
    return np.stack([levels[step : len(levels) - _HORIZON + step] for step in range(1, _HORIZON + 1)], axis=1)


def _as_in_the_text(train: np.ndarray, test: np.ndarray, edges: list[list[int]], seed: int) -> np.ndarray:
    """Elman cells with their own weights: levels in and out, and each neighbour's last prediction."""
    scaling = Scaling.of(train, _HORIZON)
    degree = int(np.bincount(np.ravel(edges).astype(int), minlength=1).max())
    cell = Cell(externals=1, core="elman", nodes=3, first_connector=3, outputs=_HORIZON)
    network = Network(cell, Graph(train.shape[1], edges, degree, shared=False), 1)
    model = _fit(
        network,
        history_of(scaling.levels(train))[LAGS:, None] / 4,
        _ahead(scaling.levels(train)) / 4,
        BPTT(rate=0.02, decay=0.0),
        seed,
    )
    return scaling.mean + scaling.unit * 4 * model.run(history_of(scaling.levels(test))[None, LAGS:, None] / 4)[0]


def _one_elman(train: np.ndarray, test: np.ndarray, seed: int) -> np.ndarray:
    """Forecast with a single cell of 42 nodes, which sees all levels and last changes."""
    scaling, nodes = Scaling.of(train, _HORIZON), train.shape[1]

    def inputs(series: np.ndarray) -> np.ndarray:
        history = history_of(scaling.levels(series))[LAGS - 1 :]
        return np.hstack([history[1:], np.diff(history, axis=0) / scaling.changes[0]])[..., None]

    changes = _ahead(scaling.levels(train)) - history_of(scaling.levels(train))[LAGS:-_HORIZON, None]
    targets = (changes / scaling.changes[:, None]).reshape(len(changes), -1, 1)
    cell = Cell(externals=2 * nodes, core="elman", nodes=42, outputs=_HORIZON * nodes, readout="linear")
    model = _fit(Network(cell, Graph(1, [], 0), 1), inputs(train), targets, BPTT(rate=0.005, decay=0.8), seed)
    outputs = model.run(inputs(test)[None]).reshape(len(test), _HORIZON, nodes)
    return last_known(test)[:, None] + outputs * scaling.changes[:, None] * scaling.unit


def voltage(setting: Setting) -> None:
    if folder := setting.data:
        table, edges = read_graph(folder / "train.csv", folder / "edges.csv")
        train = table.values
        test = read_series(folder / "test.csv", table.names, only=True).values
    else:
        series, edges = swinging_graph(np.random.default_rng(setting.seed), 14, 6000)
        train, test = series[:4000], series[4000:]
    default = train_forecaster(train, edges, seed=setting.seed)
    forecasts = {
        STATED: _as_in_the_text(train, test, edges, setting.seed),
        BEST: default.forecasts(test),
        "One Elman net": _one_elman(train, test, setting.seed),
        NOTHING: last_known(test)[:, None].repeat(_HORIZON, axis=1),
    }
    halves = {"first": slice(len(test) // 2 - _HORIZON), "second": slice(len(test) // 2, None)}
    results = setting.table("RMSE over that of persistence (3.6.5, in which the cells beat one Elman net)")
    for half, rows in halves.items():
        ratios = {
            column: score_forecasts([forecast], test, _HORIZON, rows)["ratio"] for column, forecast in forecasts.items()
        }
        for steps in (1, _HORIZON):
            values = {column: of_method[steps - 1] for column, of_method in ratios.items()}
            results.add(f"{steps} ahead, {half} half", f"ratio_{steps}_{half}_half", values, digits=3)
    setting.uses("our best", network=default.trained.network.cell, horizon=_HORIZON)
    setting.curve("our best", default.trained.losses)
