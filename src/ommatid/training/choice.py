"""The one place that chooses a training, by what is to be predicted and by how the images are labelled."""

from collections.abc import Sequence

from ommatid.errors import InputError
from ommatid.operators.pairs import Pair
from ommatid.operators.targets import ObjectTarget, Target
from ommatid.training.base import Labelling, Options, Training
from ommatid.training.coverage import are_filled
from ommatid.training.denoising.training import DenoiserTraining
from ommatid.training.pairs.training import PairTraining
from ommatid.training.recipes import Design
from ommatid.training.strokes.training import StrokeTraining

# A combination that is not here is refused. With the kind "auto", the labels or the start say what is predicted.
_TRAININGS: dict[tuple[str, Labelling], type[Training]] = {
    ("auto", "full"): PairTraining,
    ("mask", "full"): PairTraining,
    ("foreground", "full"): PairTraining,
    ("classes", "full"): PairTraining,
    ("objects", "full"): PairTraining,
    ("image", "full"): PairTraining,
    ("auto", "strokes"): StrokeTraining,
    ("mask", "strokes"): StrokeTraining,
    ("classes", "strokes"): StrokeTraining,
    ("auto", "partial"): PairTraining,
    ("objects", "partial"): PairTraining,
    ("image", "none"): DenoiserTraining,
}
_REMEDIES = {
    "objects": "outline some objects and give --partial, or paint a new model and apply it with --split",
    "image": "give whole pairs",
}


def check_combination(options: Options) -> None:
    """Refuse labels from which the kind that is asked for, or that of the model to go on from, cannot be learned."""
    kind, labelling, start = options.kind, options.labelling, options.start
    if labelling == "partial" and (kind, labelling) not in _TRAININGS:
        raise InputError(f"partial is for outlined objects, but the kind is {kind}; leave out one of the two")
    if (kind, labelling) not in _TRAININGS:
        remedy = _REMEDIES.get(kind, "choose another kind")
        raise InputError(f"the kind is {kind}, which cannot be learned from {labelling}; {remedy}")
    if start and labelling == "strokes" and (_kind_of(start.target), labelling) not in _TRAININGS:
        raise InputError(
            f"the model to go on from gives {start.target.describe()}, which strokes cannot correct; "
            f"{_REMEDIES[_kind_of(start.target)]}"
        )


def _kind_of(target: Target) -> str:
    if isinstance(target, ObjectTarget):
        return "objects"
    return "classes" if target.class_count else "image"


def choose_training(pairs: Sequence[Pair], options: Options) -> type[Training]:
    """Return the class that trains on these pairs. Refuse a combination that cannot be learned."""
    check_combination(options)
    training = _TRAININGS[options.kind, options.labelling]
    # Strokes become whole pairs if they fill their images or are laid over an earlier model's results. And the
    # training on strokes needs the shipped cell, so it cannot serve another design.
    if training is StrokeTraining and (options.corrects or options.design != Design() or are_filled(pairs)):
        return PairTraining
    return training


def begin_training(pairs: Sequence[Pair], options: Options) -> Training:
    """Return the training for these pairs, which has checked them and has yet to take a step."""
    training = choose_training(pairs, options)(pairs, options)
    if options.kind == "mask" and training.target.class_count > 2:
        raise InputError(
            f"the kind is mask, but the strokes give {training.target.describe()}; paint two, or leave the kind out"
        )
    return training
