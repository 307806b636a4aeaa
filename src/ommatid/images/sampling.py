"""Choosing a part of a large frame that stands for the whole."""

from ommatid.images.frame import Frame
from ommatid.images.tiles import Block, spread_over, tile_around, tiles

_WINDOWS = 9


def busiest_block(frame: Frame, side: int, depth: int = 1) -> Block:
    """Return, of a few evenly spread blocks around the middle plane, the one whose values vary most."""
    middle = frame.shape[0] // 2
    squares = spread_over(list(tiles(frame.size, (side, side))), _WINDOWS)
    windows = [tile_around(frame.size, [span.start + side / 2 for span in square], side) for square in squares]
    window = max(windows, key=lambda tile: frame.plane(middle)[tile][::4, ::4].std()) if windows[1:] else windows[0]
    first = max(0, middle - depth // 2)
    return slice(first, min(frame.shape[0], first + depth)), *window
