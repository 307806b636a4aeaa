"""What only the training of objects needs: partly outlined images, and the thresholds of decoding."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ommatid.images.frame import frame_of_array
from ommatid.images.tiles import Tile, tiles
from ommatid.objects.labelling import label_plane
from ommatid.objects.matching import Overlaps, scores
from ommatid.operators.instances import ObjectFinder, read_planes
from ommatid.operators.model import Operator, make_engine
from ommatid.operators.pairs import Pair
from ommatid.operators.predict import Prediction, predict_plane
from ommatid.operators.targets import ObjectTarget
from ommatid.operators.targets.objects import numbered, small_area_among
from ommatid.threads import thread_map
from ommatid.training.base import Options
from ommatid.training.pairs.dataset import Dataset
from ommatid.training.strokes.training import StrokeTraining

# Around an outlined object, so many pixels are background.
_RING = 2
# What a first picture takes for background counts as that, from so many pixels off any object.
_CLEAR_PIXELS = 4
_MOST_PIXELS = 1_500_000
_TILE = (512, 512)
# The values of `FlowRule` that are tried, the usual ones first. Areas are shares of the median's.
_DECODINGS = list(product((0.5, 0.35, 0.65), (3, 1, 6), (0.8, 0.55)))
_FILTERS = list(product((0.15, 0.25, 0.08, 0.4, 0.03, 0.6), (0.0, 0.7, 0.8, 0.9)))
# A few corrected images say little of the others, so they change the thresholds only for this gain in F1 plus its mean.
_CLEAR_GAIN = 4.0


def partly_known(pairs: Sequence[Pair], threads: int) -> list[Pair]:
    """Return pairs in which only some objects are outlined, with all that may be another one left out.

    The rings alone would not teach what empty ground looks like. So a first picture is made from them and
    the objects, as if they were strokes, and what is clearly background in it counts too.
    """
    strokes = []
    for pair in pairs:
        inside = numbered(pair.truth, pair.truth_name) > 0
        near = ndimage.maximum_filter(inside, 2 * _RING + 1)
        strokes.append(replace(pair, truth=near.astype(np.uint8) + inside, volume=None, depth=0))
    training = StrokeTraining(
        strokes, Options(labelling="strokes", effort="instant", brightness="relative", reduction=1)
    )
    if training.step(10**6).stop == "waiting":
        return list(pairs)

    engine = make_engine(training.snapshot())
    known_pairs = []
    for pair, painted in zip(pairs, strokes, strict=True):
        may_be_object = predict_plane(engine, frame_of_array(pair.image, pair.image_name), threads=threads) == 2
        known = (painted.truth > 0) | ~ndimage.maximum_filter(may_be_object, 2 * _CLEAR_PIXELS + 1)
        known_pairs.append(replace(pair, known=known if pair.known is None else known & pair.known))
    return known_pairs


class _Part(NamedTuple):
    """Of a training image: the planes that its rule takes, the true objects, and the pixels that count."""

    values: np.ndarray
    labels: np.ndarray
    counted: np.ndarray


def with_thresholds(model: Operator, dataset: Dataset, threads: int, pixels: int = _MOST_PIXELS) -> Operator:
    """Return the model with the thresholds under which F1 and its mean are best on so many training pixels."""
    target = model.target
    assert isinstance(target, ObjectTarget)
    parts = _parts(model, dataset, dataset.train_mask, threads, pixels)
    if dataset.has_corrections:
        # Only the user's own objects say how small one can be. The others are a model's, and may be specks.
        small_area = small_area_among([pair.truth * np.asarray(pair.corrected) for pair in dataset.pairs])
    else:
        small_area = small_area_among([part.labels for part in parts])

    def best_filter(decoding: tuple) -> tuple[float, ObjectTarget]:
        found = _found(target.with_thresholds(decoding, 0, 0, small_area), parts)
        outcomes = []
        for share, certainty in _FILTERS:
            candidate = target.with_thresholds(decoding, share, certainty, small_area)
            rule = candidate.flow_rule()
            result = scores(overlaps.keeping(~rule.are_specks(properties)) for overlaps, properties in found)
            outcomes.append((result["f1"] + result["mean_f1"], candidate))
        return max(outcomes, key=itemgetter(0))

    with thread_map(threads) as parallel_map:
        merit, best = max(parallel_map(best_filter, _DECODINGS), key=itemgetter(0))
    if dataset.has_corrections:
        has_thresholds = target.thresholds != ObjectTarget().thresholds
        usual = target if has_thresholds else target.with_thresholds(_DECODINGS[0], *_FILTERS[0], small_area)
        result = scores(overlaps for overlaps, _ in _found(usual, parts))
        best = best if merit > result["f1"] + result["mean_f1"] + _CLEAR_GAIN else usual
    return replace(model, target=best)


def score_held_out_objects(model: Operator, dataset: Dataset, threads: int) -> dict[str, float]:
    """Return the scores of the objects that were held out, which are empty if there are none."""
    assert isinstance(model.target, ObjectTarget)
    found = _found(model.target, _parts(model, dataset, dataset.held_out, threads, _MOST_PIXELS))
    result = scores(overlaps for overlaps, _ in found)
    return result if result["objects"] else {}


def _found(target: ObjectTarget, parts: Sequence[_Part]) -> list[tuple[Overlaps, np.ndarray]]:
    """Return, for each part, how its objects match, and their properties."""
    found = []
    for values, labels, counted in parts:
        rows, columns = labels.shape
        labelling = label_plane(lambda _, values=values: values, target.flow_rule(), labels.shape, (rows, columns))  # type: ignore[misc]
        found.append((Overlaps.of(labelling[:, :], labels, counted), labelling.properties))
    return found


def _parts(model: Operator, dataset: Dataset, masks: Sequence[np.ndarray], threads: int, pixels: int) -> list[_Part]:
    """Return tiles that have pixels of the ``masks``. Of large or many images, they hold about so many."""
    places = [(index, tile) for index, mask in enumerate(masks) for tile in _even_tiles(mask) if mask[tile].any()]
    places = [places[number] for number in np.random.default_rng(0).permutation(len(places))]
    sizes = np.cumsum([masks[index][tile].size for index, tile in places])
    places = places[: 1 + np.searchsorted(sizes, pixels)]

    finder = ObjectFinder.of(make_engine(model))
    statistics = dataset.statistics(model.standardisation)

    def part(place: tuple[int, Tile]) -> _Part:
        index, tile = place
        pair = dataset.pairs[index]
        # The dataset's images are reduced already.
        frame = frame_of_array(pair.image)
        values = np.ascontiguousarray(read_planes(Prediction(finder.engine_for(frame), frame, statistics[index]), tile))
        return _Part(values, numbered(pair.truth[tile], pair.truth_name), masks[index][tile])

    with thread_map(threads) as parallel_map:
        return list(parallel_map(part, places))


def _even_tiles(mask: np.ndarray) -> list[Tile]:
    rows, columns = (-(-length // max(1, length // side)) for length, side in zip(mask.shape, _TILE, strict=True))
    return list(tiles(mask.shape, (rows, columns)))
