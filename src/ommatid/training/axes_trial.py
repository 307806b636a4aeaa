"""The trial of whether a model should look at a volume along all three axes.

That helps where a structure looks the same from all sides, and is ruinous where it does not.
"""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ommatid.images.frame import Frame
from ommatid.images.tiles import Tile, spread_over, tiles
from ommatid.intensity.standardisation import Statistics
from ommatid.operators.engine import Views
from ommatid.operators.model import Operator, make_engine
from ommatid.operators.pairs import Pair, by_volume
from ommatid.operators.predict import Prediction
from ommatid.operators.targets import ObjectTarget, Piece
from ommatid.operators.three_axes import aspect_of, section_aspect, why_not_sections
from ommatid.threads import working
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


def views_without_trial(model: Operator, training: Training) -> tuple[Views | None, bool]:
    """Return how the model should look at volumes unless a trial shows otherwise, and whether a trial is called for.

    The views are None if it has never learned from a volume.
    """
    start = training.options.start
    volumes = [volume for volume, _ in by_volume(training.pairs) if volume]
    safe = start.views if start else None
    if not volumes:
        return safe, False
    safe = safe or Views(1, float(np.median([aspect_of(pair.volume, 1.0) for pair in training.pairs if pair.volume])))
    if not model.target.class_count or safe.axes == 3:
        return safe, False

    objections = [why_not_sections(volume, aspect_of(volume, safe.aspect)) for volume in volumes]
    if isinstance(model.target, ObjectTarget):
        return safe._replace(reason="it finds objects in each plane, and then joins them"), False
    if all(objections):
        return safe._replace(reason=f"in training {min(objections)}"), False
    if training.options.corrects:
        return safe._replace(reason="strokes that correct a model are too few to try all three axes"), False
    if len(model.summary.symmetries) < len(ALL_SYMMETRIES):
        return safe._replace(reason="it has not learned to ignore direction"), False
    return safe._replace(reason="training was interrupted"), True


def try_three_axes(model: Operator, training: Training, safe: Views) -> Generator[None, None, Views]:
    """Return the views that the trial bears out. It yields after each small piece of work, so it can be left."""
    outcomes = []
    for learned, unseen in _folds(model, training):
        # The same labelling and kind as the model's, but without the time for a search or for a large network.
        kind = "auto" if model.target.sparse else model.target.kind_option
        options = replace(training.options, effort="instant", kind=kind, start=None, design=Design())
        brief = type(training)(learned, options)
        while brief.step().stop is None:
            yield
        if brief.status.stop == "budget" and brief.target.class_count == model.target.class_count:
            for outcome in _outcomes(brief.snapshot(), unseen, safe.aspect, options.threads):
                outcomes.append(outcome)
                yield

    if sum(labels.size for labels, _ in outcomes) < _LEAST_PIXELS:
        return safe._replace(reason="too few labelled pixels could be held out to try all three axes")
    labels, probabilities = (np.concatenate(parts, axis=-1) for parts in zip(*outcomes, strict=True))
    (flat_dice, flat_error), (dice, error) = (_scores(model, labels, of_view) for of_view in probabilities)
    if error < _CLEARLY_BETTER * flat_error and dice >= flat_dice:
        return Views(3, safe.aspect, f"in a short trial that raised Dice from {flat_dice:.1f} to {dice:.1f}")
    figures = f"in a short trial Dice was {flat_dice:.1f}, and {dice:.1f} with them"
    return safe._replace(reason=f"all three axes were not clearly better: {figures}")


def _folds(model: Operator, training: Training) -> Iterator[tuple[list[Pair], list[Pair]]]:
    """Yield some planes to learn from, each time with others to test on.

    Held-out pixels of a plane that is learned would flatter the view from above. One plane alone is cut in halves.
    """
    pairs = [pair for pair in training.pairs if pair.volume]
    if len(pairs) == 1:
        (pair,) = pairs
        known = model.target.labelled(model.target.encode(pair.truth, pair.truth_name))
        known &= True if pair.known is None else pair.known
        is_left = np.arange(known.shape[1]) < np.median(np.nonzero(known)[1])
        pairs = [replace(pair, known=known & half) for half in (is_left, ~is_left)]

    folds = min(_FOLDS, len(pairs))
    # Neighbouring planes are much alike, so each fold has a run of them.
    fold_of = np.arange(len(pairs)) * folds // len(pairs)
    for fold in range(folds):
        learned = [pairs[number] for number in np.flatnonzero(fold_of != fold)]
        unseen = [pairs[number] for number in np.flatnonzero(fold_of == fold)]
        yield spread_over(learned, _MOST_PLANES), spread_over(unseen, _MOST_PLANES)


def _outcomes(
    model: Operator, pairs: Sequence[Pair], assumed_aspect: float, threads: int | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield some squares' labels, with their probabilities as (one axis or three, classes, pixels)."""
    engine = make_engine(model, probabilities=True)
    statistics: dict[str, Statistics] = {}
    for pair, labels, square in _squares(model, pairs):
        volume: Frame = pair.frame
        aspect = section_aspect(Views(3, assumed_aspect), volume)
        if aspect is None:
            continue
        with working(threads) as workers:
            if volume.name not in statistics:
                statistics[volume.name] = model.standardisation.measure(volume, workers.local)
            block = (slice(pair.depth, pair.depth + 1), *square)
            predictions = [Prediction(engine, volume, statistics[volume.name], way) for way in (None, aspect)]
            both = [prediction.read(block, workers.local)[0] for prediction in predictions]
        is_counted = labels[square] >= 0
        yield labels[square][is_counted], np.stack([probabilities[is_counted].T for probabilities in both])


def _squares(model: Operator, pairs: Sequence[Pair]) -> list[tuple[Pair, np.ndarray, Tile]]:
    """Return the squares with the most labelled pixels, each cut down to those. Other pixels get a negative label."""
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
    """Return Dice, and the mean squared error of the probabilities, which luck sways less."""
    result = model.target.decode(probabilities[:, None], probabilities[:, None])
    dice = model.target.score([Piece(result, labels[None])])["dice"]
    is_true = labels == np.arange(len(probabilities))[:, None]
    return dice, float(np.mean((probabilities - is_true) ** 2))
