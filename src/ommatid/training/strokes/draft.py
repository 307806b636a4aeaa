"""A model for some strokes at one moment, and the two ways to get one without training: afresh, or by a refit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ommatid.errors import InputError
from ommatid.images.tiles import spread_over, tile_around
from ommatid.intensity.standardisation import Standardisation
from ommatid.operators.engine import padded
from ommatid.operators.model import Operator
from ommatid.operators.targets import ClassTarget, Target
from ommatid.training.background import JUDGED_SIDE, with_judged_background
from ommatid.training.start import continued_model
from ommatid.training.strokes import first_picture
from ommatid.training.strokes.correction import corrected_readout
from ommatid.training.strokes.painted import PaintedPatch, Strokes, choose_patches, has_all_classes
from ommatid.training.strokes.painting import Painting
from ommatid.training.strokes.student import Student

_PAINTED_PATCHES = 40
_TYPICAL_PATCHES = 16
_IMAGES_FOR_THE_BACKGROUND = 2


@dataclass(frozen=True)
class Draft:
    """A network with all that makes it a model.

    Attributes
    ----------
    painting : Painting
        The strokes that it has been fitted to, at the size at which it sees the images.
    target, standardisation, student
        What it gives, how it takes the images, and its network.
    symmetries : sequence of int
        The flips and rotations that training may use.
    """

    painting: Painting
    target: Target
    standardisation: Standardisation
    student: Student
    symmetries: Sequence[int]

    @classmethod
    def of_model(cls, model: Operator) -> "Draft":
        """Return a user's earlier model as a draft that has seen none of the strokes."""
        continued = continued_model(model, model.target)
        student = Student(continued.network, continued.weights.astype(float), np.eye(model.standardisation.channels))
        unpainted = Painting([], {}, magnification=model.magnification)
        return cls(unpainted, model.target, model.standardisation, student, model.summary.symmetries or (0,))

    @classmethod
    def of_patches(
        cls, painting: Painting, standardisation: Standardisation, patches: Sequence[PaintedPatch]
    ) -> "Draft":
        """Return the pretrained cell with the discriminant of the strokes as its read-out."""
        student = first_picture.first_student(patches, standardisation, painting.target.class_count)
        symmetries = first_picture.harmless_symmetries(student, patches)
        return cls(painting, _with_background(painting, standardisation, student), standardisation, student, symmetries)

    def has_classes_of(self, painting: Painting) -> bool:
        """Say whether it gives just the classes that are painted."""
        _, kept_outputs = painting.target.inherit(self.target)
        return len(kept_outputs) == self.target.outputs == painting.target.outputs

    def refitted(self, painting: Painting, seed: int) -> "Draft":
        """Return it with a read-out that follows a later painting, and otherwise changes as little as it can."""
        painting = replace(painting, magnification=self.painting.magnification)
        patches = cut_patches(painting, self.standardisation, [seed], self.painting.strokes)
        class_count = painting.target.class_count
        if self.has_classes_of(painting):
            assert isinstance(self.target, ClassTarget)
            states = self.student.sample(patches, class_count)
            student = self.student.with_readout(corrected_readout(self.student.readout, states))
            target = painting.target.with_background(self.target.values[self.target.ground])
        else:
            student = first_picture.solved(self.student, patches, class_count)
            target = _with_background(painting, self.standardisation, student)
        return replace(self, painting=painting, target=target, student=student)


def cut_patches(
    painting: Painting, standardisation: Standardisation, seed: Sequence[int], known: dict[str, Strokes] | None = None
) -> list[PaintedPatch]:
    """Return random patches with strokes and without. Strokes that are not among the ``known`` are marked as new."""
    images = painting.images(standardisation, known)
    if not has_all_classes(images, painting.target.class_count):
        raise InputError(
            f"{painting.pairs[0].truth_name} has a class whose strokes are lost at the reduced size at which the "
            "model works; paint more of each class, or give --reduction 1"
        )
    return choose_patches(images, standardisation, _PAINTED_PATCHES, _TYPICAL_PATCHES, np.random.default_rng(seed))


def _with_background(painting: Painting, standardisation: Standardisation, student: Student) -> Target:
    """Return the painting's target with the background that a student's result shows around the strokes."""
    pictures = []
    images = [painted for painted in painting.images(standardisation) if len(painted.places)]
    for painted in spread_over(images, _IMAGES_FOR_THE_BACKGROUND):
        shape = painted.image.shape
        window = tile_around(shape, np.median(np.divmod(painted.places, shape[1]), axis=1).tolist(), JUDGED_SIDE)
        planes = standardisation.apply(painted.image[window], painted.statistics, window)
        classes = student.classes(padded(planes, student.network.program.alignment))
        pictures.append(classes[: planes.shape[1], : planes.shape[2]])
    return with_judged_background(painting.target, pictures)
