"""The three cores (chapter 7) and the trainers (chapter 8), on rotation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ommatid.experiments.affine import BEST_EPOCHS
from ommatid.experiments.published import BY_UKF
from ommatid.experiments.records import BEST, STATED, RecordTable
from ommatid.experiments.reporting import add_by_parameter, add_convergence, add_scores
from ommatid.experiments.setting import Setting
from ommatid.experiments.stated import EKF_EPOCHS, STATED_EKF, STATED_UKF, UKF_EPOCHS
from ommatid.experiments.tasks import Learned, WarpTask, rotation_task
from ommatid.trainers import PSO, SPPSO, GradientDescent, GroupEKF, InputEKF, Trainer
from ommatid.warps import resample
from ommatid.warps.learned import PAPER_NETWORK


class _Paper(NamedTuple):
    """A column of Tables 7.1 to 7.3, or 8.5 to 8.7."""

    heading: str
    j_acc: float
    im_acc: float
    im_cr: float
    seconds: float
    convergence: Sequence[float]


_CORES = {
    "gmlp": _Paper("GMLP", 83.3, 99.0, 0.94, 576, (100.4, 163.8, 0.19, 195.8)),
    "elman": _Paper("Elman", 57.0, 96.7, 0.81, 599, (95.6, 124.8, 0.82, 154.3)),
    "elman-feedback": _Paper("ESRNmlf", 65.5, 97.7, 0.86, 608, (99.4, 134.9, 0.66, 169.2)),
}
_FILTERS = {
    "ekf": _Paper("EKF", 82.6, 99.0, 0.94, 576, (97.7, 160.1, 0.20, 195.2)),
    "ukf": _Paper("UKF", 51.4, 96.0, 0.76, 727, (23.8, 25.3, 0.59, 35.6)),
}


class _Method(NamedTuple):
    """A trainer as the text has it and its epochs, and the epochs of ours of that name."""

    heading: str
    stated: Trainer
    stated_epochs: int
    epochs: int


_METHODS = {
    "bptt": _Method("BPTT (8.2)", GradientDescent(), 1000, 1000),
    "ekf": _Method("EKF (8.3)", STATED_EKF, EKF_EPOCHS, BEST_EPOCHS),
    "ekf-sequential": _Method("EKF, image by image", replace(STATED_EKF, sequential=True), EKF_EPOCHS, 50),
    "ekf-groups": _Method("EKF decoupled by nodes (8.4)", GroupEKF(**vars(STATED_EKF)), EKF_EPOCHS, 80),
    "ekf-inputs": _Method(
        "EKF decoupled by inputs (8.4.1)", InputEKF(**vars(STATED_EKF), safeguard=False), EKF_EPOCHS, 80
    ),
    "pso": _Method("PSO (8.5.1)", PSO(), 150, 150),
    "sppso": _Method("SPPSO (8.5.2)", SPPSO(narrowing=False), 900, 900),
    "ukf": _Method("UKF (8.6)", STATED_UKF, UKF_EPOCHS, 30),
}


def _both(
    setting: Setting, task: WarpTask, label: str, stated: dict[str, Any], best: dict[str, Any]
) -> dict[str, Learned]:
    return {
        STATED: task.learn(setting, f"{label}, its settings", **task.stated_options() | stated),
        BEST: task.learn(setting, f"{label}, our best", **best),
    }


def _add_column(table: RecordTable, task: WarpTask, name: str, runs: dict[str, Learned], paper: _Paper) -> None:
    figures = {"j_acc": paper.j_acc, "im_acc": paper.im_acc, "im_cr": paper.im_cr}
    add_scores(table, task, {column: run.moves for column, run in runs.items()}, figures, name, paper.heading)
    seconds = {column: run.seconds for column, run in runs.items()}
    table.add("T_TR, seconds", f"t_tr_s_{name}", seconds, paper=paper.seconds, group=paper.heading)
    add_convergence(table, runs[STATED].errors, paper.convergence, name, paper.heading)


def _draw(setting: Setting, task: WarpTask, rivals: dict[str, dict[str, Learned]]) -> None:
    tilted = task.distorted(task.cases[task.primary])
    rows = {
        column: [tilted, *(resample(tilted, runs[column].moves[task.primary]) for runs in rivals.values())]
        for column in (STATED, BEST)
    }
    setting.draw_images(rows, ["input", *rivals])


def cores(setting: Setting) -> None:
    task = rotation_task("binary")
    table = setting.table("The cores, on a binary image at 16° (Tables 7.1 to 7.3)")
    rivals = {}
    for core, paper in _CORES.items():
        network = {"network": replace(PAPER_NETWORK, cell=replace(PAPER_NETWORK.cell, core=core))}
        rivals[core] = _both(setting, task, paper.heading, network, network | {"steps": BEST_EPOCHS})
        _add_column(table, task, core, rivals[core], paper)
        unseen = {column: task.unseen_accuracy(run.warp) for column, run in rivals[core].items()}
        table.add("J_ACC at unseen angles, %", f"j_acc_{core}_binary", unseen, group=paper.heading)
    _draw(setting, task, rivals)


def _by_method(setting: Setting, task: WarpTask, name: str) -> dict[str, Learned]:
    method = _METHODS[name]
    stated = {"trainer": method.stated, "steps": method.stated_epochs}
    label = name if task.image == "binary" else f"{name}, grey"
    return _both(setting, task, label, stated, {"trainer": name, "steps": method.epochs})


def trainers(setting: Setting) -> None:
    task = rotation_task("binary")
    rivals = {name: _by_method(setting, task, name) for name in _METHODS}
    filters = setting.table("The two Kalman filters, on a binary image at 16° (Tables 8.5 to 8.7)")
    for name, paper in _FILTERS.items():
        _add_column(filters, task, name, rivals[name], paper)

    table = setting.table("All trainers, on a binary image at unseen angles")
    for name, runs in rivals.items():
        heading = _METHODS[name].heading
        unseen = {column: task.unseen_accuracy(run.warp) for column, run in runs.items()}
        table.add(heading, f"j_acc_{name}_binary", unseen, group="J_ACC")
        table.add(
            heading, f"t_tr_s_{name}_binary", {column: run.seconds for column, run in runs.items()}, group="Seconds"
        )
    _decoupling(setting, rivals["ekf"], rivals["ekf-inputs"])

    grey = rotation_task("grey", setting.pictures)
    for rotation, runs in ((task, rivals["ukf"]), (grey, _by_method(setting, grey, "ukf"))):
        found = {column: run.moves for column, run in runs.items()}
        add_by_parameter(
            setting, f"Rotation of {rotation.image} images by the UKF", rotation, found, BY_UKF[rotation.image]
        )
    _draw(setting, task, rivals)


def _decoupling(setting: Setting, whole: dict[str, Learned], decoupled: dict[str, Learned]) -> None:
    def epoch_seconds(run: Learned) -> float:
        return run.seconds / sum(len(axis.losses) for axis in run.warp.axes)

    table = setting.table("The EKF decoupled by inputs (8.4.1)")
    diverged = {
        column: 50.0 * sum(axis.stop == "diverged" for axis in run.warp.axes) for column, run in decoupled.items()
    }
    table.add("Networks that diverge, %", "diverged_percent_ekf-inputs", diverged, digits=0)
    speed_up = epoch_seconds(whole[BEST]) / epoch_seconds(decoupled[BEST])
    table.add("Speed of an epoch, over the EKF's", "speed_up_ekf-inputs", {BEST: speed_up}, paper=12.9)
