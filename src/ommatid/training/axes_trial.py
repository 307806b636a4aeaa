"""The trial of whether a model should look at a volume along all three axes.

That helps where a structure looks the same from all sides, and is ruinous where it does not.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ommatid.images.tiles import Tile, spread_over, tiles
from ommatid.operators.engine import Views
from ommatid.operators.model import Operator, make_engine
from ommatid.operators.pairs import Pair
from ommatid.operators.targets import ObjectTarget, Piece
from ommatid.operators.three_axes import VolumePass, why_not_sections
from ommatid.threads import Map, thread_count, thread_map
from ommatid.training.augment import ALL_SYMMETRIES
from ommatid.training.base import Training
from ommatid.training.recipes import Design

# Each square that is tested costs a few hundred sections.
_SIDE = 128
_MOST_SQUARES = 3
_FOLDS = 3
_MOST_PLANES = 8
_LEAST_PIXELS = 200
# Three axes have to cut the squared error of the probabilities to this share, and may not lose any Dice.
_CLEARLY_BETTER = 0.95


def untried_views(training: Training) -> Views | None:
    """Those of a model that goes on, or else the safe choice. None if it has never learned from a volume."""
    start = training.options.start
    volumes = [pair.layer.volume for pair in training.pairs if pair.layer]
    if (start and start.views) or not volumes:
        return start.views if start else None
    return Views(1, float(np.median([own.spacing.aspect if own.spacing else 1.0 for own in volumes])))


def choose_views(model: Operator, training: Training) -> Views | None:
    """For the finished model of a training."""
    safe = untried_views(training)
    volumes = {pair.layer.volume for pair in training.pairs if pair.layer}
    if safe is None or not volumes or not model.target.class_count:
        return safe
    if isinstance(model.target, ObjectTarget):
        return safe._replace(reason="it finds objects in each plane, and then joins them")
    if safe.axes == 3:
        return safe
    objections = [why_not_sections(own, own.spacing.aspect if own.spacing else safe.aspect) for own in volumes]
    if all(objections):
        return safe._replace(reason=f"in training {min(objections)}")
    if len(model.summary.symmetries) < len(ALL_SYMMETRIES):
        return safe._replace(reason="it has not learned to ignore direction")
    if model.summary.stop == "interrupted":
        return safe._replace(reason="training was interrupted")

    with thread_map(thread_count(training.options.threads)) as parallel_map:
        tests = _tests(model, training)
        outcomes = [own for test in tests for own in _outcomes(*test, safe.aspect, parallel_map)]
    if sum(labels.size for labels, _ in outcomes) < _LEAST_PIXELS:
        return safe._replace(reason="too few labelled pixels could be held out to try all three axes")
    labels, probabilities = (np.concatenate(parts, axis=-1) for parts in zip(*outcomes, strict=True))
    (flat_dice, flat_error), (dice, error) = (_scores(model, labels, own) for own in probabilities)
    if error < _CLEARLY_BETTER * flat_error and dice >= flat_dice:
        return Views(
            3,
            safe.aspect,
            f"in a short trial that raised Dice from {flat_dice:.1f} to {dice:.1f}",
        )
    figures = f"in a short trial Dice was {flat_dice:.1f}, and {dice:.1f} with them"
    return safe._replace(reason=f"all three axes were not clearly better: {figures}")


def _tests(model: Operator, training: Training) -> Iterator[tuple[Operator, list[Pair]]]:
    """Models that have briefly learned some of the planes, each with the others.

    Held-out pixels of a plane that is learned would flatter the view from above. One plane alone is cut in halves.
    """
    pairs = [pair for pair in training.pairs if pair.layer]
    if len(pairs) == 1:
        (pair,) = pairs
        known = model.target.labelled(model.target.encode(pair.truth, pair.truth_name))
        known &= True if pair.known is None else pair.known
        is_left = np.arange(known.shape[1]) < np.median(np.nonzero(known)[1])
        pairs = [replace(pair, known=known & half) for half in (is_left, ~is_left)]

    options = replace(training.options, effort="instant", kind=model.target.kind_option, start=None, design=Design())
    folds = min(_FOLDS, len(pairs))
    # Neighbouring planes are much alike, so each fold has a run of them.
    fold_of = np.arange(len(pairs)) * folds // len(pairs)
    for fold in range(folds):
        learned = [pair for pair, own in zip(pairs, fold_of, strict=True) if own != fold]
        rival = type(training)(spread_over(learned, _MOST_PLANES), options)
        if rival.step(10**6).stop == "budget" and rival.target.class_count == model.target.class_count:
            unseen = [pair for pair, own in zip(pairs, fold_of, strict=True) if own == fold]
            yield rival.snapshot(), spread_over(unseen, _MOST_PLANES)


def _outcomes(
    model: Operator, pairs: Sequence[Pair], aspect: float, parallel_map: Map
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For some squares: the labels of the new pixels, and (one axis or three, classes, pixels) of probabilities."""
    engine = make_engine(replace(model, views=Views(3, aspect)), probabilities=True)
    passes: dict[object, VolumePass] = {}
    for pair, labels, (rows, columns) in _squares(model, pairs):
        assert pair.layer is not None
        volume = pair.layer.volume
        work = passes[volume] = passes.get(volume) or VolumePass.of(engine, volume, parallel_map)
        if work.aspect:
            block = slice(pair.layer.depth, pair.layer.depth + 1), rows, columns
            both = [own.results(block, parallel_map)[0] for own in (replace(work, aspect=None), work)]
            is_counted = labels[rows, columns] >= 0
            yield labels[rows, columns][is_counted], np.stack([own[is_counted].T for own in both])


def _squares(model: Operator, pairs: Sequence[Pair]) -> list[tuple[Pair, np.ndarray, Tile]]:
    """Those with the most new labelled pixels, each cut down to them. Other pixels get a negative label."""
    found = []
    for pair in pairs:
        labels = model.target.encode(pair.truth, pair.truth_name)
        labels = labels if pair.known is None else np.where(pair.known, labels, -1)
        for square in tiles(labels.shape, (_SIDE, _SIDE)):
            places = np.nonzero(labels[square] >= 0)
            if len(places[0]):
                rows, columns = (
                    slice(span.start + int(along.min()), span.start + int(along.max()) + 1)
                    for span, along in zip(square, places, strict=True)
                )
                found.append((len(places[0]), (pair, labels, (rows, columns))))
    return [square for _, square in sorted(found, key=lambda entry: -entry[0])[:_MOST_SQUARES]]


def _scores(model: Operator, labels: np.ndarray, probabilities: np.ndarray) -> tuple[float, float]:
    """Dice, and the mean squared error of the probabilities, which luck sways less."""
    result = model.target.decode(probabilities[:, None], probabilities[:, None])
    dice = model.target.score([Piece(result, labels[None])])["dice"]
    is_true = labels == np.arange(len(probabilities))[:, None]
    return dice, float(np.mean((probabilities - is_true) ** 2))
