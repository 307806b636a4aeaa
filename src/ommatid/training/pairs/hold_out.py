"""Choosing the pixels that a training keeps for its score."""

import math
from collections.abc import Sequence

import numpy as np

from ommatid.images.tiles import Tile, tiles
from ommatid.operators.targets.classes import count_labels

# An image is cut into about 16 x 16 blocks, and one in 12 is held out.
_BLOCKS_A_SIDE = 16
_HELD_OUT_ONE_IN = 12
# A smaller block can be guessed from the labels around it, if those are learned by heart.
_LEAST_SIDE = 32
# No class gives up more than this share of its pixels.
_MOST_SHARE = 1 / 4


def choose_blocks(
    encoded: Sequence[np.ndarray], labelled: Sequence[np.ndarray], class_count: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return a mask of scattered blocks for each image. A small image is one block."""

    def count(index: int, block: Tile) -> np.ndarray:
        """Return the labelled pixels of each class. Those of an image count as one class."""
        mask = labelled[index][block]
        return count_labels(encoded[index][block][mask], class_count) if class_count else np.array([mask.sum()])

    masks = [np.zeros_like(mask) for mask in labelled]
    blocks = [(index, block) for index, mask in enumerate(masks) for block in _blocks(mask.shape)]
    spare = _MOST_SHARE * np.sum([count(index, np.s_[:, :]) for index in range(len(masks))], axis=0)
    taken = np.zeros(len(spare), int)
    wanted = round(len(blocks) / _HELD_OUT_ONE_IN)

    for turn, number in enumerate(rng.permutation(len(blocks))):
        # Once there are enough, only a block with a class that is still missing is taken.
        is_extra = turn >= wanted
        if is_extra and (wanted == 0 or taken.all()):
            break
        index, block = blocks[number]
        counts = count(index, block)
        if (taken + counts <= spare).all() and not (is_extra and not counts[taken == 0].any()):
            taken += counts
            masks[index][block] = True

    # A score of one class alone would say nothing, unless it is of objects that leave no background.
    if class_count and np.count_nonzero(taken) < min(2, int(np.count_nonzero(spare))):
        return [np.zeros_like(mask) for mask in masks]
    return masks


def _blocks(shape: tuple[int, ...]) -> list[Tile]:
    side = max(_LEAST_SIDE, int(math.sqrt(math.prod(shape)) / _BLOCKS_A_SIDE))
    # Evenly, so that no sliver is left at the border.
    rows, columns = (math.ceil(length / max(1, length // side)) for length in shape)
    return list(tiles(shape, (rows, columns)))
