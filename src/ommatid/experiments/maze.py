"""The way out of a maze (section 3.6.1), and whether the cores diverge on it (9.4.3)."""

import math
from dataclasses import replace

import numpy as np

from ommatid.experiments.records import BEST, NOTHING, STATED
from ommatid.experiments.setting import Setting, timed
from ommatid.experiments.spreading import Spreading, distances
from ommatid.experiments.stated import EKF_EPOCHS, STATED_EKF
from ommatid.network import Cell, Grid, Network
from ommatid.network.lattice import OFFSETS
from ommatid.trained import TrainedNetwork, train_network
from ommatid.trainers import BPTT, EKF, GradientDescent, Trainer

# Without a bias, a ReLU cell is free of scale, so the small values far from the goal keep their order.
_NETWORK = Network(
    Cell(externals=2, nodes=18, first_connector=17, recurrent=0, activation="relu", bias=False, readout="linear"),
    Grid(4),
)
_DISCOUNT = 0.9
# A wall's target. At 0, its least error would outweigh the tiny values of a large maze.
_WALL = -0.05
# The dissertation's set-up: 5 tanh nodes give the distance, or 25 for a wall, with a scaling weight that starts at 40.
_STATED_NETWORK = Network(Cell(externals=2), Grid(4), 20)
_STATED_WALL, _STATED_SCALE = 25, 40
_STARTS = 5
# An error that rises to this many times its least so far has spiked.
_SPIKE = 10
# A single maze is learned once its root mean squared error is under half a step.
_LEARNED = 0.25


def random_mazes(rng: np.random.Generator, count: int, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Return planes for the walls, which are a quarter of the cells, and the goal; and each cell's distance."""
    goal = np.zeros((count, side, side), bool)
    goal[np.arange(count), *rng.integers(side, size=(2, count))] = True
    free = (rng.random(goal.shape) > 0.25) | goal
    return np.stack([~free, goal], axis=1), distances(free, goal)


def goodness(values: np.ndarray, steps: np.ndarray) -> float:
    """Return the percentage of cells with a way to the goal whose highest neighbour, wall or not, is nearer to it."""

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
        _NETWORK, inputs, steps, lambda distances: _DISCOUNT**distances, range(2, 16), rng, _WALL * inputs[:, 0]
    ).train()


def maze(setting: Setting) -> None:
    (weights, losses), seconds = timed(_train, setting.seed)
    setting.uses("our best", network=_NETWORK, trainer="BPTT; the best of four starts goes on", discount=_DISCOUNT)
    setting.curve("18 ReLU nodes, BPTT", losses)
    stated = _divergence(setting)

    table = setting.table(
        "Mazes that were not trained on (3.6.1, which gives no figure; doing nothing moves at random)"
    )
    rng = np.random.default_rng([setting.seed, 1])
    shown = []
    for side, count in ((5, 1000), (7, 500), (28, 40), (101, 6)):
        inputs, steps = random_mazes(rng, count, side)
        values = replace(_NETWORK, iterations=3 * side).run(weights, inputs)[:, 0]
        found = {STATED: -stated.run(inputs)[:, 0], BEST: values, NOTHING: rng.random(steps.shape)}
        scores = {column: goodness(values, steps) for column, values in found.items()}
        table.add(f"Goodness at {side}x{side}, %", f"goodness_{side}", scores)
        roomiest = np.isfinite(steps[:6]).sum(axis=(1, 2)).argmax()
        nearness = (_DISCOUNT ** steps[roomiest], values[roomiest])
        shown.append((~inputs[roomiest, 0], *(values.clip(0, 1) ** (7 / side) for values in nearness)))
    table.add("Weights", "weights", {STATED: len(stated.weights), BEST: len(weights)}, digits=0)
    table.add("T_TR, seconds", "t_tr_s", {BEST: seconds})
    _single_maze(setting)
    rows = dict(zip(("maze", "true nearness", "our best"), zip(*shown, strict=True), strict=True))
    setting.draw_images(rows, ["5x5", "7x7", "28x28", "101x101"])


def _as_stated(
    mazes: tuple[np.ndarray, np.ndarray],
    trainer: Trainer,
    epochs: int,
    seed: int,
    core: str = "gmlp",
    tolerance: float = 0,
) -> TrainedNetwork:
    inputs, steps = mazes
    network = replace(_STATED_NETWORK, cell=replace(_STATED_NETWORK.cell, core=core))
    targets = steps.clip(0, _STATED_WALL)[:, None]
    return train_network(
        network, inputs, targets, trainer=trainer, steps=epochs, scale=_STATED_SCALE, seed=seed, tolerance=tolerance
    )


def has_diverged(run: TrainedNetwork) -> bool:
    """Say whether it blew up, or ended worse than it began."""
    return run.stop == "diverged" or run.losses[-1] > run.losses[0]


def has_spiked(run: TrainedNetwork) -> bool:
    return run.stop == "diverged" or bool((run.losses > _SPIKE * np.minimum.accumulate(run.losses)).any())


def _divergence(setting: Setting) -> TrainedNetwork:
    """Count the runs that diverge, and return the first GMLP that was trained with the paper's settings."""
    mazes = random_mazes(np.random.default_rng([setting.seed, 2]), 30, 7)
    seeds = range(_STARTS * setting.seed, _STARTS * (setting.seed + 1))
    rivals = (
        ("GMLP", "gmlp", STATED, STATED_EKF),
        ("GMLP", "gmlp", "Our EKF", EKF()),
        ("Elman", "elman", STATED, STATED_EKF),
        ("ESRNmlf", "elman-feedback", STATED, STATED_EKF),
    )
    table = setting.table(
        f"Percent of {_STARTS} starts that go wrong in {EKF_EPOCHS} epochs on 30 mazes (7.3.1, 9.4.3)"
    )
    firsts = []
    for row, core, column, trainer in rivals:
        runs = [_as_stated(mazes, trainer, EKF_EPOCHS, seed, core) for seed in seeds]
        paper = 40 if core == "gmlp" else None
        diverged = 100 * np.mean(list(map(has_diverged, runs)))
        table.add(row, f"diverged_percent_{core}", {column: diverged}, paper=paper, digits=0, group="Diverge")
        spiked = 100 * np.mean(list(map(has_spiked, runs)))
        table.add(row, f"spiked_percent_{core}", {column: spiked}, digits=0, group="Spike tenfold")
        setting.uses(
            f"{row}, {column.lower()}", network=runs[0].network, trainer=trainer, steps=EKF_EPOCHS, scale=_STATED_SCALE
        )
        setting.curve(f"{row}, {column.lower()}", runs[0].losses)
        firsts.append(runs[0])
    return firsts[0]


def _single_maze(setting: Setting) -> None:
    """Learn one maze. The text gives no rate for gradient descent, so that gets the best of four."""
    rng = np.random.default_rng([setting.seed, 3])
    inputs, steps = random_mazes(rng, 10, 5)
    roomiest = [np.isfinite(steps).sum(axis=(1, 2)).argmax()]

    def epochs(budget: int, *trainers: Trainer) -> float:
        runs = [
            _as_stated((inputs[roomiest], steps[roomiest]), trainer, budget, setting.seed, tolerance=_LEARNED)
            for trainer in trainers
        ]
        return min((len(run.losses) for run in runs if run.stop == "converged"), default=math.nan)

    table = setting.table(
        "Epochs to learn one 5x5 maze to within half a step (8.3, which has 10 to 15, and 500 to 1,000)"
    )
    by_ekf = {STATED: epochs(EKF_EPOCHS, STATED_EKF), BEST: epochs(EKF_EPOCHS, EKF())}
    table.add(f"EKF, within {EKF_EPOCHS}", "epochs_ekf", by_ekf, paper=15, digits=0)
    descents = [GradientDescent(rate=rate) for rate in (1e-4, 3e-4, 1e-3, 3e-3)]
    by_bptt = {STATED: epochs(3000, *descents), BEST: epochs(3000, BPTT())}
    table.add("BPTT, within 3,000", "epochs_bptt", by_bptt, paper=1000, digits=0)
