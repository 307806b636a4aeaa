"""Cutting an image into tiles."""

from collections.abc import Iterator

Tile = tuple[slice, slice]


def tiles(shape: tuple[int, ...], size: tuple[int, int]) -> Iterator[Tile]:
    """Tiles of at most ``size`` that cover an image, in reading order."""
    for top in range(0, shape[0], size[0]):
        for left in range(0, shape[1], size[1]):
            yield slice(top, min(top + size[0], shape[0])), slice(left, min(left + size[1], shape[1]))


def with_halo(tile: Tile, halo: int, shape: tuple[int, ...]) -> tuple[Tile, Tile]:
    """The tile grown by ``halo`` within the image, and the tile's place in that."""
    rows, columns = (slice(max(0, s.start - halo), min(n, s.stop + halo)) for s, n in zip(tile, shape, strict=False))
    inner = [slice(s.start - outer.start, s.stop - outer.start) for s, outer in zip(tile, (rows, columns), strict=True)]
    return (rows, columns), (inner[0], inner[1])
