"""The distorted images of chapters 5 to 8, and the scores of movements that are meant to put them right."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ommatid import metrics
from ommatid.experiments import subjects
from ommatid.experiments.setting import Setting, timed
from ommatid.experiments.stated import EKF_EPOCHS, STATED_EKF, stated_network, stated_scale
from ommatid.warps import LearnedWarp, learn_warp, movements, resample
from ommatid.warps.learned import radius_of

SQUARE_PIXELS = "mean squared error in x, pixels²"


class Case(NamedTuple):
    """A ``picture``, the ``parameter`` that puts its distorted copy right, and the paper's name for that case."""

    label: str
    picture: np.ndarray
    parameter: float


class WarpScores(NamedTuple):
    """J_ACC with a cell right when both axes are, the same for x alone, IM_ACC and IM_CR."""

    j_acc: float
    j_acc_x: float
    im_acc: float
    im_cr: float


@dataclass(frozen=True)
class WarpTask:
    """One transform of one kind of ``image``. The paper reports on the case number ``primary``."""

    kind: str
    image: str
    cases: Sequence[Case]
    primary: int

    @property
    def side(self) -> int:
        return len(self.cases[0].picture)

    @property
    def parameters(self) -> list[float]:
        return [case.parameter for case in self.cases]

    def unseen(self) -> list[Case]:
        """Evenly spread between the trained ones, and never where movements are exactly between two whole pixels."""
        shares = np.sort(np.arange(1, 13) * 0.6180339887 % 1)
        parameters = min(self.parameters) + np.ptp(self.parameters) * shares
        return [Case(f"{parameter:.3g}", self.cases[0].picture, parameter) for parameter in parameters]

    def exact(self, case: Case) -> np.ndarray:
        """Return the movements that put a case right."""
        return movements(self.kind, case.parameter, case.picture.shape)

    def distorted(self, case: Case) -> np.ndarray:
        """Distort the picture by nearest neighbours, so that a binary one stays binary."""
        return resample(case.picture, movements(self.kind, case.parameter, case.picture.shape, "forward"))

    def scores(self, case: Case, moves: np.ndarray) -> WarpScores:
        exact = self.exact(case)
        restored = resample(self.distorted(case), moves)
        return WarpScores(
            metrics.function_accuracy(moves, exact),
            metrics.accuracy(moves[0], exact[0]),
            metrics.accuracy(255 * restored, 255 * case.picture),
            metrics.correlation(restored, case.picture),
        )

    def unseen_accuracy(self, warp: LearnedWarp) -> float:
        """Return a warp's mean J_ACC at the `unseen` parameters."""
        exact = [movements(self.kind, case.parameter, case.picture.shape, warp.task.mapping) for case in self.unseen()]
        learned = [warp.movements(case.parameter) for case in self.unseen()]
        return float(np.mean(list(map(metrics.function_accuracy, learned, exact))))

    def stated_options(self) -> dict[str, Any]:
        """Return what `learn_warp` takes to train as the dissertation does. It runs to the end of its budget."""
        return {
            "network": stated_network(self.side),
            "trainer": STATED_EKF,
            "steps": EKF_EPOCHS,
            "scale": stated_scale(self.kind, self.side) / radius_of([self.side]),
            "rounded": True,
            "precision": 0,
        }

    def learn(self, setting: Setting, label: str, **options: Any) -> "Learned":
        """Train a warp, and record its settings and its learning curve."""
        warp, seconds = timed(learn_warp, self.kind, self.parameters, (self.side,) * 2, seed=setting.seed, **options)
        errors = warp.axes[0].losses * radius_of([self.side]) ** 2
        setting.uses(label, kind=self.kind, parameters=self.parameters, side=self.side, **options)
        setting.curve(label, errors, SQUARE_PIXELS)
        return Learned(warp, seconds, errors, [warp.movements(parameter) for parameter in self.parameters])


class Learned(NamedTuple):
    """A warp, its CPU-seconds, its error in x by epoch in square pixels, and its movements for each case."""

    warp: LearnedWarp
    seconds: float
    errors: np.ndarray
    moves: list[np.ndarray]


def translation_task(image: str, pictures: Sequence[np.ndarray]) -> WarpTask:
    """Return the task of translation. The subject starts at the left, so ten pixels leave it within the frame."""
    subject = subjects.cross(5) if image == "binary" else subjects.face(pictures)
    picture = np.pad(subject, [(5, 5), (0, 10)])
    return WarpTask("translation", image, [Case(f"{shift} px", picture, -shift) for shift in range(11)], 10)


def rotation_task(image: str, pictures: Sequence[np.ndarray] = ()) -> WarpTask:
    picture = np.pad(subjects.cross(11), 2) if image == "binary" else np.pad(subjects.face(pictures), 5)
    return WarpTask("rotation", image, [Case(f"{angle}°", picture, -angle) for angle in range(0, 21, 2)], 8)


def scaling_task(image: str, pictures: Sequence[np.ndarray]) -> WarpTask:
    if image == "grey":
        face = np.pad(subjects.face(pictures), 5)
        factors = (0.52, 0.6, 0.68, 0.76, 0.84, 0.92, 1)
        return WarpTask("scaling", image, [Case(f"{factor}", face, 1 / factor) for factor in factors], 4)
    shapes = {"cross": subjects.cross(11), "box": subjects.box(), "eye": subjects.eye()}
    cases = [
        Case(f"{name}, {factor}", np.pad(shape, 2), 1 / factor)
        for name, shape in shapes.items()
        for factor in (0.6, 0.73, 0.87, 1)
    ]
    return WarpTask("scaling", image, cases, 1)
