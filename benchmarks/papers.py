"""The table of `ommatid reproduce`, and its pictures."""

import shutil
import tempfile
from pathlib import Path

from ommatid.experiments import EXPERIMENTS, reproduce

PICTURES = Path(__file__).parents[1] / "docs" / "pictures"
SHOWN = ("edges", "rotation", "trainers-learning", "maze", "connectedness", "registration", "pads")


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
    return table(["cores", "trainers"], 1)


def registration(data):
    return table(["registration"], 3)


def pads(data):
    return table(["pads"], 3)


def voltage(data):
    return table(["voltage"], 3, data / "grid")


def faces(data):
    return table(["faces"], 3, data / "faces" / "poses")
