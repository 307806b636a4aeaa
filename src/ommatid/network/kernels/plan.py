"""Where the image kernel keeps each state, and in which order it computes their rows.

Each step of a program but the read-out becomes a stage, which fills one plane of states. To apply a network,
all stages advance down the image together, a band at a time, and keep only the rows that are still needed,
in rings that stay in cache. To train one, the rings hold whole planes.

A row holds its groups of 16 nodes one after another. In a group, a cell's nodes lie side by side,
with a cell of zeros before the first and after the last.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ommatid.compiled.vectors import CELLS, LANES
from ommatid.network.program import Merge, Pool, Program, Update
from ommatid.tiles import round_up

UPDATE, POOL, MERGE = range(3)
NONE = -1

# Numba reads a record array as a table of structs.
STAGE = np.dtype(
    [
        ("kind", np.int64),
        ("spacing", np.int64),
        ("iteration", np.int64),  # of an UPDATE
        ("source", np.int64),  # the stage that it reads, or NONE
        ("skip", np.int64),  # the stage whose state a MERGE adds
        ("height", np.int64),
        ("width", np.int64),
        ("columns", np.int64),  # cells in a stored row, zeros included
        ("groups", np.int64),
        ("rows", np.int64),  # of the ring
        ("at", np.int64),  # where the ring starts in the workspace
        ("pixels_at", np.int64),  # where the inputs at this spacing start in the workspace
    ]
)


@dataclass(frozen=True)
class Plan:
    """The stages; ``stops[band, stage]``, the rows done after each band; and the workspace's size in floats."""

    stages: np.ndarray
    stops: np.ndarray
    size: int


@lru_cache(maxsize=64)
def make_plan(program: Program, height: int, width: int, *, keep: bool) -> Plan:
    """Plan a pass over an image of this size. With ``keep``, every state stays whole for a backward pass."""
    stages = _list_stages(program)
    stages["height"] = height // stages["spacing"]
    stages["width"] = width // stages["spacing"]
    stages["columns"] = [round_up(cells, CELLS) + 2 for cells in stages["width"]]
    stages["groups"] = program.cell.nodes // LANES

    if keep:
        stops = _schedule(stages, np.array([height]))
        stages["rows"] = stages["height"]
    else:
        # The early stages run ahead of the output. Starting above the image lets them set off band by band too.
        band = program.alignment
        lead = 2 * (sum(program.spacings) // band + 2) * band
        stops = _schedule(stages, np.arange(-lead, height + 1, band))
        stages["rows"] = _ring_rows(stages, stops)
    return Plan(stages, stops, _allocate(stages, program))


def _list_stages(program: Program) -> np.ndarray:
    """The stages, with their kinds and with what they read."""
    steps = program.steps[:-1]  # The kernel reads out each row as soon as the last stage has made it.
    stages = np.zeros(len(steps), STAGE)
    stack = []
    for index, (stage, step) in enumerate(zip(stages, steps, strict=True)):
        stage["spacing"] = step.spacing
        stage["source"] = index - 1 if index else NONE
        match step:
            case Update():
                stage["kind"] = UPDATE
                stage["iteration"] = step.iteration
            case Pool():
                stage["kind"] = POOL
                stack.append(stage["source"])
            case Merge():
                stage["kind"] = MERGE
                stage["skip"] = stack.pop()
    return stages


def _allocate(stages: np.ndarray, program: Program) -> int:
    """Give each ring, and the inputs at each spacing, a place in the workspace. Returns its size."""
    row_sizes = stages["columns"] * program.cell.nodes
    # The workspace starts with a row of zeros, which stands for every row outside the image.
    size = int(row_sizes.max())
    for stage, row_size in zip(stages, row_sizes, strict=True):
        stage["at"] = size
        size += int(stage["rows"] * row_size)

    for spacing in program.levels:
        at_level = stages["spacing"] == spacing
        stages["pixels_at"][at_level] = size
        stage = stages[at_level][0]
        size += program.cell.inputs * int((stage["height"] + 2) * stage["columns"])
    return size


def _reads(stage: np.void, start: np.ndarray, stop: np.ndarray) -> list[tuple[int, np.ndarray, np.ndarray]]:
    """The (stage, start, stop) of the rows that rows ``start`` to ``stop`` of a stage are made from."""
    if stage["kind"] == POOL:
        return [(stage["source"], 2 * start, 2 * stop)]
    if stage["kind"] == MERGE:
        return [(stage["source"], start // 2, (stop + 1) // 2), (stage["skip"], start, stop)]
    if stage["source"] == NONE:
        return []
    return [(stage["source"], start - 1, stop + 1)]


def _schedule(stages: np.ndarray, output_stops: np.ndarray) -> np.ndarray:
    """How many rows each stage must have done after each band, for the output to reach ``output_stops``."""
    stops = np.full((len(output_stops), len(stages)), np.iinfo(np.int32).min, np.int64)
    stops[:, -1] = output_stops
    for index in reversed(range(len(stages))):
        needed = stops[:, index]
        for source, _, stop in _reads(stages[index], needed, needed):
            stops[:, source] = np.maximum(stops[:, source], stop)
    return stops.clip(0, stages["height"])


def _ring_rows(stages: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """How many rows each stage must keep: from the oldest that is still read to the newest that it has made."""
    starts = np.vstack([np.zeros_like(stops[:1]), stops[:-1]])
    rows = np.ones(len(stages), np.int64)
    for index, stage in enumerate(stages):
        for source, oldest, _ in _reads(stage, starts[:, index], stops[:, index]):
            in_use = stops[:, source] - oldest.clip(0)
            rows[source] = max(rows[source], in_use.max())
    return rows
