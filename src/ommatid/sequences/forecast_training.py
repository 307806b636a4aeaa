"""Learning to forecast. Shared and per-node weights compete on the last rows; the winner then learns from all."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any, cast

import numpy as np

from ommatid.errors import InputError, check_at_least
from ommatid.network import Cell, Graph, Network
from ommatid.sequences.cycles import Cycles, Profiles, find_cycles
from ommatid.sequences.faults import wild_in_training
from ommatid.sequences.forecast_trials import Trial, best_of, held_out_ratios
from ommatid.sequences.forecast_windows import WindowProblem, Windows
from ommatid.sequences.forecaster import Baseline, Forecaster
from ommatid.sequences.intervals import Intervals, unrest, usual_unrest
from ommatid.sequences.linear_path import Past, fit_linear_path
from ommatid.sequences.long_lags import LongLags, fit_long_lags, lag_count
from ommatid.sequences.observations import Observations, as_edges, observe, unnamed
from ommatid.sequences.signals import Scaling, history_of, input_planes
from ommatid.threads import Progress, one_blas_thread, working
from ommatid.trained import TrainedNetwork
from ommatid.trainers import BPTT, EKF, UKF, Trainer, check_size, find_trainer, fit

MAX_HORIZON = 100
_NODES, _CONNECTORS, _MOST_SLOTS = 8, 2, 5
_TRAINED_SHARE = 0.8


def _networks(graph: Graph, horizon: int) -> list[Network]:
    """Return the networks to try.

    With shared weights a cell sees its neighbours' mean, and else it tells them apart.
    """
    degree = np.bincount(np.array(graph.edges, int).ravel(), minlength=1).max()
    graphs = [graph, replace(graph, neighbours=int(np.clip(degree, 1, _MOST_SLOTS)), shared=False)]
    cell = Cell(
        externals=1,
        core="elman",
        nodes=_NODES,
        connectors=_CONNECTORS,
        outputs=horizon,
        readout="linear",
        shortcut=True,
    )
    return [
        Network(replace(cell, externals=input_planes(lattice)), lattice, 1)
        for lattice in graphs[: 1 + (graph.cells > 1)]
    ]


def _schedule(trainer: str | Trainer) -> tuple[Trainer, int]:
    """Return the trainer, and its steps for one candidate."""
    method = BPTT(rate=0.015, decay=0.8) if trainer == "bptt" else find_trainer(trainer)
    return method, 6 if isinstance(method, UKF) else 30 if isinstance(method, EKF) else 400


def _checked(series: Any, horizon: int, names: Sequence[str]) -> Observations:
    """Return the series with names, and with gaps in place of wild readings."""
    names = list(map(str, names))
    # Names that a DataFrame has choose its columns. Any others rename them.
    has_them = set(names) <= set(map(str, getattr(series, "columns", ())))
    observed = observe(series, names if has_them else ())
    rows, nodes = observed.values.shape
    names = names or list(observed.names) or unnamed(nodes)
    if len(set(names)) != len(names) or len(names) != nodes:
        raise InputError(f"the series has {nodes} columns; give each a name of its own")
    if not 1 <= horizon <= MAX_HORIZON:
        raise InputError(f"horizon is {horizon}; it must be from 1 to {MAX_HORIZON}")
    if rows < (least := max(30, 6 * horizon)):
        raise InputError(f"the series has {rows} rows; a horizon of {horizon} needs at least {least}")
    if (empty := np.isnan(observed.values).all(axis=0)).any():
        raise InputError(f"{names[empty.argmax()]} has only gaps; remove it, or give its values")
    if (np.nanmin(observed.values, axis=0) == np.nanmax(observed.values, axis=0)).all():
        raise InputError("the series never changes, so there is nothing to learn; give other rows")

    wild = wild_in_training(observed.values)
    if wild.any():
        row, node = np.argwhere(wild)[0]
        example = f"{observed.values[row, node]:g} in {names[node]}"
        logging.getLogger("ommatid").info(f"Took wild readings for gaps: {wild.sum():,}, such as {example}.")
    return replace(observed, values=np.where(wild, np.nan, observed.values), names=names)


def _remembered(cycles: Cycles, profiles: Sequence[Profiles], observed: Observations) -> Cycles:
    """Return the cycles with their last profiles, if the series has times by which a later one can take them up."""
    timeline = observed.timeline
    if timeline is None or timeline.start is None:
        return cycles
    step = timeline.step.size
    span = [timeline.start, timeline.start + observed.ticks().max() * step, step]
    return replace(cycles, memories=[profile.memory for profile in profiles], span=span)


def _intervals(trial: Trial, errors: np.ndarray) -> Intervals:
    levels = trial.windows.levels
    errors = errors * trial.windows.scaling.changes[:, None]
    usual = usual_unrest(levels)
    return Intervals.of(errors, unrest(levels, usual)[trial.origins], usual)


def _scaled_readout(trained: TrainedNetwork, shares: np.ndarray) -> TrainedNetwork:
    layout = trained.network.layout
    matrices = layout.split(trained.weights)
    matrices["readout"] *= shares[:, None]
    return replace(trained, weights=layout.join(matrices).astype(np.float32))


def train_forecaster(
    series: Any,
    edges: Any = None,
    *,
    horizon: int = 5,
    names: Sequence[str] = (),
    trainer: str | Trainer = "bptt",
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Forecaster:
    """Learn to forecast each node of a graph from its own past, its cycles and its neighbours.

    Parameters
    ----------
    series : array_like of shape (rows, nodes), or DataFrame
        At even steps of time. Gaps are NaN or masked. A DataFrame gives the names and, from its index or
        a column of dates, the calendar.
    edges : array_like of shape (edges, 2) or (nodes, nodes), optional
        Pairs of column numbers or of names, or an adjacency matrix. They count both ways.
    horizon : int
        How many steps ahead to forecast.
    names : sequence of str, optional
        The nodes' names.
    trainer : str or ommatid.trainers.Trainer
        See `ommatid.trainers.TRAINERS`. Per-node weights compete only if the trainer can handle so many.
    seed : int
        The same data and seed give the same model.
    threads : int, optional
        All cores by default. They share the fits of the linear path, and do not change the model.
    progress : callable, optional
        Called after each step, with the steps done and the steps in all.

    Returns
    -------
    Forecaster
        With shared weights or each node's own, whichever did better on the last rows.

    Raises
    ------
    InputError
        If the series is too short for the horizon, never changes or has an empty column, or the edges have
        another shape or an unknown node.

    Examples
    --------
    >>> waves = np.sin(np.arange(300)[:, None] / 5 + [0, 1])
    >>> model = train_forecaster(waves, horizon=3)
    >>> model.apply(waves).shape, model.score(waves)["ratio"][2] < 0.1
    ((3, 2), True)
    """
    horizon = int(horizon)
    observed = _checked(series, horizon, names)
    check_at_least("seed", seed, 0)
    method, steps = _schedule(trainer)
    networks = _networks(Graph(len(observed.names), as_edges(edges, observed.names)), horizon)
    check_size(method, networks[0].layout.size, "use a shorter horizon")
    networks = [network for network in networks if network.layout.size <= method.max_weights]
    rng = np.random.default_rng(seed)
    done = count(1)

    def advance(weights: np.ndarray) -> None:
        if progress:
            progress(next(done), len(networks) * steps + steps // 2)

    def train(start: TrainedNetwork, windows: Windows, stop: int, budget: int) -> TrainedNetwork:
        problem = WindowProblem(start.network, windows, stop, rng)
        result = fit(problem, method, start.weights, steps=budget, rng=rng, on_step=advance)
        if result.stop == "interrupted":
            raise KeyboardInterrupt
        return TrainedNetwork(start.network, result.weights, np.append(start.losses, result.losses), result.stop)

    scaling = Scaling.of(observed.values, horizon)
    levels = scaling.levels(observed.values)
    split = int(_TRAINED_SHARE * len(levels))
    step = observed.timeline.step if observed.timeline else None
    ticks = observed.ticks()
    with one_blas_thread(), working(threads) as workers:
        cycles = Cycles(find_cycles(levels[:split], ticks[:split], step.calendar_cycles() if step else {}))
        profiles = cycles.profiles(levels, ticks)
        past = Past(history_of(levels), scaling, profiles)
        stops = (split, len(levels))
        first_linear, linear = workers.local(lambda stop: fit_linear_path(past, levels, stop, horizon), stops)
        lags = lag_count(split, levels.shape[1])
        first_lags, lag_weights = workers.local(
            lambda stop: fit_long_lags(past.history, levels, stop, horizon, lags), stops
        )

    trials = []
    for network in networks:
        windows = Windows(cast(Graph, network.lattice), scaling, past, levels, first_linear, bool(profiles))
        trained = train(TrainedNetwork(network, network.initial_weights(rng, scale=0.1)), windows, split, steps)
        trials.append(Trial.of(trained, windows, split))
    best, shares = best_of(trials)
    final = train(best.trained, replace(best.windows, linear=linear), len(levels), steps // 2)

    errors, lag_shares = best.blended_errors(shares, first_lags)
    baseline = Baseline(
        weights=linear * shares[:, 0].astype(np.float32),
        cycles=_remembered(cycles, profiles, observed),
        intervals=_intervals(best, errors),
        long_lags=LongLags(lag_weights, lag_shares),
        never_negative=np.nanmin(observed.values, axis=0) >= 0,
        held_out=held_out_ratios(trials, first_lags, cells=False),
    )
    held_out = held_out_ratios(trials, first_lags, cells=True)
    return Forecaster(_scaled_readout(final, shares[:, 1]), scaling, observed.names, held_out, step or (), baseline)
