"""Following the strokes on one image or stack with a `Session`. This knows nothing of napari."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ommatid.operators.model import Operator
from ommatid.training.session import Session

_SECONDS_A_PICTURE = 0.7


class Picture(NamedTuple):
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
        """A copy of them replaces all earlier ones."""
        if self._offered is None or not np.array_equal(strokes, self._offered):
            self._offered = np.array(strokes)

    def pictures(self) -> Iterator[Picture]:
        """Better and better ones, until training has settled on the last strokes."""
        while self.has_work:
            strokes = self._taken = self._offered
            assert strokes is not None
            self._session.set_labels(0, strokes.reshape(-1, *strokes.shape[-2:]))
            yield self._picture()
            shown_at = time.monotonic()
            while self._session.status.stop is None and not (self.has_work or self.is_stopped):
                if self._session.step().stop or time.monotonic() > shown_at + _SECONDS_A_PICTURE:
                    yield self._picture()
                    shown_at = time.monotonic()

    def _picture(self) -> Picture:
        """Until it has settled, a stack's planes without strokes are left out."""
        stop = self._session.status.stop
        if stop == "waiting" or self._taken is None:
            return Picture(None, None, False)
        model = self._session.snapshot()
        result = np.zeros_like(self._taken)
        for index in np.ndindex(result.shape[:-2]):
            if self.has_work and stop:
                break
            if stop or self._taken[index].any():
                result[index] = model.apply(self._image[index], axes=self._plane_axes)
        return Picture(model, result, stop is not None and not self.has_work)
