"""The table of `ommatid reproduce`, and its pictures."""

import shutil
import tempfile
from pathlib import Path

from ommatid.experiments import EXPERIMENTS, reproduce
from ommatid.network.cell import CORES
from ommatid.trainers import TRAINERS

PICTURES = Path(__file__).parents[1] / "docs" / "pictures"
SHOWN = ("rotation", "trainers-learning", "maze", "pads")


def table(names, runs, data=None):
    with tempfile.TemporaryDirectory() as folder:
        rows = [result.cells() for result in reproduce(names, runs=runs, folder=Path(folder), data=data)]
        for picture in Path(folder).iterdir():
            if picture.stem in SHOWN:
                shutil.copy(picture, PICTURES)
    return [("Experiment", "Measure", "Paper", "Ours" if runs == 1 else f"Ours, {runs} runs"), *rows]


def dissertation(data):
    return table(
        [name for name, module in EXPERIMENTS.items() if module in ("filters", "affine", "maze", "connectedness")], 3
    )


def cores_and_trainers(data):
    """One row for each core and trainer, with the paper's figures in brackets."""
    found = {measure: ours + f" ({paper})" * bool(paper) for _, measure, paper, ours in table(["cores", "trainers"], 1)}
    columns = {
        "J_ACC, binary": "j_acc_{}_binary",
        "J_ACC, grey": "j_acc_{}_grey",
        "Epochs, binary": "epochs_{}_binary",
        "CPU-s, binary": "t_tr_s_{}_binary",
        "CPU-s, grey": "t_tr_s_{}_grey",
        "T_C": "t_c_{}",
        "T_S": "t_s_{}",
        "E_MIN": "e_min_{}",
        "T_EM": "t_em_{}",
        "Speed-up": "speed_up_{}",
    }
    rows = [
        [f"`{name}`", *(found.get(own.format(name), "") for own in columns.values())] for name in (*CORES, *TRAINERS)
    ]
    return [["One run", *columns], *rows]


def registration(data):
    return table(["registration"], 3)


def pads(data):
    return table(["pads"], 3)


def voltage(data):
    return table(["voltage"], 3, data / "grid")


def faces(data):
    return table(["faces"], 3, data / "faces" / "poses")
