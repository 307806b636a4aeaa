"""Where the image kernel keeps each state, and in which order it computes their rows.

A pass is a list of stages, each of which fills one plane of states. To apply a network, all stages
advance down the image together and keep only the rows still needed, in rings that stay in cache.
To train one, the rings hold whole planes.

A row holds its groups of 16 nodes one after another. In a group, a cell's nodes lie side by side,
with a cell of zeros before the first and after the last.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ommatid.network.kernels.vectors import CELLS, LANES

UPDATE, POOL, MERGE = range(3)
NONE = -1

STAGE = np.dtype(
    [
        (name, np.int64)
        for name in (
            "kind",
            "iteration",
            "source",  # the stage that it reads
            "skip",  # MERGE: the stage that last left this spacing
            "height",
            "width",
            "columns",  # cells in a stored row, zeros included
            "groups",
            "rows",  # of the ring
            "at",  # of the ring, in the workspace
            "pixels_at",  # of the inputs at this spacing, in the workspace
        )
    ]
)


@dataclass(frozen=True)
class Plan:
    """The stages; ``stops[band, stage]``, the rows done after each band; and the workspace's floats."""

    stages: np.ndarray
    stops: np.ndarray
    size: int


@lru_cache(maxsize=64)
def make_plan(spacings: tuple[int, ...], nodes: int, shape: tuple[int, int, int], whole: bool) -> Plan:
    """Plan a pass over inputs of ``shape`` (planes, rows, columns); ``whole`` keeps every state."""
    planes, height, width = shape
    stages, stage_spacings = _list_stages(spacings)
    stages["height"], stages["width"] = height // stage_spacings, width // stage_spacings
    stages["columns"] = -(-stages["width"] // CELLS) * CELLS + 2
    stages["groups"] = nodes // LANES

    band = max(spacings)
    lead = 2 * (sum(spacings) // band + 2) * band
    stops = _schedule(stages, np.array([height]) if whole else np.arange(-lead, height + 1, band))
    stages["rows"] = stages["height"] if whole else _ring_rows(stages, stops)

    row_sizes = stages["columns"] * nodes
    ends = row_sizes.max() + np.cumsum(stages["rows"] * row_sizes)  # A row of zeros comes first.
    stages["at"] = ends - stages["rows"] * row_sizes
    size = int(ends[-1])
    for spacing in sorted(set(spacings)):
        level = stage_spacings == spacing
        stages["pixels_at"][level] = size
        size += planes * (height // spacing + 2) * int(stages["columns"][level][0])
    return Plan(stages, stops, size)


def _list_stages(spacings: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    listed: list[tuple[int, int, int, int]] = []
    left: dict[int, int] = {}
    for iteration, (before, spacing) in enumerate(zip((1, *spacings), spacings, strict=False)):
        if spacing > before:
            left[before] = len(listed) - 1
            listed.append((POOL, iteration, NONE, spacing))
        elif spacing < before:
            listed.append((MERGE, iteration, left[spacing], spacing))
        listed.append((UPDATE, iteration, NONE, spacing))
    stages = np.zeros(len(listed), STAGE)
    stages["kind"], stages["iteration"], stages["skip"], stage_spacings = np.array(listed).T
    stages["source"] = np.arange(len(listed)) - 1
    return stages, stage_spacings


def _reads(stage: np.void, start: np.ndarray, stop: np.ndarray) -> list[tuple[int, np.ndarray, np.ndarray]]:
    """The (stage, start, stop) of the rows that rows ``start`` to ``stop`` of a stage are made from."""
    if stage["kind"] == POOL:
        return [(stage["source"], 2 * start, 2 * stop)]
    if stage["kind"] == MERGE:
        return [(stage["source"], start // 2, -(-stop // 2)), (stage["skip"], start, stop)]
    return [] if stage["source"] == NONE else [(stage["source"], start - 1, stop + 1)]


def _schedule(stages: np.ndarray, output_stops: np.ndarray) -> np.ndarray:
    stops = np.full((len(output_stops), len(stages)), np.iinfo(np.int32).min, np.int64)
    stops[:, -1] = output_stops
    for index in reversed(range(len(stages))):
        for source, _, stop in _reads(stages[index], stops[:, index], stops[:, index]):
            stops[:, source] = np.maximum(stops[:, source], stop)
    return stops.clip(0, stages["height"])


def _ring_rows(stages: np.ndarray, stops: np.ndarray) -> np.ndarray:
    starts = np.vstack([np.zeros_like(stops[:1]), stops[:-1]])
    rows = np.ones(len(stages), np.int64)
    for index, stage in enumerate(stages):
        for source, start, _ in _reads(stage, starts[:, index], stops[:, index]):
            rows[source] = max(rows[source], (stops[:, source] - start.clip(0)).max())
    return rows
