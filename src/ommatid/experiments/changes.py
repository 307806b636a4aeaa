"""What each of our changes to the dissertation's training adds, on the rotation of a binary image."""

from dataclasses import replace
from typing import Any

from ommatid.experiments.affine import BEST_EPOCHS
from ommatid.experiments.records import slug
from ommatid.experiments.setting import Setting
from ommatid.experiments.stated import STATED_EKF
from ommatid.experiments.tasks import rotation_task
from ommatid.trainers import EKF
from ommatid.warps.learned import radius_of


def changes(setting: Setting) -> None:
    task = rotation_task("binary")
    stated = task.stated_options()
    constant_noise = replace(STATED_EKF, relative_noise=0, least_noise=radius_of([task.side]) ** -2)
    recipes: dict[str, dict[str, Any]] = {
        "Another reading: one summed row for each image": stated | {"trainer": replace(STATED_EKF, jacobian="summed")},
        "Another choice: R constant at 1 pixel²": stated | {"trainer": constant_noise},
        "Its settings": stated,
    }
    steps: dict[str, dict[str, Any]] = {
        "Then the true Jacobian": {"trainer": EKF(process_noise=0)},
        "Then process noise": {"trainer": EKF()},
        "Then targets that are not rounded": {"rounded": False},
        "Then our scaling weight and stopping rule, which is our best": {
            "scale": None,
            "steps": BEST_EPOCHS,
            "precision": 0.005,
        },
    }
    options = stated
    for label, change in steps.items():
        options = recipes[label] = options | change

    table = setting.table("What each change adds on the rotation of a binary image (the paper has J_ACC 82.6)")
    for label, options in recipes.items():
        run = task.learn(setting, label.split(", which")[0], **options)
        scores = task.scores(task.cases[task.primary], run.moves[task.primary])
        columns = {
            "J_ACC at 16°": scores.j_acc,
            "Of x alone": scores.j_acc_x,
            "At unseen angles": task.unseen_accuracy(run.warp),
        }
        table.add(label, slug(label), columns | {"Seconds": run.seconds})
