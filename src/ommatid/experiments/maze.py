"""The way out of a maze (section 3.6.1), and whether the cores diverge on it (9.4.3)."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ommatid.experiments.setting import Measure, Setting, timed
from ommatid.experiments.spreading import Spreading, distances
from ommatid.network import Cell, Grid, Network
from ommatid.network.cell import CORES
from ommatid.network.lattice import OFFSETS
from ommatid.trained import train_network

# Without a bias, a ReLU cell is free of scale, so the small values far from the goal keep their order.
_NETWORK = Network(
    Cell(externals=2, nodes=18, first_connector=17, recurrent=0, activation="relu", bias=False, readout="linear"),
    Grid(4),
)
_DISCOUNT = 0.9
# A wall's target. At 0, its least error would outweigh the tiny values of a large maze.
_WALL = -0.05


def random_mazes(rng: np.random.Generator, count: int, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Planes for the walls, which are a quarter of the cells, and the goal; and each cell's distance."""
    goal = np.zeros((count, side, side), bool)
    goal[np.arange(count), *rng.integers(side, size=(2, count))] = True
    free = (rng.random(goal.shape) > 0.25) | goal
    return np.stack([~free, goal], axis=1), distances(free, goal)


def goodness(values: np.ndarray, steps: np.ndarray) -> float:
    """The percentage of cells with a way to the goal whose highest neighbour, wall or not, is nearer to it."""

    def neighbours(grids: np.ndarray, outside: float) -> np.ndarray:
        padded = np.pad(grids, [(0, 0), (1, 1), (1, 1)], constant_values=outside)
        return np.stack([np.roll(padded, (-down, -right), (1, 2))[:, 1:-1, 1:-1] for down, right in OFFSETS[4]])

    chosen = neighbours(np.nan_to_num(values, nan=-np.inf), -np.inf).argmax(axis=0)
    nearer = np.take_along_axis(neighbours(steps, np.inf), chosen[None], axis=0)[0] < steps
    return float(100 * nearer[np.isfinite(steps) & (steps > 0)].mean())


def _train(seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    inputs, steps = random_mazes(rng, 400, 7)
    return Spreading(
        _NETWORK, inputs, steps, lambda own: _DISCOUNT**own, range(2, 16), rng, _WALL * inputs[:, 0]
    ).train()


def maze(setting: Setting) -> Iterator[Measure]:
    (weights, losses), seconds = timed(_train, setting.seed)
    rng, shown = np.random.default_rng([setting.seed, 1]), []
    for side, count in ((5, 1000), (28, 40), (101, 6)):
        inputs, steps = random_mazes(rng, count, side)
        values = replace(_NETWORK, iterations=3 * side).run(weights, inputs)[:, 0]
        yield Measure(f"goodness_{side}", goodness(values, steps))
        best = np.isfinite(steps[:6]).sum(axis=(1, 2)).argmax()
        shown.append(
            (~inputs[best, 0], *(v.clip(0, 1) ** (7 / side) for v in (_DISCOUNT ** steps[best], values[best])))
        )
    yield from (Measure("weights", len(weights)), Measure("t_tr_s", seconds))
    setting.draw_images(
        dict(zip(("maze", "true nearness", "network"), zip(*shown, strict=True), strict=True)),
        ["5x5", "28x28", "101x101"],
    )
    yield from _divergence(setting, {"18 ReLU nodes, BPTT": losses})


def _divergence(setting: Setting, curves: dict[str, np.ndarray]) -> Iterator[Measure]:
    """The dissertation's own set-up: 5 tanh nodes give the distance, or 25 for a wall, with a scaling weight of 40."""
    inputs, steps = random_mazes(np.random.default_rng([setting.seed, 2]), 30, 7)
    targets = steps.clip(0, 25)[:, None]
    seeds = range(5 * setting.seed, 5 * setting.seed + 5)
    for core in CORES:
        network = Network(Cell(externals=2, core=core), Grid(4), 20)
        runs = [train_network(network, inputs, targets, steps=15, scale=40, seed=seed) for seed in seeds]
        failed = [run.stop == "diverged" or run.losses[-1] > run.losses[0] for run in runs]
        yield Measure(f"diverged_percent_{core}", 100 * float(np.mean(failed)), 40 if core == "gmlp" else None)
        if core == "gmlp":
            descent = train_network(network, inputs, targets, trainer="bptt", steps=1000, scale=40, seed=seeds[0])
            level = max(runs[0].losses.min(), descent.losses.min())
            for name, run, paper in (("ekf", runs[0], 15), ("bptt", descent, 1000)):
                yield Measure(f"epochs_to_same_error_{name}", int(np.argmax(run.losses <= level)) + 1, paper)
                curves[f"5 tanh nodes, {name.upper()}"] = run.losses
    setting.draw_curves(curves)
