"""The papers' experiments. `reproduce` runs them by name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from ommatid.errors import InputError, check_at_least, check_choice
from ommatid.experiments.setting import Measure, Setting
from ommatid.experiments.subjects import find_pictures
from ommatid.io.folders import find_images
from ommatid.io.outputs import Outputs
from ommatid.network import Cell, Network
from ommatid.threads import Progress, one_blas_thread

__all__ = ["EXPERIMENTS", "Result", "reproduce"]

# Each name is a function, in this module, of a Setting that yields Measures.
EXPERIMENTS = {
    "threshold": "filters",
    "average": "filters",
    "edges": "filters",
    "templates": "filters",
    "translation": "affine",
    "rotation": "affine",
    "scaling": "affine",
    "large": "affine",
    "subimage": "affine",
    "cores": "comparisons",
    "trainers": "comparisons",
    "maze": "maze",
    "connectedness": "connectedness",
    "registration": "registration",
    "pads": "pads",
    "voltage": "voltage",
    "faces": "faces",
}


@dataclass(frozen=True)
class Result:
    """One measure of one experiment, over all its runs.

    Parameters
    ----------
    experiment, measure : str
        Their names.
    paper : float or None
        The paper's figure, if it has one.
    value : float
        The mean over the runs.
    deviation : float or None
        The standard deviation over the runs. One run has none.
    """

    experiment: str
    measure: str
    paper: float | None
    value: float
    deviation: float | None

    def cells(self) -> tuple[str, ...]:
        """Lay it out as a row of a table.

        Returns
        -------
        tuple of str
            The experiment, the measure, the paper's figure and ours.
        """
        ours = f"{self.value:.5g}" + ("" if self.deviation is None else f" ± {self.deviation:.2g}")
        return self.experiment, self.measure, "" if self.paper is None else f"{self.paper:g}", ours


def reproduce(
    names: Sequence[str] = (),
    *,
    runs: int = 1,
    folder: Path | None = None,
    images: Path | None = None,
    data: Path | None = None,
    progress: Progress | None = None,
    overwrite: bool = False,
) -> Iterator[Result]:
    """Rerun the papers' experiments.

    Parameters
    ----------
    names : sequence of str
        From `EXPERIMENTS`. By default all.
    runs : int
        How often to run each, with the seeds 0 to ``runs - 1``.
    folder : pathlib.Path, optional
        Where the first run draws its pictures.
    images : pathlib.Path, optional
        A folder of pictures, in place of the bundled ones.
    data : pathlib.Path, optional
        The data folder of "voltage" or "faces".
    progress : callable, optional
        Called with the runs done and the runs in all.
    overwrite : bool
        Let the pictures replace files in ``folder`` that ommatid did not write.

    Yields
    ------
    Result
        One for each measure, as its experiment ends.

    Raises
    ------
    InputError
        If a name is unknown, a folder does not hold what it should, or a picture would replace another file.
    """
    check_at_least("runs", runs, 1)
    for name in names:
        check_choice("the experiment", name, tuple(EXPERIMENTS))
    pictures, names = find_pictures(images), list(dict.fromkeys(names or EXPERIMENTS))
    if data and len({"voltage", "faces"} & set(names)) != 1:
        raise InputError(f"{data} can be the data of either voltage or faces; name one of the two")
    drawings = {}
    if folder:
        outputs = Outputs([data, *(find_images(images).paths if images else [])], overwrite=overwrite)
        stems = [name + ending for name in names for ending in ("", "-learning")]
        drawings = {stem: outputs.claim_result(folder / f"{stem}.png") for stem in stems}
    _compile()
    for index, name in enumerate(names):
        experiment = resolve_name(f"ommatid.experiments.{EXPERIMENTS[name]}:{name}")
        found: dict[str, list[Measure]] = {}
        for seed in range(runs):
            if progress:
                progress(index * runs + seed, len(names) * runs)
            with one_blas_thread():
                for measure in experiment(Setting(name, seed, pictures, data, drawings if seed == 0 else {})):
                    found.setdefault(measure.name, []).append(measure)
        for label, measures in found.items():
            values = [measure.value for measure in measures]
            deviation = float(np.std(values, ddof=1).round(12)) if len(values) > 1 else None
            yield Result(name, label, measures[0].paper, float(np.mean(values)), deviation)


def _compile() -> None:
    """Keep compilation out of the training times."""
    network, inputs = Network(Cell(externals=1)), np.zeros((1, 1, 1, 1))
    weights, tape = network.initial_weights(0), network.tape(inputs.shape)
    tape.backward(tape.forward(weights, inputs))
    network.jacobian(weights, inputs)
