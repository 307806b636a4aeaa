"""Whether the upper left and lower right corners are joined (section 3.6.2)."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ommatid.experiments.setting import Measure, Setting
from ommatid.experiments.spreading import Spreading, distances
from ommatid.network import Cell, Grid, Network

_NETWORK = Network(Cell(externals=2, nodes=8, first_connector=7, recurrent=0, readout="linear"), Grid(4))
_DENSITY = 0.62


def balanced_patterns(rng: np.random.Generator, count: int, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Planes for the set pixels and the first corner, and each cell's distance from it. Half are joined.

    All have both corners set and the same number of set pixels, so counting cannot tell them apart.
    """
    inner = np.arange(side**2 - 2) < round(_DENSITY * side**2) - 2
    kept: tuple[list[np.ndarray], list[np.ndarray]] = ([], [])
    while min(map(len, kept)) < count // 2:
        drawn = np.pad(rng.permuted(np.tile(inner, (count, 1)), axis=1), [(0, 0), (1, 1)], constant_values=True)
        for pattern, steps in zip(*(_with_distances(drawn.reshape(-1, side, side))), strict=True):
            kept[bool(np.isfinite(steps[-1, -1]))].append(pattern[0])
    return _with_distances(np.array(kept[0][: count // 2] + kept[1][: count // 2]))


def _with_distances(patterns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    corner = np.zeros_like(patterns)
    corner[:, 0, 0] = True
    return np.stack([patterns, corner], axis=1), distances(patterns, corner)


def _perceptron(seen: tuple[np.ndarray, np.ndarray], unseen: tuple[np.ndarray, np.ndarray], seed: int) -> float:
    """An MLP with 64 hidden nodes, given the same patterns and the answer for each."""
    from sklearn.neural_network import MLPClassifier

    train, test = (
        (inputs[:, 0].reshape(len(inputs), -1) * 2.0 - 1, np.isfinite(steps[:, -1, -1]))
        for inputs, steps in (seen, unseen)
    )
    classifier = MLPClassifier(
        [64], learning_rate_init=0.01, early_stopping=True, n_iter_no_change=20, max_iter=1000, random_state=seed
    )
    return 100 * classifier.fit(*train).score(*test)


def connectedness(setting: Setting) -> Iterator[Measure]:
    rng = np.random.default_rng(setting.seed)
    seen = balanced_patterns(rng, 1000, 7)
    weights, losses = Spreading(_NETWORK, *seen, np.ones_like, range(2, 22), rng).train()
    for side, paper in ((7, 85), (21, None)):
        inputs, steps = balanced_patterns(rng, 600, side)
        values = replace(_NETWORK, iterations=5 * side).run(weights, inputs)[:, 0]
        yield Measure(
            f"accuracy_{side}", 100 * float(np.mean((values[:, -1, -1] > 0.5) == np.isfinite(steps[:, -1, -1]))), paper
        )
        examples = seen if side == 7 else balanced_patterns(rng, 1000, side)
        yield Measure(f"accuracy_{side}_mlp", _perceptron(examples, (inputs, steps), setting.seed), paper and 50)
    shown = [0, 1, 2, -3, -2, -1]
    setting.draw_images({"pattern": inputs[shown, 0], "network": values[shown]}, ["apart"] * 3 + ["joined"] * 3)
    setting.draw_curves({"BPTT": losses})
