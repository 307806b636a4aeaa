"""Objects from a network's planes: each pixel follows the flow to its object's middle."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ommatid.compiled.compiler import kernel
from ommatid.objects.contacts import highest_first, merge_specks, with_contacts
from ommatid.objects.fragments import Fragments, Window, join_pixels
from ommatid.objects.labelling import Parts

Array = np.ndarray
_STEPS = 8
_STEP_PIXELS = 2.0
FULL_CERTAINTY = 255


@dataclass(frozen=True)
class FlowRule:
    """Takes four planes: the log odds of inside, the relative distance from the edge, and the flow down and right.

    Attributes
    ----------
    inside : float
        The least probability of a pixel of an object.
    crowd : int
        Where so many pixels end is an object's middle,
    core : float
        as is all above this distance. Middles that touch belong to one object.
    least_area, least_certainty : float
        Of an object: in the network's pixels, and as its pixels' mean probability.
    speck : float
        A part with less area that touches another belongs to it. It would otherwise leave a hole.
    floor : float
        Pixels that end together make no seed below this distance. Some stand still between two objects, whose seed
        would join the two.
    enlargement : float
        The planes' pixels to one of the network's, each way.
    """

    inside: float = 0.5
    crowd: int = 3
    core: float = 0.6
    least_area: float = 0.0
    least_certainty: float = 0.0
    speck: float = 0.0
    floor: float = 0.0
    enlargement: float = 1.0

    @property
    def _step(self) -> float:
        return max(1.0, _STEP_PIXELS * self.enlargement)

    @property
    def halo(self) -> int:
        """The longest way to an end, and the marks around one."""
        return _STEPS * math.ceil(self._step) + 1 + self._mark_side

    @property
    def _mark_side(self) -> int:
        return max(2, round(2 * self.enlargement))

    def for_slices(self) -> "FlowRule":
        """See `SplittingRule`."""
        return replace(self, least_area=0.0)

    def follow(self, values: Array) -> tuple[Array, Array, Array, Array]:
        """Return which pixels are inside, the flat place where each one's path ends, the seeds, and the certainties."""
        least_odds = math.log(self.inside / (1 - self.inside))
        crowd = 1 + round((self.crowd - 1) * max(1.0, self.enlargement))
        planes = np.ascontiguousarray(values, np.float32)
        return _follow(planes, least_odds, self._step, crowd, self.core, self.floor, self._mark_side)

    def fragments(self, values: Array, window: Window) -> Fragments:
        """See `Rule`."""
        inside, ends, marks, certainties = self.follow(values)
        distances = np.ascontiguousarray(values[1], np.float32)
        return with_contacts(join_pixels(window, inside, marks, ends, certainties), window, inside, distances)

    def are_specks(self, properties: Array) -> Array:
        """See `SplittingRule`."""
        return ~self.keeps(properties["area"], properties["certainty"])

    def keeps(self, areas: Array, certainties: Array) -> Array:
        """Say which objects are large and certain enough to keep."""
        is_large = areas >= self.least_area * self.enlargement**2
        return is_large & (certainties >= self.least_certainty * FULL_CERTAINTY * areas)

    def objects(self, parts: Parts) -> Array:
        """See `Rule`."""
        properties = parts.properties
        meet, _ = highest_first(parts)
        areas = properties["area"].astype(float)
        groups = merge_specks(
            meet, np.arange(len(properties)), areas, np.full(len(properties), self.speck * self.enlargement**2)
        )
        certainties = np.bincount(groups, properties["certainty"], len(properties))
        return np.where(self.keeps(areas, certainties)[groups], groups, -1)


@kernel
def _follow(
    planes: Array, least_odds: float, step: float, crowd: int, core: float, floor: float, mark_side: int
) -> tuple[Array, Array, Array, Array]:
    odds, distance, down, right = planes[0], planes[1], planes[2], planes[3]
    height, width = odds.shape
    inside = (odds > least_odds).view(np.uint8)
    certainties = np.zeros((height, width), np.uint8)
    ahead = np.empty(height * width, np.int32)
    for y in range(height):
        for x in range(width):
            if inside[y, x]:
                row = y + int(np.rint(step * min(max(down[y, x], -1), 1)))
                column = x + int(np.rint(step * min(max(right[y, x], -1), 1)))
                goes_on = 0 <= row < height and 0 <= column < width and inside[row, column]
                ahead[y * width + x] = row * width + column if goes_on else y * width + x
                is_plain = odds[y, x] > 6
                certainties[y, x] = FULL_CERTAINTY if is_plain else FULL_CERTAINTY / (1 + np.exp(-odds[y, x]))

    ends = np.empty((height, width), np.int32)
    arrivals = np.zeros(height * width, np.int32)
    marks = np.zeros((height, width), np.uint8)
    for y in range(height):
        for x in range(width):
            if not inside[y, x]:
                continue
            place = ahead[y * width + x]
            for _ in range(_STEPS - 1):
                place = ahead[place]
            ends[y, x] = place
            marks[y, x] |= distance[y, x] > core
            arrivals[place] += 1
            if arrivals[place] == crowd and distance[place // width, place % width] >= floor:
                # Whole steps leave gaps between the ends of one object.
                top, left = divmod(place, width)
                for row in range(top, min(top + mark_side, height)):
                    for column in range(left, min(left + mark_side, width)):
                        marks[row, column] |= inside[row, column]
    return inside, ends, marks, certainties
