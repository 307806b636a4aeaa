"""A lesson, as the problem that a trainer sees."""

from collections.abc import Iterable, Sequence

import numpy as np

from ommatid.intensity.standardisation import LEAST_LIMIT
from ommatid.network import Network
from ommatid.operators.targets.classes import UNLABELLED, softmax
from ommatid.trainers.problem import Block
from ommatid.trainers.taped import TapedProblem
from ommatid.training import augment
from ommatid.training.strokes.painted import CROP
from ommatid.training.strokes.teacher import Lesson

# One crop lies anywhere, and the other on a stroke: this often a new one, and else one of a random class.
_BATCH = 2
_NEW_SHARE = 0.25
_TEACHER_WEIGHT = 4.0
# Nothing is wanted with certainty, or on an easy image the outputs would grow without end.
_SMOOTHING = 0.002
# The deviations of the log contrast, of the brightness, and of each colour's log strength and shift.
_CONTRAST = 0.3
_BRIGHTNESS = 0.25
_SATURATION = 0.2
_TINT = 0.06
_HOT_SHARE = 0.1


class LessonProblem(TapedProblem):
    """The cross-entropy to the strokes, and to the teacher elsewhere, on random crops.

    The model's ``rule`` for brightness says how much the crops may vary in it.
    """

    def __init__(self, network: Network, symmetries: Sequence[int], rule: str, rng: np.random.Generator) -> None:
        super().__init__(network, (_BATCH, network.cell.pixels, CROP, CROP))
        self._symmetries = symmetries
        self._rule = rule
        self._rng = rng

    def set_lesson(self, lesson: Lesson) -> None:
        """Draw the batches from this one."""
        self._lesson = lesson
        patches = lesson.patches
        self._anywhere = _pixels([patch.is_typical & patch.is_image[::4, ::4] for patch in patches]) * [1, 4, 4]
        self._new = _pixels([patch.is_new for patch in patches])
        labels = range(self._network.cell.outputs)
        self._by_class = [_pixels([patch.labels == label for patch in patches]) for label in labels]

    def next_batch(self) -> None:
        rng = self._rng
        on_new = len(self._new) > 0 and rng.random() < _NEW_SHARE
        on_strokes = self._new if on_new else self._by_class[rng.integers(len(self._by_class))]
        crops = [self._crop(pixels[rng.integers(len(pixels))]) for pixels in (self._anywhere, on_strokes)]
        self._planes, self._labels, self._is_image, self._chances = map(np.stack, zip(*crops, strict=True))

    def _crop(self, pixel: np.ndarray) -> list[np.ndarray]:
        """Return the planes, labels, true pixels and teacher's probabilities around a (patch, row, column)."""
        rng = self._rng
        patch = self._lesson.patches[pixel[0]]
        corner = pixel[1:] - rng.integers(CROP // 8, CROP - CROP // 8, 2)
        top, left = corner.clip(0, np.subtract(patch.labels.shape, CROP))
        tile = np.s_[:, top : top + CROP, left : left + CROP]

        planes = _jittered(patch.planes[tile], self._rule, rng)
        parts = planes, patch.labels[None][tile], patch.is_image[None][tile], self._lesson.chances[pixel[0]][tile]
        symmetry = self._symmetries[int(rng.integers(len(self._symmetries)))]
        return [augment.apply_symmetry(part, symmetry) for part in parts]

    def _loss_and_errors(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        outputs = self._tape.forward(weights, self._planes)
        is_painted = self._labels != UNLABELLED
        is_taught = self._is_image & ~is_painted
        painted_share = np.float32(1 / max(1, is_painted.sum()))
        taught_share = np.float32(_TEACHER_WEIGHT / max(1, is_taught.sum()))
        shares = is_painted * painted_share + is_taught * taught_share

        one_hot = self._labels == np.arange(outputs.shape[1], dtype=np.int8)[:, None, None]
        wanted = np.where(is_painted, one_hot, self._chances) * np.float32(1 - _SMOOTHING)
        wanted += np.float32(_SMOOTHING / outputs.shape[1])
        chances = softmax(outputs + is_painted * self._lesson.shift[:, None, None], axis=1)
        return -float((shares * wanted * np.log(chances)).sum()), shares * (chances - wanted)

    def blocks(self, stream: int | None = None) -> Iterable[Block]:
        raise NotImplementedError("lessons are learned by BPTT alone")


def _jittered(planes: np.ndarray, rule: str, rng: np.random.Generator) -> np.ndarray:
    """Vary the planes as another image might.

    The teacher has seen the original, so the student learns to ignore this.
    """
    contrast, brightness = (augment.LEVEL_JITTER,) * 2 if rule == "fixed" else (_CONTRAST, _BRIGHTNESS)
    gains = np.exp(contrast * rng.normal() + np.append(0, rng.normal(0, _SATURATION, len(planes) - 1)))
    offsets = np.append(brightness * rng.normal(), rng.normal(0, _TINT, len(planes) - 1))
    planes = planes * gains.astype(np.float32)[:, None, None] + offsets.astype(np.float32)[:, None, None]
    if rng.random() < _HOT_SHARE:
        planes[:1] = augment.with_hot_pixels(planes[:1], LEAST_LIMIT, rng)
    return planes


def _pixels(masks: Sequence[np.ndarray]) -> np.ndarray:
    """Return rows of (mask, row, column) where they are true."""
    places = [np.transpose(np.divmod(np.flatnonzero(mask), mask.shape[1])) for mask in masks]
    numbers = np.repeat(np.arange(len(masks)), [len(of_class) for of_class in places])
    return np.column_stack([numbers, np.concatenate(places)])
