"""Scoring a model on the pixels that its training held out."""

from collections import defaultdict

import numpy as np

from ommatid.images.frame import frame_of_array
from ommatid.images.tiles import Tile, tiles
from ommatid.operators.model import Operator, make_engine
from ommatid.operators.predict import Prediction
from ommatid.operators.targets import Piece
from ommatid.threads import thread_map
from ommatid.training.pairs.dataset import Dataset

# Of large or many images only a sample is scored, so that this takes about a second.
_MOST_TILES = 24
_TILE_SIDE = 512


def score_held_out(model: Operator, dataset: Dataset, threads: int) -> dict[str, float]:
    """Return the scores over all held-out pixels together, which are empty if there are none."""
    chosen = _choose_tiles(dataset)
    if not chosen:
        return {}
    engine = make_engine(model)
    statistics = dataset.statistics(model.standardisation)

    def piece(place: tuple[int, Tile]) -> Piece:
        index, tile = place
        prediction = Prediction(engine, frame_of_array(dataset.pairs[index].image), statistics[index])
        return Piece(prediction.plane()[tile], dataset.encoded[index][tile], dataset.held_out[index][tile])

    with thread_map(threads) as parallel_map:
        return model.target.score(parallel_map(piece, ((index, tile) for index in chosen for tile in chosen[index])))


def _choose_tiles(dataset: Dataset) -> dict[int, list[Tile]]:
    """Choose some tiles that have held-out pixels, by the number of their image."""
    places = []
    for index, held_out in enumerate(dataset.held_out):
        places += [(index, tile) for tile in tiles(held_out.shape, (_TILE_SIDE, _TILE_SIDE)) if held_out[tile].any()]
    chosen = defaultdict(list)
    for number in sorted(np.random.default_rng(0).permutation(len(places))[:_MOST_TILES]):
        index, tile = places[number]
        chosen[index].append(tile)
    return chosen
