"""Pixel operations and spatial filters: sections 4.3, 4.5, 4.6 and 9.4.1."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import ndimage

from ommatid import metrics
from ommatid.experiments.setting import Measure, Setting, timed
from ommatid.experiments.subjects import cross, seen_and_unseen
from ommatid.network import Cell, Grid, Network, from_template
from ommatid.trained import TrainedNetwork, train_network


class _Filter:
    """Pictures, in -1..1 beside any constant ``parameter``, and what ``exact`` makes of them."""

    def __init__(self, setting: Setting, exact: Callable[[np.ndarray], np.ndarray], *parameter: float) -> None:
        self.setting = setting
        self.pictures = seen_and_unseen(setting.pictures, setting.seed)
        self.inputs = [
            np.stack([2 * part - 1, *(np.full_like(part, p) for p in parameter)], axis=1) for part in self.pictures
        ]
        self.targets = [np.array([exact(picture) for picture in part], float)[:, None] for part in self.pictures]

    def train(self, network: Network, trainer: str, steps: int) -> tuple[TrainedNetwork, float]:
        return timed(
            train_network,
            network,
            self.inputs[0],
            self.targets[0],
            trainer=trainer,
            steps=steps,
            seed=self.setting.seed,
        )

    def scores(self, model: TrainedNetwork, measure: Callable[[np.ndarray, np.ndarray], float]) -> list[float]:
        """The mean over the training pictures, and over the unseen ones."""
        return [
            float(np.mean(list(map(measure, model.run(x), y)))) for x, y in zip(self.inputs, self.targets, strict=True)
        ]

    def draw(self, model: TrainedNetwork, others: dict[str, np.ndarray] | None = None) -> None:
        rows = {
            "unseen input": self.pictures[1],
            "target": self.targets[1][:, 0],
            "network": model.run(self.inputs[1])[:, 0],
        }
        self.setting.draw_images({label: images[:6] for label, images in rows.items()})
        self.setting.draw_curves({"no recurrence": model.losses} | (others or {}))


def threshold(setting: Setting) -> Iterator[Measure]:
    task = _Filter(setting, lambda picture: picture > 0.4, 0.4)
    model, seconds = task.train(
        Network(Cell(pixels=1, externals=1, recurrent=0, hard_limit=True), Grid(0), 1), "ukf", 40
    )
    seen, unseen = task.scores(model, metrics.accuracy)
    yield from (
        Measure("im_acc_unseen", unseen, 95.6),
        Measure("im_acc_training", seen),
        Measure("t_tr_s", seconds, 547),
    )
    recurrent, _ = task.train(Network(Cell(pixels=1, externals=1, hard_limit=True), Grid(4), 10), "ekf", 15)
    yield Measure("im_acc_unseen_full_recurrence", task.scores(recurrent, metrics.accuracy)[1], 27.5)
    task.draw(model, {"full recurrence": recurrent.losses})


def average(setting: Setting) -> Iterator[Measure]:
    task = _Filter(setting, lambda picture: ndimage.uniform_filter(picture, 3, mode="constant", cval=0.5), 1 / 9)
    model, seconds = task.train(Network(Cell(pixels=1, window=8, externals=1, recurrent=0), Grid(0), 1), "ukf", 10)
    seen, unseen = task.scores(model, metrics.correlation)
    yield from (
        Measure("im_cr_unseen", unseen, 0.966),
        Measure("im_cr_training", seen),
        Measure("t_tr_s", seconds, 2554),
    )
    task.draw(model)


def edges(setting: Setting) -> Iterator[Measure]:
    task = _Filter(
        setting, lambda picture: ndimage.generic_gradient_magnitude(picture - 0.5, ndimage.sobel, mode="constant") / 2
    )
    cell = Cell(pixels=1, window=8, recurrent=0, nodes=10, activation="relu", readout="linear")
    model, seconds = task.train(Network(cell, Grid(0), 1), "ekf", 30)
    yield from (Measure("im_cr_unseen", task.scores(model, metrics.correlation)[1]), Measure("t_tr_s", seconds))
    task.draw(model)


def templates(setting: Setting) -> Iterator[Measure]:
    """Two classical templates, against the same operations in SciPy."""
    blobs = ndimage.gaussian_filter(np.random.default_rng(setting.seed).normal(size=(45, 45)), 1.5) > -0.03
    shapes = [np.pad(np.kron(cross(), np.ones((3, 3))) > 0, 1), np.pad(blobs, 1)]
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
    for name, ((network, weights), exact) in cases.items():
        found = rows[name.replace("_", " ")] = network.run(weights, np.where(shapes, 1, -1)[:, None])[:, 0] > 0
        yield Measure(f"im_acc_{name}", metrics.accuracy(found, np.array([exact(shape) for shape in shapes])))
    setting.draw_images(rows)
