"""What an experiment is given, what it yields, and how it draws."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, ParamSpec, TypeVar

import numpy as np

from ommatid import metrics
from ommatid.errors import InputError
from ommatid.io.figures import write_figure
from ommatid.io.paths import PathLike

P = ParamSpec("P")
T = TypeVar("T")


class Measure(NamedTuple):
    """One figure of one run, and the paper's if it has one."""

    name: str
    value: float
    paper: float | None = None


@dataclass(frozen=True)
class Setting:
    """One run. ``pictures`` are the user's, if any. ``drawings`` says by stem where to draw, if at all."""

    name: str
    seed: int
    pictures: Sequence[np.ndarray]
    data: Path | None
    drawings: Mapping[str, PathLike]

    def note(self, text: str) -> None:
        """Tell the user something, in the first run."""
        if self.seed == 0:
            logging.getLogger("ommatid").info(f"{self.name}: {text}")

    def data_with(self, *names: str) -> Path | None:
        """The data folder, which must hold these. Without one, the experiment generates its data."""
        if self.data is None:
            self.note(f"the data are generated. For yours, give --data a folder with {', '.join(names)}.")
        elif not all((self.data / name).exists() for name in names):
            raise InputError(f"{self.data} is no data folder for {self.name}; it needs {', '.join(names)}")
        return self.data

    def draw_images(
        self, rows: Mapping[str, Sequence[np.ndarray] | np.ndarray], titles: Sequence[str] = (), inches: float = 1.5
    ) -> None:
        """Write ``NAME.png``: labelled rows of images in 0..1."""
        if not self.drawings:
            return
        from matplotlib.figure import Figure

        columns = max(map(len, rows.values()))
        figure = Figure(figsize=(inches * columns + 0.4, inches * len(rows) + 0.3), layout="constrained")
        views = figure.subplots(len(rows), columns, squeeze=False, subplot_kw={"xticks": [], "yticks": []})
        for line, (label, images) in zip(views, rows.items(), strict=True):
            line[0].set_ylabel(label, fontsize=9)
            for view, image in zip(line, images, strict=False):
                view.imshow(image, cmap="gray", vmin=0, vmax=1, interpolation="nearest" if len(image) < 150 else "auto")
        for view, title in zip(views[0], titles, strict=False):
            view.set_title(title, fontsize=9)
        write_figure(self.drawings[self.name], figure)

    def draw_curves(self, curves: Mapping[str, np.ndarray], measure: str = "mean squared error") -> None:
        """Write ``NAME-learning.png``."""
        if not self.drawings:
            return
        from matplotlib.figure import Figure

        figure = Figure(figsize=(6, 3.6), layout="constrained")
        view = figure.subplots(subplot_kw={"xlabel": "epoch", "ylabel": measure, "title": self.name})
        for label, losses in curves.items():
            view.loglog(np.arange(1, len(losses) + 1), losses, label=label)
        view.legend(fontsize=8)
        write_figure(self.drawings[f"{self.name}-learning"], figure)


def timed(function: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> tuple[T, float]:
    """A call's result and its CPU-seconds."""
    results: list[T] = []
    seconds = metrics.seconds(lambda: results.append(function(*arguments, **options)))
    return results[0], seconds
