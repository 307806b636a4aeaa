"""Lattices: who neighbours whom. A neighbour beyond the border gives zero."""

from dataclasses import dataclass
from itertools import pairwise

from ommatid.errors import InputError, check_choice

# (row, column) steps to the neighbours, in reading order.
OFFSETS = {
    0: (),
    4: ((-1, 0), (0, -1), (0, 1), (1, 0)),
    8: ((-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)),
}
# About 1 / sqrt(2), so that adding two states keeps their size.
MERGE_GAIN = 0.7


@dataclass(frozen=True)
class Grid:
    """One cell a pixel, with 0, 4 or 8 neighbours."""

    neighbours: int = 4

    def __post_init__(self) -> None:
        check_choice("neighbours", self.neighbours, tuple(OFFSETS))


@dataclass(frozen=True)
class Pyramid(Grid):
    """A grid that changes its spacing from one iteration to the next, so that cells see far cheaply.

    Going down, states and inputs are averaged 2x2. Going up, states are repeated 2x2, added to
    the states that last left that spacing, and scaled by 0.7.
    """

    neighbours: int = 8
    spacings: tuple[int, ...] = (1, 1, 2, 4, 8, 4, 2, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "spacings", tuple(self.spacings))
        ends = self.spacings[:1] + self.spacings[-1:]
        if ends != (1, 1) or any(b not in (a, 2 * a, a / 2) or b < 1 for a, b in pairwise(self.spacings)):
            raise InputError(
                f"spacings is {self.spacings}; start and end with 1, and keep, double or halve it at each step"
            )
