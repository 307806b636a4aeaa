"""Scoring a model on the pixels that its training held out."""

from collections import defaultdict

import numpy as np

from ommatid.images.tiles import Tile, tiles
from ommatid.operators.engine import Plane
from ommatid.operators.model import Operator, make_engine
from ommatid.operators.targets import Piece
from ommatid.threads import thread_map
from ommatid.training.pairs.dataset import Dataset

# Of large or many images only a sample is scored, so that this takes about a second.
_MOST_TILES = 24
_TILE_SIDE = 512


def score_held_out(model: Operator, dataset: Dataset, threads: int) -> dict[str, float]:
    """The scores over the held-out pixels together. Empty if there are none."""
    chosen = _choose_tiles(dataset)
    if not chosen:
        return {}
    planes = [Plane(dataset.pairs[index].source, dataset.pairs[index].image_name, chosen[index]) for index in chosen]
    places = [(index, tile) for index in chosen for tile in chosen[index]]
    with thread_map(threads) as parallel_map:
        results = make_engine(model).results(planes, parallel_map)
        pieces = (
            Piece(result, dataset.encoded[index][tile], dataset.held_out[index][tile])
            for result, (index, tile) in zip(results, places, strict=True)
        )
        return model.target.score(pieces)


def _choose_tiles(dataset: Dataset) -> dict[int, list[Tile]]:
    """Some tiles that have held-out pixels, by the number of their image."""
    places = []
    for index, held_out in enumerate(dataset.held_out):
        places += [(index, tile) for tile in tiles(held_out.shape, (_TILE_SIDE, _TILE_SIDE)) if held_out[tile].any()]
    chosen = defaultdict(list)
    for number in sorted(np.random.default_rng(0).permutation(len(places))[:_MOST_TILES]):
        index, tile = places[number]
        chosen[index].append(tile)
    return chosen
