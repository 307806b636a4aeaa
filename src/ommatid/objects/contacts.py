"""Where fragments meet, and merging the small ones with their neighbours."""

import numpy as np

from ommatid.compiled.compiler import kernel
from ommatid.objects.fragments import Fragments, Window, find_root, make_links
from ommatid.objects.labelling import Parts

Array = np.ndarray


def with_contacts(fragments: Fragments, window: Window, kinds: Array, heights: Array) -> Fragments:
    """Add the highest link from each fragment to each other one of its kind that it meets below or to the right."""
    found = _meetings(fragments.labels, window.inner[0].start, window.inner[1].start, kinds, heights)
    one, other, rows, columns, height = found.T
    order = np.lexsort((-height, other, one))
    highest = order[(np.diff(one[order], prepend=0) != 0) | (np.diff(other[order], prepend=0) != 0)]
    places = window.in_image(rows[highest], columns[highest].astype(np.int64))
    links = make_links(one[highest] - 1, places, height[highest])
    return fragments._replace(links=np.concatenate([fragments.links, links]))


@kernel
def _meetings(labels: Array, top: int, left: int, kinds: Array, heights: Array) -> Array:
    """Return rows of both labels, the second pixel's row and column, and the lower height.

    Each pixel beyond the tile counts as a fragment of its own.
    """
    found = [(0.0, 0.0, 0.0, 0.0, 0.0)]
    for row in range(labels.shape[0]):
        for column in range(labels.shape[1]):
            one = labels[row, column]
            if one == 0:
                continue
            for down in range(2):
                y, x = top + row + down, left + column + 1 - down
                is_within = y - top < labels.shape[0] and x - left < labels.shape[1]
                other = labels[y - top, x - left] if is_within else -1 - (y * kinds.shape[1] + x)
                is_there = y < kinds.shape[0] and x < kinds.shape[1]
                if other != one and is_there and kinds[y, x] == kinds[top + row, left + column]:
                    height = min(heights[y, x], heights[top + row, left + column])
                    found.append((float(one), float(other), float(y), float(x), np.float64(height)))
    return np.array(found)[1:]


def highest_first(parts: Parts) -> tuple[Array, Array]:
    """Return the pairs that meet and their heights, in an order that does not depend on the tiles."""
    meet = np.sort(parts.meet, axis=1)
    order = np.lexsort((meet[:, 1], meet[:, 0], -parts.heights))
    # Each tile in which two meet has told of that.
    _, firsts = np.unique(meet[order, 0].astype(np.int64) * len(parts.properties) + meet[order, 1], return_index=True)
    order = order[np.sort(firsts)]
    return meet[order], parts.heights[order]


@kernel
def merge_specks(meet: Array, parents: Array, areas: Array, least_areas: Array) -> Array:
    """Go through the pairs, and join those of which one is too small. Gives each part's group, as one of its members.

    ``parents`` are the groups so far. Their ``areas`` are added up in place.
    """
    for index in range(len(meet)):
        one, other = find_root(parents, meet[index, 0]), find_root(parents, meet[index, 1])
        if one != other and min(areas[one], areas[other]) < least_areas[one]:
            parents[other] = one
            areas[one] += areas[other]
    return np.array([find_root(parents, item) for item in range(len(parents))])
