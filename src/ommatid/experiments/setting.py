"""What a run of an experiment is given, and how it records what it finds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ParamSpec, TypeVar

import numpy as np

from ommatid import metrics
from ommatid.experiments.drawing import images_figure
from ommatid.experiments.records import RecordTable, RunRecord
from ommatid.io.figures import write_figure
from ommatid.io.paths import PathLike

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Setting:
    """One run. ``pictures`` and ``data`` are the user's, if any. Its images are drawn to each of ``drawings``."""

    name: str
    seed: int
    pictures: Sequence[np.ndarray] = ()
    data: Path | None = None
    drawings: Sequence[PathLike] = ()
    record: RunRecord = field(default_factory=RunRecord)

    def table(self, title: str) -> RecordTable:
        """Return a table of the run's figures."""
        return RecordTable(title, self.record)

    def uses(self, label: str, **settings: object) -> None:
        """Record what was used for one training."""
        self.record.settings[label] = {name: repr(value) for name, value in settings.items()}

    def curve(self, label: str, errors: np.ndarray, unit: str = "mean squared error") -> None:
        """Record a learning curve. All of a run's have one unit."""
        self.record.curves[label] = np.asarray(errors, float).tolist()
        self.record.error_unit = unit

    def draw_images(
        self, rows: Mapping[str, Sequence[np.ndarray] | np.ndarray], titles: Sequence[str] = (), inches: float = 1.5
    ) -> None:
        """Draw labelled rows of images in 0..1."""
        if self.drawings:
            figure = images_figure(rows, titles, inches)
            for path in self.drawings:
                write_figure(path, figure)
            self.record.has_drawn = True


def timed(function: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> tuple[T, float]:
    """Return a call's result and its CPU-seconds."""
    results: list[T] = []
    seconds = metrics.seconds(lambda: results.append(function(*arguments, **options)))
    return results[0], seconds
