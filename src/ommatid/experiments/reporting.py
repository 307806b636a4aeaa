"""The rows that the tables of chapters 5 to 8 have in common."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ommatid import metrics
from ommatid.experiments.published import Published
from ommatid.experiments.records import BEST, STATED, RecordTable, slug
from ommatid.experiments.setting import Setting
from ommatid.experiments.tasks import WarpTask

# For each column, the movements for each of a task's cases.
Movements = Mapping[str, Sequence[np.ndarray]]
Paper = Mapping[str, float]


def add_scores(
    table: RecordTable, task: WarpTask, found: Movements, paper: Paper, ending: str, group: str = ""
) -> None:
    """Add the scores on the primary case. ``paper`` has its figures under the names of `WarpScores`."""
    case = task.cases[task.primary]
    scores = {column: task.scores(case, moves[task.primary])._asdict() for column, moves in found.items()}
    rows = (
        ("J_ACC, %", "j_acc", "j_acc_trained", 1),
        ("J_ACC of x alone, %", "j_acc_x", "j_acc_x", 1),
        ("IM_ACC, %", "im_acc", "im_acc", 1),
        ("IM_CR", "im_cr", "im_cr_restored", 3),
    )
    for row, key, name, digits in rows:
        values = {column: of_method[key] for column, of_method in scores.items()}
        table.add(row, f"{name}_{ending}", values, paper=paper.get(key.removesuffix("_x")), digits=digits, group=group)


def add_convergence(
    table: RecordTable, errors: np.ndarray, paper: Sequence[float], ending: str, group: str = ""
) -> None:
    """T_C, T_S, E_MIN and T_EM of a run with the paper's settings, which no tolerance has cut short."""
    measures = list(metrics.convergence(errors))
    # The last epoch says only how long it ran: it was never steady, or its error was still falling.
    for place in (0, 1, 3):
        if measures[place] == len(errors):
            measures[place] = math.nan
    rows = (
        ("T_C, epochs", "t_c", 0),
        ("T_S, epochs", "t_s", 0),
        ("E_MIN, pixels²", "e_min", 3),
        ("T_EM, epochs", "t_em", 0),
    )
    for (row, name, digits), value, figure in zip(rows, measures, paper, strict=True):
        table.add(row, f"{name}_{ending}", {STATED: value}, paper=figure, digits=digits, group=group)


def add_by_parameter(setting: Setting, title: str, task: WarpTask, found: Movements, published: Published) -> None:
    """Add a row for each case. Baselines are shown only for J_ACC, to keep the table narrow."""
    table = setting.table(f"{title}, by parameter (Table {published.number}; the paper's is one run)")
    for number, case in enumerate(task.cases):
        scores = {column: task.scores(case, moves[number])._asdict() for column, moves in found.items()}
        for key, digits in (("j_acc", 1), ("im_acc", 1), ("im_cr", 3)):
            shown = [column for column in scores if key == "j_acc" or column in (STATED, BEST)]
            name = f"{key}_{task.kind}_{task.image}_at_{slug(case.label)}"
            values = {column: scores[column][key] for column in shown}
            table.add(case.label, name, values, paper=getattr(published, key)[number], digits=digits, group=key.upper())
