"""The tables of `ommatid reproduce`, and its pictures. The runs are kept, so the two pages share theirs."""

import shutil
from pathlib import Path

from ommatid.experiments import EXPERIMENTS, reproduce
from ommatid.experiments.results import as_markdown

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "ommatid-results"
SHOWN = ("rotation", "changes-learning", "maze", "pads")
RUNS = 3
OF_THE_DISSERTATION = [name for name in EXPERIMENTS if name not in ("pads", "voltage", "faces")]


def results(names, data=None):
    folder = FOLDER / "with-data" if data else FOLDER
    found = list(reproduce(names, runs=RUNS, folder=folder, data=data, threads=None))
    # Only the pictures of generated or bundled images may be shown.
    for picture in FOLDER.glob("*.png"):
        if picture.stem in SHOWN:
            shutil.copy(picture, ROOT / "docs" / "pictures")
    return found


def changes(data):
    return as_markdown(results(["changes"]))


def dissertation(data):
    found = results(OF_THE_DISSERTATION)
    return as_markdown([own for own in found if "by parameter" not in own.table and own.experiment != "changes"])


def by_parameter(data):
    return as_markdown([own for own in results(OF_THE_DISSERTATION) if "by parameter" in own.table])


def pads(data):
    on_others = [own for own in results(["pads"], data / "detect" / "pads") if "speed_up" not in own.measure]
    return as_markdown(results(["pads"]) + on_others).replace("your pictures", "the benchmark's pictures")


def voltage(data):
    return as_markdown(results(["voltage"], data / "grid"))


def faces(data):
    return as_markdown(results(["faces"], data / "faces" / "poses"))
