"""Following the strokes on one image or stack with a `Session`. This knows nothing of napari."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ommatid.operators.model import Operator
from ommatid.training.live import snapshots
from ommatid.training.session import Session


class LiveResult(NamedTuple):
    """A ``model`` and its ``result`` in the strokes' shape, or None while it waits; and whether it ``is_settled``."""

    model: Operator | None
    result: np.ndarray | None
    is_settled: bool


class LiveTraining:
    """One thread `offer`s strokes, and another takes the `pictures`."""

    def __init__(self, image: np.ndarray, *, is_rgb: bool) -> None:
        self._image = image
        self._plane_axes = "YXS" if is_rgb else "YX"
        # Whatever a stack's axes mean, its planes are learned one by one.
        planes = image.reshape(-1, *image.shape[-len(self._plane_axes) :])
        self._session = Session(planes, axes="I" + self._plane_axes)
        self._offered: np.ndarray | None = None
        self._taken: np.ndarray | None = None
        self.is_stopped = False

    @property
    def has_work(self) -> bool:
        """Whether there are strokes that it has yet to take."""
        return self._offered is not self._taken and not self.is_stopped

    def offer(self, strokes: np.ndarray) -> None:
        """Replace all earlier strokes by a copy of these."""
        if self._offered is None or not np.array_equal(strokes, self._offered):
            self._offered = np.array(strokes)

    def pictures(self) -> Iterator[LiveResult]:
        """Yield better and better pictures, until training has settled on the last strokes."""
        while self.has_work:
            strokes = self._taken = self._offered
            assert strokes is not None
            self._session.set_labels(0, strokes.reshape(-1, *strokes.shape[-2:]))
            if self._session.status.stop == "waiting":
                yield LiveResult(None, None, False)
                continue
            for model in snapshots(self._session, lambda: self.has_work or self.is_stopped):
                yield self._picture(model, strokes)

    def _picture(self, model: Operator, strokes: np.ndarray) -> LiveResult:
        """Apply the model. Until it has settled, a stack's planes without strokes are left out."""
        has_settled = self._session.status.stop is not None
        result = np.zeros_like(strokes)
        for index in np.ndindex(result.shape[:-2]):
            if self.has_work and has_settled:
                break
            if has_settled or strokes[index].any():
                result[index] = model.apply(self._image[index], axes=self._plane_axes)
        return LiveResult(model, result, has_settled and not self.has_work)
