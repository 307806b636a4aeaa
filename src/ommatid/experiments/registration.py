"""Registration without the parameter: chapter 6, its sub-images (4.2), and the two stages that 9.4.2 proposes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np

from ommatid.experiments.published import REGISTRATIONS
from ommatid.experiments.records import BEST, NOTHING, STATED
from ommatid.experiments.reporting import add_by_parameter, add_convergence, add_scores
from ommatid.experiments.setting import Setting, timed
from ommatid.experiments.stated import EKF_EPOCHS, STATED_EKF, in_sub_images, stated_network, stated_scale
from ommatid.experiments.tasks import SQUARE_PIXELS, Case, WarpTask, rotation_task, translation_task
from ommatid.network import Network
from ommatid.registration import Registration, register_stack
from ommatid.trained import train_network
from ommatid.trainers import EKF, Trainer
from ommatid.warps import learn_registration, resample
from ommatid.warps.learned import PAPER_NETWORK, radius_of
from ommatid.warps.two_stages import pixel_inputs

MIDDLE, OUR_EKF = "Always the middle", "Our EKF"
_MIDDLE_CASE = 5
# T_C, T_S, E_MIN and T_EM of Table 6.12.
_CONVERGENCE = {"translation": (58, 7.7, 10, 83.4), "rotation": (15.8, 83, 0.41, 174.6)}
_SECONDS = {
    ("translation", "binary"): 560,
    ("rotation", "binary"): 569,
    ("translation", "grey"): 752,
    ("rotation", "grey"): 802,
}


class _Method(NamedTuple):
    """Gives the movements for a distorted image. It took so many CPU-seconds to train, with these errors in x."""

    moves: Callable[[np.ndarray], np.ndarray]
    seconds: float = 0.0
    errors: np.ndarray = np.zeros(0)


def _one_stage(
    setting: Setting, label: str, task: WarpTask, network: Network, trainer: Trainer, epochs: int
) -> _Method:
    """Chapter 6: cells see their place and their pixel, and give their movement."""
    radius = radius_of([task.side])
    inputs = pixel_inputs(np.array(list(map(task.distorted, task.cases))))
    targets = np.rint(list(map(task.exact, task.cases))) / radius
    scale = stated_scale(task.kind, task.side) / radius
    axes = [
        timed(
            train_network,
            network,
            inputs,
            targets[:, [axis]],
            trainer=trainer,
            steps=epochs,
            scale=scale,
            seed=setting.seed,
        )
        for axis in (0, 1)
    ]
    errors = axes[0][0].losses * radius**2
    setting.uses(label, network=network, trainer=trainer, steps=epochs, scale=scale, parameters=task.parameters)
    setting.curve(label, errors, SQUARE_PIXELS)

    def moves(image: np.ndarray) -> np.ndarray:
        return radius * np.array([model.run(pixel_inputs(image[None]))[0, 0] for model, _ in axes])

    return _Method(moves, sum(seconds for _, seconds in axes), errors)


def _two_stages(setting: Setting, task: WarpTask) -> _Method:
    images = list(map(task.distorted, task.cases))
    model, seconds = timed(learn_registration, task.kind, images, task.parameters, seed=setting.seed)
    setting.uses(
        f"{task.kind}, {task.image}, two stages", estimator=model.estimator.network, warp=model.warp.axes[0].network
    )
    return _Method(lambda image: model.warp.movements(model.estimate(image)), seconds)


def _by_votes(task: WarpTask) -> _Method:
    """Return the product's own registration, which needs the reference and no training."""
    # The margin brings the smaller picture up to the least size.
    reference = np.pad(task.cases[0].picture, 5)
    y, x = np.indices(task.cases[0].picture.shape) + 5
    motion = "rigid" if task.kind == "rotation" else "translation"

    def moves(image: np.ndarray) -> np.ndarray:
        # A cross fits in four ways, of which a stack takes the smallest. A failure leaves the picture where it is.
        outcome = register_stack([reference, np.pad(image, 5)], motion, reference="first", threads=1)[1]
        matrix = outcome.matrix if isinstance(outcome, Registration) else np.eye(3)
        return np.tensordot((matrix - np.eye(3))[:2], [x, y, np.ones_like(x)], 1)

    return _Method(moves)


def _found(task: WarpTask, method: _Method, cases: Sequence[Case]) -> list[np.ndarray]:
    return [method.moves(task.distorted(case)) for case in cases]


def response(found: Sequence[np.ndarray], exact: Sequence[np.ndarray]) -> float:
    """Return 1 if the movements follow the input, and 0 if they are always the same, as in a collapse to mid-range."""
    true = exact - np.mean(exact, axis=0)
    given = found - np.mean(found, axis=0)
    return float((true * given).sum() / (true * true).sum())


def _register(setting: Setting, task: WarpTask) -> dict[str, list[np.ndarray]]:
    """Return each method's movements for each case."""
    name = f"{task.kind}_{task.image}"
    label = f"{task.kind}, {task.image}"
    methods = {
        STATED: _one_stage(setting, f"{label}, its settings", task, stated_network(task.side), STATED_EKF, EKF_EPOCHS)
    }
    if task.image == "binary":
        methods[OUR_EKF] = _one_stage(setting, f"{label}, our EKF", task, PAPER_NETWORK, EKF(), EKF_EPOCHS)
    methods[BEST] = _two_stages(setting, task)
    seconds = {column: method.seconds for column, method in methods.items()}
    methods[MIDDLE] = _Method(lambda _: task.exact(task.cases[_MIDDLE_CASE]))
    found = {column: _found(task, method, task.cases) for column, method in methods.items()}

    published = REGISTRATIONS[task.kind, task.image]
    title = f"Registration of {task.image} images under {task.kind}"
    table = setting.table(f"{title}, at {task.cases[task.primary].label} (6.2; our best is two stages)")
    paper = {key: getattr(published, key)[task.primary] for key in ("j_acc", "im_acc", "im_cr")}
    add_scores(table, task, found, paper, name)

    exact = list(map(task.exact, task.cases))
    means = {
        column: fmean(scores.j_acc for scores in map(task.scores, task.cases, moves)) for column, moves in found.items()
    }
    table.add("J_ACC over all parameters, %", f"j_acc_mean_{name}", means, paper=round(fmean(published.j_acc), 1))
    responses = {column: response(moves, exact) for column, moves in found.items()}
    table.add("Response to the input", f"response_{name}", responses, paper=0, digits=2)

    unseen = task.unseen()[::2]
    errors = {}
    for column, method in (methods | {"ommatid.register": _by_votes(task)}).items():
        differences = np.subtract(_found(task, method, unseen), list(map(task.exact, unseen)))
        errors[column] = np.linalg.norm(differences, axis=1).mean()
    table.add("Error at unseen parameters, pixels", f"error_px_{name}", errors, digits=2)
    table.add("T_TR, seconds", f"t_tr_s_{name}", seconds, paper=_SECONDS[task.kind, task.image])
    if task.image == "binary":
        add_convergence(table, methods[STATED].errors, _CONVERGENCE[task.kind], name)
    add_by_parameter(setting, title, task, {column: found[column] for column in (STATED, BEST, MIDDLE)}, published)
    return found


def registration(setting: Setting) -> None:
    for image in ("binary", "grey"):
        for make_task in (translation_task, rotation_task):
            task = replace(make_task(image, setting.pictures), primary=_MIDDLE_CASE)
            found = _register(setting, task)
    inputs = list(map(task.distorted, task.cases[::2]))
    rows = {column: list(map(resample, inputs, moves[::2])) for column, moves in found.items()}
    setting.draw_images({"Input": inputs} | rows, [case.label for case in task.cases[::2]])


def subimage(setting: Setting) -> None:
    """Table 4.2 changes the images and the angle along with the sub-images, so a third row keeps the task."""
    task = rotation_task("binary")
    picture = task.cases[0].picture
    few = replace(task, cases=[Case("", picture, -angle) for angle in range(0, 21, 5)])
    tests = (
        ("One network, 5 images, at 12°", "few", few, PAPER_NETWORK, 12, (46, 96, 400)),
        ("Sub-images, 11 images, at 16°", "with", task, in_sub_images(15), 16, (64, 98.2, 150)),
        ("One network, 11 images, at 16°", "without", task, PAPER_NETWORK, 16, (None,) * 3),
    )
    table = setting.table("Sub-image processing, in the registration of a rotated cross (Table 4.2)")
    best = _two_stages(setting, task)
    rows = {}
    for row, name, trained_on, network, angle, (j_acc, im_acc, seconds) in tests:
        case = Case("", picture, -angle)
        tilted = task.distorted(case)
        method = _one_stage(setting, row, trained_on, network, STATED_EKF, 100)
        moves = {STATED: method.moves(tilted), BEST: best.moves(tilted), NOTHING: 0 * task.exact(case)}
        scores = {column: task.scores(case, estimated) for column, estimated in moves.items()}
        table.add(
            row,
            f"j_acc_{name}",
            {column: of_method.j_acc for column, of_method in scores.items()},
            paper=j_acc,
            group="J_ACC",
        )
        table.add(row, f"j_acc_x_{name}", {STATED: scores[STATED].j_acc_x}, group="Of x alone")
        table.add(
            row,
            f"im_acc_{name}",
            {column: of_method.im_acc for column, of_method in scores.items()},
            paper=im_acc,
            group="IM_ACC",
        )
        table.add(row, f"t_tr_s_{name}", {STATED: method.seconds}, paper=seconds, group="Seconds")
        rows[row.replace(", ", ",\n", 1)] = [tilted, resample(tilted, moves[STATED]), picture]
    setting.draw_images(rows, ["input", "network", "target"])
