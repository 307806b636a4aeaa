"""The candidates that a training on pairs may start from: untrained ones with different inputs, or one that goes on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ommatid.errors import InputError
from ommatid.intensity.mixing import brightening
from ommatid.intensity.standardisation import Standardisation
from ommatid.network import Network
from ommatid.operators.model import Operator, make_engine
from ommatid.operators.predict import predict_plane
from ommatid.operators.scoring import check_truth_scale
from ommatid.operators.targets import ObjectTarget
from ommatid.trainers import check_size
from ommatid.training.base import Options
from ommatid.training.pairs.dataset import Dataset
from ommatid.training.pairs.standardising import fit_standardisation
from ommatid.training.recipes import Design, Recipe
from ommatid.training.start import check_keeps_outputs, continued_model, pretrained_start, random_model, widened
from ommatid.training.strokes.first_picture import solved
from ommatid.training.strokes.mixtures import choose_mixing
from ommatid.training.strokes.painted import Painted, choose_patches
from ommatid.training.strokes.student import Student

# The test for a threshold cuts a channel's range into this many levels. A change of class is abrupt within a few.
_LEVELS = 256
_FEW_LEVELS = 4
# The first picture of masks comes from so many patches with labels, and as many from anywhere.
_PATCHES = 10


class _InputChoice(NamedTuple):
    channels: int
    relative: bool


def fresh_models(dataset: Dataset, recipe: Recipe, options: Options) -> list[Operator]:
    """Return a start for each way to standardise the inputs that is worth a short run, safest first."""
    models: list[Operator] = []
    for channels, relative in _input_choices(dataset, options.brightness):
        # The fixed rule does all that absolute brightness could, and it bears small changes of exposure too.
        if not relative and any(model.standardisation.rule == "fixed" for model in models):
            continue
        standardisation = fit_standardisation(dataset, channels, relative=relative, rule=options.brightness)
        models.append(_start(dataset, standardisation, recipe, options.seed))
    return models


def instant_model(dataset: Dataset, recipe: Recipe, options: Options) -> Operator:
    """Return a start that needs no trials."""
    if not recipe.is_pretrained:
        return fresh_models(dataset, recipe, options)[0]

    relative = not _is_absolute(dataset, options.brightness)
    standardisation = fit_standardisation(dataset, dataset.channels, relative=relative, rule=options.brightness)
    return _start(dataset, standardisation, recipe, options.seed)


def _start(dataset: Dataset, standardisation: Standardisation, recipe: Recipe, seed: int) -> Operator:
    """Return a pretrained network that is fitted to the labels, or where none serves a random one."""
    target = dataset.target
    if recipe.is_pretrained and isinstance(target, ObjectTarget):
        planes, (labels,) = dataset.standardised_sample(standardisation)
        network, weights = pretrained_start(brightening(planes, labels == 1)[None])
    elif recipe.is_pretrained and len(dataset.class_pixels) == target.class_count:
        network, weights = _with_fitted_readout(dataset, standardisation, seed)
    else:
        return random_model(recipe, standardisation, target.fitted(*dataset.standardised_sample(standardisation)), seed)
    return widened(Operator(network, weights, standardisation, target), recipe.nodes, seed)


def _with_fitted_readout(dataset: Dataset, standardisation: Standardisation, seed: int) -> tuple[Network, np.ndarray]:
    """Return the pretrained start, with the discriminant of the labels for its read-out."""
    images = []
    for index, statistics in enumerate(dataset.statistics(standardisation)):
        # The remembered pixels make sure of rare classes.
        known = np.concatenate([pixels[pixels[:, 0] == index, 1:] for pixels in dataset.class_pixels])
        places = np.sort(np.ravel_multi_index(tuple(known.T), dataset.train_mask[index].shape))
        labels = dataset.encoded[index].ravel()[places]
        is_new = np.zeros(len(places), bool)
        images.append(Painted(dataset.pairs[index].image, statistics, places, labels, is_new, np.arange(len(places))))
    patches = choose_patches(images, standardisation, _PATCHES, _PATCHES, np.random.default_rng(seed))
    class_count = dataset.target.class_count
    mixing = choose_mixing(patches, standardisation, class_count)
    return solved(Student(*pretrained_start(np.eye(1, len(mixing))), mixing), patches, class_count).unmixed()


def _input_choices(dataset: Dataset, brightness: str) -> list[_InputChoice]:
    absolute = _InputChoice(dataset.channels, relative=False)
    if _is_absolute(dataset, brightness):
        return [absolute]
    choices = [_InputChoice(dataset.channels, relative=True)]
    # Outlines are hard enough to learn, so objects keep their colours. A short trial would not show what that gains.
    if dataset.channels == 3 and dataset.is_rgb and not isinstance(dataset.target, ObjectTarget):
        # Grey leads, since a model that ignores colour survives a change of stain.
        choices.insert(0, _InputChoice(1, relative=True))
    return [*choices, absolute] if brightness == "auto" else choices


def _is_absolute(dataset: Dataset, brightness: str) -> bool:
    """Say whether the target follows the input's absolute values, as an image does, or classes cut at a threshold."""
    is_allowed = brightness in ("auto", "fixed")
    if not dataset.target.class_count and not is_allowed:
        raise InputError(
            f"brightness is {brightness}, but the targets are images, whose values follow the input's; leave it out"
        )
    return is_allowed and (not dataset.target.class_count or _is_threshold(dataset))


def _is_threshold(dataset: Dataset) -> bool:
    """Say whether the class changes abruptly at fixed values of one channel, or of grey, in all images alike.

    That settles the question of absolute brightness more surely than a trial, which learns a sharp edge slowly.
    """
    planes, (labels,) = dataset.plain_sample(dataset.channels)
    if len(labels) == 0:
        return False
    if dataset.channels == 3 and dataset.is_rgb:
        grey, _ = dataset.plain_sample(1)
        planes = np.vstack([grey, planes])
    return any(_follow_values(labels, values, dataset.target.class_count) for values in planes)


def _follow_values(labels: np.ndarray, values: np.ndarray, class_count: int) -> bool:
    """Say whether a pixel's value alone tells its class, even close to where the class changes."""
    levels = ((_LEVELS - 0.5) * (values - values.min()) / (np.ptp(values) or 1)).astype(int)
    counts = np.bincount(levels * class_count + labels, minlength=_LEVELS * class_count).reshape(_LEVELS, class_count)
    misfits = counts.sum() - counts.max(axis=1).sum()

    # A change across an empty stretch of values would also suit a model that is relative to each image.
    occupied = np.flatnonzero(counts.any(axis=1))
    usual_class = counts[occupied].argmax(axis=1)
    changes = occupied[1:][(np.diff(usual_class) != 0) & (np.diff(occupied) <= _FEW_LEVELS)]
    distances = np.abs(np.arange(_LEVELS)[:, None] + 0.5 - changes)
    pixels_near_a_change = counts[(distances < _FEW_LEVELS).any(axis=1)].sum()
    return bool(pixels_near_a_change >= 40 and misfits <= 0.1 * pixels_near_a_change)


def resumed_model(start: Operator, dataset: Dataset, recipe: Recipe) -> Operator:
    """Return a user's earlier model, ready to go on. Refuse one that does not suit the dataset or the recipe."""
    if replace(recipe.design, trainer="bptt") != Design():
        raise InputError("the model to go on from has its own cell; leave out the core and the sizes")
    check_size(recipe.trainer, len(start.weights), "start afresh")
    for pair in dataset.pairs:
        start.standardisation.measure(pair.frame)
    check_keeps_outputs(start, dataset.target)
    first = dataset.pairs[0]
    if first.truth.dtype != start.target.dtype and not start.target.class_count:
        check_truth_scale(predict_plane(make_engine(start), first.plane), first)
    return continued_model(start, dataset.target)
