"""Whether the upper left and lower right corners are joined (section 3.6.2)."""

from dataclasses import replace

import numpy as np

from ommatid.experiments.records import BEST, NOTHING, STATED
from ommatid.experiments.setting import Setting
from ommatid.experiments.spreading import Spreading, distances
from ommatid.network import Cell, Grid, Network
from ommatid.trainers import EKF, fit
from ommatid.trainers.pooled import Pooled

_NETWORK = Network(Cell(externals=2, nodes=8, first_connector=7, recurrent=0, readout="linear"), Grid(4))
_DENSITY = 0.62
# The text gives only the cell. These are our choices.
_STATED_NETWORK = Network(Cell(externals=2), Grid(4), 20)
_STATED_PATTERNS, _STATED_EPOCHS = 100, 100


def balanced_patterns(rng: np.random.Generator, count: int, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Return planes for the set pixels and the first corner, and each cell's distance from it. Half are joined.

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
    """Score an MLP with 64 hidden nodes, which is given the same patterns and the answer for each."""
    from sklearn.neural_network import MLPClassifier

    train, test = (
        (inputs[:, 0].reshape(len(inputs), -1) * 2.0 - 1, np.isfinite(steps[:, -1, -1]))
        for inputs, steps in (seen, unseen)
    )
    classifier = MLPClassifier(
        [64], learning_rate_init=0.01, early_stopping=True, n_iter_no_change=20, max_iter=1000, random_state=seed
    )
    return 100 * classifier.fit(*train).score(*test)


def _as_stated(setting: Setting, rng: np.random.Generator) -> np.ndarray:
    """Return weights that learn from one answer for each pattern. The cells' mean stands in for an output network."""
    inputs, steps = balanced_patterns(rng, _STATED_PATTERNS, 7)
    problem = Pooled(_STATED_NETWORK, inputs.astype(np.float32), np.where(np.isfinite(steps[:, -1, -1]), 1.0, -1.0))
    trainer = EKF(process_noise=0)
    start = _STATED_NETWORK.initial_weights(setting.seed, scale=20)
    result = fit(problem, trainer, start, steps=_STATED_EPOCHS)
    setting.uses(
        "its settings", network=_STATED_NETWORK, trainer=trainer, steps=_STATED_EPOCHS, patterns=_STATED_PATTERNS
    )
    setting.curve("its settings", result.losses)
    return result.weights


def connectedness(setting: Setting) -> None:
    rng = np.random.default_rng(setting.seed)
    seen = balanced_patterns(rng, 1000, 7)
    weights, losses = Spreading(_NETWORK, *seen, np.ones_like, range(2, 22), rng).train()
    setting.uses("our best", network=_NETWORK, trainer="BPTT; the best of four starts goes on", patterns=1000)
    setting.curve("our best", losses)
    stated = _as_stated(setting, np.random.default_rng([setting.seed, 1]))

    table = setting.table("Connectedness, % right (3.6.2, which has 80 to 90, and an MLP a little above chance)")
    for side in (7, 21):
        inputs, steps = balanced_patterns(rng, 600, side)
        joined = np.isfinite(steps[:, -1, -1])
        values = replace(_NETWORK, iterations=5 * side).run(weights, inputs)[:, 0]
        answers = {STATED: _STATED_NETWORK.run(stated, inputs).mean(axis=(1, 2, 3)) > 0} if side == 7 else {}
        answers |= {BEST: values[:, -1, -1] > 0.5, NOTHING: np.zeros(len(joined), bool)}
        scores = {column: 100 * np.mean(answer == joined) for column, answer in answers.items()}
        table.add(f"Network at {side}x{side}", f"accuracy_{side}", scores, paper=85 if side == 7 else None)
        examples = seen if side == 7 else balanced_patterns(rng, 1000, side)
        table.add(
            f"MLP at {side}x{side}",
            f"accuracy_{side}_mlp",
            {BEST: _perceptron(examples, (inputs, steps), setting.seed)},
        )
    shown = [0, 1, 2, -3, -2, -1]
    setting.draw_images({"pattern": inputs[shown, 0], "our best": values[shown]}, ["apart"] * 3 + ["joined"] * 3)
