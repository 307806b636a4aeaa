"""Learned translation, rotation and scaling: chapter 5."""

from collections.abc import Callable, Sequence

import numpy as np

from ommatid import metrics
from ommatid.experiments.published import WARPS
from ommatid.experiments.records import BEST, NOTHING, STATED
from ommatid.experiments.reporting import add_by_parameter, add_convergence, add_scores
from ommatid.experiments.setting import Setting
from ommatid.experiments.subjects import face
from ommatid.experiments.tasks import Case, Learned, WarpTask, rotation_task, scaling_task, translation_task
from ommatid.network import Cell, Grid, Network
from ommatid.warps import movements, resample

# The summary's table and its figures, which for binary images are means of 50 runs.
_PAPER: dict[tuple[str, str], tuple[str, dict[str, float]]] = {
    ("translation", "binary"): (
        "5.3",
        {"j_acc": 100, "im_acc": 100, "im_cr": 1, "t_tr": 568, "t_fc": 1.47, "exact": 3.83},
    ),
    ("rotation", "binary"): (
        "5.5",
        {"j_acc": 82.6, "im_acc": 99, "im_cr": 0.94, "t_tr": 576, "t_fc": 1.62, "exact": 4.74},
    ),
    ("scaling", "binary"): (
        "5.7",
        {"j_acc": 83.2, "im_acc": 99.6, "im_cr": 0.98, "t_tr": 688, "t_fc": 1.49, "exact": 4.74},
    ),
    ("translation", "grey"): ("5.9", {"j_acc": 100, "im_acc": 100, "im_cr": 1, "t_tr": 835}),
    ("rotation", "grey"): ("5.11", {"j_acc": 96.8, "im_acc": 94.9, "im_cr": 0.998, "t_tr": 887}),
    ("scaling", "grey"): ("5.13", {"j_acc": 96.8, "im_acc": 68.3, "im_cr": 0.973, "t_tr": 1022}),
}
# T_C, T_S, E_MIN and T_EM of Table 5.17.
_CONVERGENCE = {
    "translation": (110.8, 156.6, 0.01, 139),
    "rotation": (98.6, 160, 0.2, 195),
    "scaling": (94.1, 181, 0.48, 176),
}
BEST_EPOCHS = 60


def _transform(setting: Setting, make_task: Callable[[str, Sequence[np.ndarray]], WarpTask]) -> None:
    pictures = {}
    unseen = []
    for image in ("binary", "grey"):
        task = make_task(image, setting.pictures)
        runs = {
            STATED: task.learn(setting, f"{image}, its settings", **task.stated_options()),
            BEST: task.learn(setting, f"{image}, our best", steps=BEST_EPOCHS),
        }
        _report(setting, task, runs)
        unseen.append(task.unseen_accuracy(runs[BEST].warp))

        shown = np.linspace(0, len(task.cases) - 1, 6).round().astype(int)
        inputs = [task.distorted(task.cases[number]) for number in shown]
        pictures[f"{image} input"] = inputs
        for column, run in runs.items():
            pictures[f"{image}, {column.lower()}"] = [
                resample(picture, run.moves[at]) for picture, at in zip(inputs, shown, strict=True)
            ]
    table = setting.table(f"{task.kind.capitalize()} between the trained parameters")
    table.add("The lower J_ACC of the two images, %", "j_acc_unseen", {BEST: min(unseen)})
    setting.draw_images(pictures)


def _report(setting: Setting, task: WarpTask, runs: dict[str, Learned]) -> None:
    number, paper = _PAPER[task.kind, task.image]
    case = task.cases[task.primary]
    title = f"{task.kind.capitalize()} of {task.image} images"
    numbers = f"Tables {number} and 5.17" if task.image == "binary" else f"Table {number}"
    table = setting.table(f"{title}, at {case.label} ({numbers})")
    found = {column: run.moves for column, run in runs.items()} | {NOTHING: [0 * moves for moves in runs[BEST].moves]}

    add_scores(table, task, found, paper, task.image)
    unseen = {column: task.unseen_accuracy(run.warp) for column, run in runs.items()}
    table.add("J_ACC at unseen parameters, %", f"j_acc_unseen_{task.image}", unseen)
    seconds = {column: run.seconds for column, run in runs.items()}
    table.add("T_TR, seconds", f"t_tr_s_{task.image}", seconds, paper=paper["t_tr"])

    def milliseconds(moves: Callable[[float], np.ndarray]) -> float:
        return 1000 * metrics.seconds(lambda: resample(case.picture, moves(case.parameter)), 50)

    forward = {column: milliseconds(run.warp.movements) for column, run in runs.items()}
    table.add("T_FC, ms", f"t_fc_ms_{task.image}", forward, paper=paper.get("t_fc"), digits=2)
    exact = milliseconds(lambda _: task.exact(case))
    table.add(
        "The exact transform, ms", f"t_fc_exact_ms_{task.image}", {BEST: exact}, paper=paper.get("exact"), digits=2
    )
    if task.image == "binary":
        add_convergence(table, runs[STATED].errors, _CONVERGENCE[task.kind], task.image)
    add_by_parameter(setting, title, task, found, WARPS[task.kind, task.image])


def translation(setting: Setting) -> None:
    _transform(setting, translation_task)


def rotation(setting: Setting) -> None:
    _transform(setting, rotation_task)
    task = rotation_task("binary")
    table = setting.table("Rotation between the trained parameters")
    for option, choice in (("encoding", "position"), ("mapping", "forward")):
        warp = task.learn(setting, f"binary, {choice} {option}", steps=BEST_EPOCHS, **{option: choice}).warp
        row = f"J_ACC with the {choice} {option}, %"
        table.add(row, f"j_acc_unseen_{choice}_{option}", {BEST: task.unseen_accuracy(warp)})


def scaling(setting: Setting) -> None:
    _transform(setting, scaling_task)


def large(setting: Setting) -> None:
    """Warp large images. Cells without neighbours cannot tell how many they are, so 21x21 of them serve any size."""
    task = WarpTask("rotation", "grey", [Case("", np.zeros((21, 21)), -angle) for angle in range(0, 21, 2)], 8)
    run = task.learn(setting, "21x21", network=Network(Cell(externals=3), Grid(0), 3), steps=150, precision=3e-4)
    table = setting.table("Rotation of larger images (5.4, which shows 125x125 and gives no figure)")
    for side in (125, 1024):
        shape = (side, side)
        angles = [case.parameter for case in task.unseen()[::3]]
        errors = [
            np.hypot(*(run.warp.movements(angle, shape) - movements("rotation", angle, shape))).max()
            for angle in angles
        ]
        table.add(f"Largest error at {side}x{side}, pixels", f"largest_error_px_{side}", {BEST: max(errors)}, digits=3)
    table.add("T_TR, seconds", "t_tr_s", {BEST: run.seconds})
    if setting.drawings:
        faces = [np.pad(face(setting.pictures, side), margin) for side, margin in ((95, 15), (768, 128))]
        tilted = [task.distorted(Case("", picture, -15)) for picture in faces]
        upright = [run.warp.apply(picture, -15) for picture in tilted]
        setting.draw_images({"input": tilted, "network": upright}, ["125x125", "1024x1024"])
