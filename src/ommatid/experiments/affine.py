"""Learned translation, rotation and scaling: chapter 5, and sub-image processing (4.2)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ommatid import metrics
from ommatid.experiments.setting import Measure, Setting, timed
from ommatid.experiments.subjects import cross, face
from ommatid.network import Cell, Grid, Network, Tiles
from ommatid.warps import LearnedWarp, learn_warp, movements, padding_for_rotation, resample
from ommatid.warps.learned import PAPER_NETWORK


@dataclass(frozen=True)
class Family:
    """The parameters that undo the dissertation's distortions, and the one that it reports on."""

    kind: str
    trained: Sequence[float]
    primary: float

    @property
    def unseen(self) -> np.ndarray:
        """Evenly spread, and never on a value where movements are exactly between two whole pixels."""
        return min(self.trained) + np.ptp(self.trained) * np.sort(np.arange(1, 13) * 0.6180339887 % 1)

    def learn(self, side: int, **options: Any) -> tuple[LearnedWarp, float]:
        return timed(learn_warp, self.kind, self.trained, (side, side), **options)

    def j_acc(self, warp: LearnedWarp, parameters: Sequence[float] | None = None) -> float:
        """J_ACC over both axes, at the unseen parameters unless others are given."""
        shape = tuple(warp.task.shape)
        chosen = self.unseen if parameters is None else parameters
        exact = np.array([movements(self.kind, p, shape, warp.task.mapping) for p in chosen])
        return metrics.accuracy(np.array([warp.movements(p) for p in chosen]), exact)

    def distorted(self, picture: np.ndarray, parameter: float) -> np.ndarray:
        """The picture that ``parameter`` puts right."""
        return resample(picture, movements(self.kind, parameter, picture.shape, "forward"))

    def exact(self, picture: np.ndarray, parameter: float) -> np.ndarray:
        return resample(picture, movements(self.kind, parameter, picture.shape))


TRANSLATION = Family("translation", range(-10, 1), -10)
ROTATION = Family("rotation", range(-20, 1, 2), -16)
SCALING = Family("scaling", [1 / factor for factor in (0.52, 0.6, 0.68, 0.73, 0.84, 0.92, 1)], 1 / 0.73)


def subjects(setting: Setting) -> dict[str, np.ndarray]:
    """The binary 15x15 picture and the grey 35x35 one."""
    return {"binary": cross(), "grey": np.pad(face(setting.pictures), padding_for_rotation(25, 20))}


def mean_losses(warp: LearnedWarp) -> np.ndarray:
    """The two axes' learning curve, in square pixels."""
    return metrics.mean_curve([axis.losses for axis in warp.axes]) * ((warp.task.shape[0] - 1) / 2) ** 2


def _transform(setting: Setting, family: Family, paper: dict[str, float]) -> Iterator[Measure]:
    shown, curves, measures = family.unseen[::2], {}, []
    rows: dict[str, np.ndarray] = {}
    for label, picture in subjects(setting).items():
        warp, seconds = family.learn(len(picture), seed=setting.seed, steps=60)
        inputs = [family.distorted(picture, p) for p in shown]
        learned, exact = (np.array(list(map(apply, inputs, shown))) for apply in (warp.apply, family.exact))
        rows |= {f"{label} input": np.array(inputs), f"{label} network": learned, f"{label} exact": exact}
        curves[label], wanted = mean_losses(warp), np.broadcast_to(picture, learned.shape)
        figures = {
            "j_acc_unseen": family.j_acc(warp),
            "j_acc_trained": family.j_acc(warp, [family.primary]),
            "im_acc_against_exact": metrics.accuracy(255 * learned, 255 * exact),
            "im_cr_restored": metrics.correlation(learned, wanted),
            "im_cr_restored_exact": metrics.correlation(exact, wanted),
            "t_tr_s": seconds,
            "t_fc_ms": 1000 * metrics.seconds(lambda: warp.apply(picture, family.primary), 50),  # noqa: B023
            "t_fc_exact_ms": 1000 * metrics.seconds(lambda: family.exact(picture, family.primary), 50),  # noqa: B023
        }
        measures += [
            Measure(f"{name}_{label}", value, paper.get(name) if label == "binary" else None)
            for name, value in figures.items()
        ]
    yield Measure(
        "j_acc_unseen", min(m.value for m in measures if m.name.startswith("j_acc_unseen")), paper["j_acc_trained"]
    )
    yield from measures
    setting.draw_images(rows, [f"{p:.3g}" for p in shown])
    setting.draw_curves(curves, "mean squared error, pixels²")


def translation(setting: Setting) -> Iterator[Measure]:
    return _transform(
        setting, TRANSLATION, {"j_acc_trained": 100, "t_tr_s": 568, "t_fc_ms": 1.46, "t_fc_exact_ms": 3.83}
    )


def rotation(setting: Setting) -> Iterator[Measure]:
    yield from _transform(
        setting, ROTATION, {"j_acc_trained": 82.6, "t_tr_s": 576, "t_fc_ms": 1.62, "t_fc_exact_ms": 4.74}
    )
    for label, options in {
        "position_encoding": {"encoding": "position"},
        "forward_mapping": {"mapping": "forward"},
    }.items():
        yield Measure(f"j_acc_unseen_{label}", ROTATION.j_acc(ROTATION.learn(15, seed=setting.seed, **options)[0]))


def scaling(setting: Setting) -> Iterator[Measure]:
    return _transform(setting, SCALING, {"j_acc_trained": 83.2, "t_tr_s": 688, "t_fc_ms": 1.49, "t_fc_exact_ms": 4.74})


def large(setting: Setting) -> Iterator[Measure]:
    """Cells without neighbours cannot tell how many they are, so what 21x21 of them learn serves any size."""
    network = Network(Cell(externals=3), Grid(0), 3)
    warp, seconds = ROTATION.learn(21, network=network, seed=setting.seed, steps=150, precision=3e-4)
    for side in (125, 1024):
        errors = [
            np.hypot(*(warp.movements(p, (side, side)) - movements("rotation", p, (side, side)))).max()
            for p in ROTATION.unseen[::3]
        ]
        yield Measure(f"largest_error_px_{side}", max(errors))
    yield Measure("t_tr_s", seconds)
    if setting.drawings:
        tilted = [
            ROTATION.distorted(np.pad(face(setting.pictures, side), pad), -15) for side, pad in ((95, 15), (768, 128))
        ]
        setting.draw_images(
            {"input": tilted, "network": [warp.apply(picture, -15) for picture in tilted]}, ["125x125", "1024x1024"]
        )
        setting.draw_curves({"21x21": mean_losses(warp)}, "mean squared error, pixels²")


def subimage(setting: Setting) -> Iterator[Measure]:
    """The paper's figures are those of Table 4.2, which are for registration."""
    tilted, rows, curves = ROTATION.distorted(cross(), -15), {}, {}
    tiled = replace(PAPER_NETWORK, lattice=Tiles(shape=(15, 15), side=5))
    for label, network, paper in (("without", PAPER_NETWORK, (46, 400)), ("with", tiled, (64, 150))):
        warp, seconds = ROTATION.learn(15, network=network, seed=setting.seed)
        yield from (
            Measure(f"j_acc_unseen_{label}", ROTATION.j_acc(warp), paper[0]),
            Measure(f"t_tr_s_{label}", seconds, paper[1]),
        )
        rows[label] = [tilted, warp.apply(tilted, -15), ROTATION.exact(tilted, -15)]
        curves[label] = mean_losses(warp)
    setting.draw_images(rows, ["input", "network", "exact"])
    setting.draw_curves(curves, "mean squared error, pixels²")
