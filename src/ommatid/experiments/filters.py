"""Pixel operations and spatial filters: sections 4.3, 4.5, 4.6 and 9.4.1."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import ndimage

from ommatid import metrics
from ommatid.experiments.records import BEST, NOTHING, STATED
from ommatid.experiments.setting import Setting, timed
from ommatid.experiments.stated import STATED_EKF, STATED_UKF
from ommatid.experiments.subjects import cross, seen_and_unseen
from ommatid.network import Cell, Grid, Network, from_template
from ommatid.trained import TrainedNetwork, train_network

# Both filters converge in under 15 epochs, with a scaling weight that starts at 1.
_STATED = {"trainer": STATED_UKF, "steps": 15, "scale": 1}
_RECURRENT_EPOCHS = 500
Metric = Callable[[np.ndarray, np.ndarray], float]


class _Filter:
    """Training and unseen pictures, in -1..1 beside any constant ``parameter``, and their ``exact`` results."""

    def __init__(self, setting: Setting, exact: Callable[[np.ndarray], np.ndarray], *parameter: float) -> None:
        self.setting = setting
        self.pictures = seen_and_unseen(setting.pictures, setting.seed)
        self.inputs = [
            np.stack([2 * part - 1, *(np.full_like(part, p) for p in parameter)], axis=1) for part in self.pictures
        ]
        self.targets = [np.array([exact(picture) for picture in part], float)[:, None] for part in self.pictures]

    def train(self, label: str, network: Network, **options: Any) -> tuple[TrainedNetwork, float]:
        unseen = (self.inputs[1], self.targets[1])
        seed = self.setting.seed
        model, seconds = timed(
            train_network, network, self.inputs[0], self.targets[0], validation=unseen, seed=seed, **options
        )
        self.setting.uses(label, network=network, **options)
        self.setting.curve(f"{label}, training", model.losses)
        self.setting.curve(f"{label}, testing", model.validation_losses)
        return model, seconds

    def score(self, run: Callable[[np.ndarray], np.ndarray], metric: Metric, *, unseen: bool) -> float:
        """Return the mean over the pictures. A flat target has no correlation."""
        pairs = zip(run(self.inputs[unseen]), self.targets[unseen], strict=True)
        scores = [metric(found, true) for found, true in pairs if np.ptp(true) or metric is not metrics.correlation]
        return float(np.mean(scores)) if scores else math.nan

    def draw(self, models: dict[str, TrainedNetwork]) -> None:
        rows = {"Unseen input": self.pictures[1], "Target": self.targets[1][:, 0]}
        rows |= {label: model.run(self.inputs[1])[:, 0] for label, model in models.items()}
        self.setting.draw_images({label: images[:6] for label, images in rows.items()})


def threshold(setting: Setting) -> None:
    task = _Filter(setting, lambda picture: picture >= 0.4, 0.4)
    network = Network(Cell(pixels=1, externals=1, recurrent=0, hard_limit=True), Grid(0), 1)
    runs = {
        STATED: task.train("its settings", network, **_STATED),
        BEST: task.train("our best", network, trainer="ukf", steps=40),
    }
    commoner = np.rint(task.targets[0].mean())
    methods: dict[str, Any] = {column: model.run for column, (model, _) in runs.items()}
    methods[NOTHING] = lambda inputs: np.full_like(inputs[:, :1], commoner)

    table = setting.table("Threshold at 0.4 (Tables 4.7 and 4.8; doing nothing gives the commoner value)")
    for name, unseen, accuracy, correlation in (("training", False, 96.1, 0.89), ("unseen", True, 95.6, 0.875)):
        scores = {column: task.score(run, metrics.accuracy, unseen=unseen) for column, run in methods.items()}
        table.add(f"IM_ACC on the {name} pictures, %", f"im_acc_{name}", scores, paper=accuracy)
        scores = {column: task.score(run, metrics.correlation, unseen=unseen) for column, run in methods.items()}
        table.add(f"IM_CR on the {name} pictures", f"im_cr_{name}", scores, paper=correlation, digits=3)
    table.add("T_TR, seconds", "t_tr_s", {column: seconds for column, (_, seconds) in runs.items()}, paper=547)

    recurrent = Network(Cell(pixels=1, externals=1, hard_limit=True), Grid(4), 10)
    models = {
        STATED: task.train(
            "full recurrence, its settings", recurrent, trainer=STATED_EKF, steps=_RECURRENT_EPOCHS, scale=1
        )[0],
        BEST: task.train("full recurrence, our best", recurrent, trainer="ekf", steps=15)[0],
    }
    scores = {column: task.score(model.run, metrics.accuracy, unseen=True) for column, model in models.items()}
    table.add("IM_ACC with full recurrence, unseen, %", "im_acc_unseen_full_recurrence", scores, paper=27.5)
    task.draw({column: model for column, (model, _) in runs.items()})


def average(setting: Setting) -> None:
    task = _Filter(setting, lambda picture: ndimage.uniform_filter(picture, 3, mode="constant", cval=0.5), 1 / 9)
    network = Network(Cell(pixels=1, window=8, externals=1, recurrent=0), Grid(0), 1)
    runs = {
        STATED: task.train("its settings", network, **_STATED),
        BEST: task.train("our best", network, trainer="ukf", steps=10),
    }
    methods: dict[str, Any] = {column: model.run for column, (model, _) in runs.items()}
    methods[NOTHING] = lambda inputs: inputs[:, :1]

    table = setting.table("The 3x3 average (Tables 4.11 and 4.12)")
    for name, unseen, paper in (("training", False, 0.974), ("unseen", True, 0.966)):
        scores = {column: task.score(run, metrics.correlation, unseen=unseen) for column, run in methods.items()}
        table.add(f"IM_CR on the {name} pictures", f"im_cr_{name}", scores, paper=paper, digits=4)
    table.add("T_TR, seconds", "t_tr_s", {column: seconds for column, (_, seconds) in runs.items()}, paper=2554)
    task.draw({column: model for column, (model, _) in runs.items()})


def edges(setting: Setting) -> None:
    task = _Filter(
        setting, lambda picture: ndimage.generic_gradient_magnitude(picture - 0.5, ndimage.sobel, mode="constant") / 2
    )
    cell = Cell(pixels=1, window=8, recurrent=0, nodes=10, activation="relu", readout="linear")
    model, seconds = task.train("our best", Network(cell, Grid(0), 1), trainer="ekf", steps=30)
    table = setting.table("Sobel's edges (proposed in 9.4.1)")
    score = task.score(model.run, metrics.correlation, unseen=True)
    table.add("IM_CR on the unseen pictures", "im_cr_unseen", {BEST: score}, digits=4)
    table.add("T_TR, seconds", "t_tr_s", {BEST: seconds})
    task.draw({BEST: model})


def templates(setting: Setting) -> None:
    """Compare two classical templates with the same operations in SciPy."""
    blobs = ndimage.gaussian_filter(np.random.default_rng(setting.seed).normal(size=(45, 45)), 1.5) > -0.03
    shapes = [np.pad(np.kron(np.pad(cross(11), 2), np.ones((3, 3))) > 0, 1), np.pad(blobs, 1)]
    ring = np.ones((3, 3))
    cases = {
        "edge_detection": (
            from_template(0 * ring, np.diag([0, 9, 0]) - ring, -1, iterations=1),
            lambda s: s & ~ndimage.binary_erosion(s, ring),
        ),
        "hole_filling": (
            from_template([[0, 1, 0], [1, 2, 1], [0, 1, 0]], np.diag([0, 4, 0]), -1, iterations=300, initial_state=1),
            ndimage.binary_fill_holes,
        ),
    }
    rows = {"input": np.array(shapes)}
    table = setting.table("Classical templates, loaded into a cell (4.3.2)")
    for name, ((network, weights), exact) in cases.items():
        found = rows[name.replace("_", " ")] = network.run(weights, np.where(shapes, 1, -1)[:, None])[:, 0] > 0
        true = np.array([exact(shape) for shape in shapes])
        scores = {BEST: metrics.accuracy(found, true), NOTHING: metrics.accuracy(rows["input"], true)}
        table.add(f"IM_ACC of {name.replace('_', ' ')}, %", f"im_acc_{name}", scores)
    setting.draw_images(rows)
