"""The three cores (chapter 7) and the trainers (chapter 8), on rotation."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ommatid import metrics
from ommatid.experiments.affine import ROTATION, mean_losses, subjects
from ommatid.experiments.setting import Measure, Setting
from ommatid.network.cell import CORES
from ommatid.trainers import InputEKF
from ommatid.warps import LearnedWarp
from ommatid.warps.learned import PAPER_NETWORK

# Epochs at 15x15 and at 35x35. The slow trainers get fewer at the size where each costs five times as much.
_EPOCHS = {
    "bptt": (1000, 600),
    "ekf": (50, 50),
    "ekf-sequential": (50, 40),
    "ekf-groups": (80, 50),
    "ekf-inputs": (80, 50),
    "ukf": (30, 30),
    "pso": (150, 50),
    "sppso": (900, 300),
}
_PAPER = {
    "j_acc_gmlp_binary": 83.3, "j_acc_elman_binary": 57.0, "j_acc_elman-feedback_binary": 65.5,
    "t_tr_s_gmlp_binary": 576, "t_tr_s_elman_binary": 599, "t_tr_s_elman-feedback_binary": 608,
    "j_acc_ekf_binary": 82.6, "j_acc_ukf_binary": 51.4, "t_tr_s_ekf_binary": 576, "t_tr_s_ukf_binary": 727,
    "t_c_ekf": 97.7, "t_s_ekf": 160.1, "e_min_ekf": 0.20, "t_em_ekf": 195.2,
    "t_c_ukf": 23.8, "t_s_ukf": 25.3, "e_min_ukf": 0.59, "t_em_ukf": 35.6,
}  # fmt: skip


class _Comparison:
    """Gathers the measures, pictures and learning curves of rival warps."""

    def __init__(self, setting: Setting) -> None:
        self.setting, self.subjects = setting, subjects(setting)
        self.rows = {label: [ROTATION.distorted(picture, -15)] for label, picture in self.subjects.items()}
        self.curves: dict[str, np.ndarray] = {}

    def add(self, name: str, label: str, warp: LearnedWarp, seconds: float) -> Iterator[Measure]:
        losses = mean_losses(warp)
        figures = {"j_acc": ROTATION.j_acc(warp), "epochs": len(losses), "t_tr_s": seconds}
        named = {f"{measure}_{name}_{label}": value for measure, value in figures.items()}
        self.rows[label].append(warp.apply(self.rows[label][0], -15))
        if label == "binary":
            self.curves[name] = losses
            named |= dict(
                zip(
                    (f"{measure}_{name}" for measure in ("t_c", "t_s", "e_min", "t_em")),
                    metrics.convergence(losses),
                    strict=True,
                )
            )
        return (Measure(measure, value, _PAPER.get(measure)) for measure, value in named.items())

    def draw(self) -> None:
        self.setting.draw_images(self.rows, ["input", *self.curves])
        self.setting.draw_curves(self.curves, "mean squared error, pixels²")


def cores(setting: Setting) -> Iterator[Measure]:
    comparison = _Comparison(setting)
    for core in CORES:
        network = replace(PAPER_NETWORK, cell=replace(PAPER_NETWORK.cell, core=core))
        for label, picture in comparison.subjects.items():
            yield from comparison.add(core, label, *ROTATION.learn(len(picture), network=network, seed=setting.seed))
    comparison.draw()


def trainers(setting: Setting) -> Iterator[Measure]:
    comparison, epoch_seconds = _Comparison(setting), {}
    for name, budgets in _EPOCHS.items():
        for (label, picture), steps in zip(comparison.subjects.items(), budgets, strict=True):
            warp, seconds = ROTATION.learn(len(picture), trainer=name, steps=steps, seed=setting.seed)
            epoch_seconds[name] = seconds / sum(len(axis.losses) for axis in warp.axes)
            yield from comparison.add(name, label, warp, seconds)
    yield Measure("speed_up_ekf-inputs", epoch_seconds["ekf"] / epoch_seconds["ekf-inputs"], 12.9)
    unguarded, _ = ROTATION.learn(15, trainer=InputEKF(safeguard=False), seed=setting.seed)
    yield Measure(
        "diverged_percent_ekf-inputs_unguarded",
        100 * float(np.mean([axis.stop == "diverged" for axis in unguarded.axes])),
    )
    comparison.draw()
