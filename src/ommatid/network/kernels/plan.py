"""Where the image kernel keeps each state, which cells of it are needed, and in which order it computes their rows.

Each step of a program but the read-out becomes a stage, which fills one plane of states. To apply a network,
all stages advance down the image together, a band at a time, and keep only the rows that are still needed,
in rings that stay in cache. To train one, the rings hold whole planes.

A row holds its groups of 16 nodes one after another. In a group, a cell's nodes lie side by side,
with a cell of zeros before the first and after the last.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ommatid.compiled.vectors import LANES
from ommatid.images.tiles import round_up
from ommatid.network.kernels.winograd import BLOCK, PLACES, RUN, numerical_reach
from ommatid.network.program import Merge, Pool, Program, Update

UPDATE, POOL, MERGE = range(3)
NONE = -1
# The first and the last row, and the first and the last column, of a rectangle. The last ones lie just outside it.
Bounds = tuple[int, int, int, int]

# Numba reads a record array as a table of structs.
STAGE = np.dtype(
    [
        ("kind", np.int64),
        ("spacing", np.int64),
        ("iteration", np.int64),  # of an UPDATE
        ("matrix", np.int64),  # the number of an UPDATE's weights
        ("source", np.int64),  # the stage that it reads, or NONE
        ("skip", np.int64),  # the stage whose state a MERGE adds
        ("height", np.int64),
        ("width", np.int64),
        ("top", np.int64),  # these four bound the cells that it computes, which for an UPDATE are whole blocks
        ("bottom", np.int64),
        ("left", np.int64),
        ("right", np.int64),
        ("columns", np.int64),  # cells in a stored row, zeros included
        ("groups", np.int64),
        ("rows_at", np.int64),  # where its row 0 is in the table of rows
        ("pixels_at", np.int64),  # where the inputs at this spacing start in the workspace
        ("scratch_at", np.int64),  # where two runs of blocks have room in the workspace
    ]
)


@dataclass(frozen=True)
class Plan:
    """What the kernel needs to know for images of one size.

    Attributes
    ----------
    stages : ndarray of STAGE
        In order.
    stops : ndarray of shape (bands, stages)
        The row that each stage has reached after each band.
    rows : ndarray
        For each stage's rows, from -1 to a block past the last, the offset of the first cell in the workspace.
        Rows outside the image are one shared row of zeros.
    size : int
        That of the workspace, in floats.
    """

    stages: np.ndarray
    stops: np.ndarray
    rows: np.ndarray
    size: int


def tile_alignment(program: Program) -> int:
    """Return what a tile's corner must be a multiple of, for its blocks to be the image's own at every spacing."""
    return BLOCK * program.alignment


@lru_cache(maxsize=16)
def tile_halo(program: Program) -> int:
    """Return how many pixels around an aligned tile can change its outputs' rounding, in whole alignments."""
    alignment = tile_alignment(program)
    first = _needed(_list_stages(program), 0, alignment, None)[0][0]
    return round_up(1 - first, alignment)


@lru_cache(maxsize=64)
def make_plan(program: Program, height: int, width: int, wanted: Bounds | None) -> Plan:
    """Plan a pass for the ``wanted`` outputs. With None, every state is kept whole for a backward pass."""
    stages = _list_stages(program)
    stages["height"] = height // stages["spacing"]
    stages["width"] = width // stages["spacing"]
    stages["columns"] = [round_up(cells, BLOCK) + 2 for cells in stages["width"]]
    stages["groups"] = program.cell.nodes // LANES

    top, bottom, left, right = wanted or (0, height, 0, width)
    for first, last, needed in (
        ("top", "bottom", _needed(stages, top, bottom, height)),
        ("left", "right", _needed(stages, left, right, width)),
    ):
        steps = np.where(stages["kind"] == UPDATE, BLOCK, 1)
        stages[first] = needed[:, 0] // steps * steps
        stages[last] = np.ceil(needed[:, 1] / steps) * steps

    if wanted is None:
        stops = stages["bottom"][None].copy()
        ring_rows = stages["height"]
    else:
        # The early stages run ahead of the output. Starting above the image lets them set off band by band too.
        stops = _schedule(stages, np.arange(top - 2 * tile_halo(program), bottom + BLOCK, BLOCK))
        ring_rows = _ring_rows(stages, stops)
    return Plan(stages, stops, *_allocate(stages, ring_rows, program))


def _list_stages(program: Program) -> np.ndarray:
    """Return the stages, with their kinds and with what they read."""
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
                stage["matrix"] = step.matrix
            case Pool():
                stage["kind"] = POOL
                stack.append(stage["source"])
            case Merge():
                stage["kind"] = MERGE
                stage["skip"] = stack.pop()
    return stages


def _needed(stages: np.ndarray, start: int, stop: int, length: int | None) -> np.ndarray:
    """Along one axis, each stage's first and last cell that can change the outputs from ``start`` to ``stop``.

    A block may compute other cells too, from whatever lies in the rings. Nothing that is needed depends on those.
    """
    spans = np.tile([np.iinfo(np.int32).max, np.iinfo(np.int32).min], (len(stages), 1))
    spans[-1] = start, stop
    for index in reversed(range(len(stages))):
        stage = stages[index]
        if length is not None:
            spans[index] = spans[index].clip(0, length // stage["spacing"])
        first, last = spans[index]
        reads = _reads(stage, first, last)
        if stage["kind"] == UPDATE and reads:
            reads = [(stage["source"], *numerical_reach(first, last))]
        for source, first, last in reads:
            spans[source] = min(spans[source, 0], first), max(spans[source, 1], last)
    return spans


def _allocate(stages: np.ndarray, ring_rows: np.ndarray, program: Program) -> tuple[np.ndarray, int]:
    """Give each ring, and the inputs at each spacing, a place. Returns the table of rows, and the workspace's size."""
    nodes = program.cell.nodes
    row_sizes = stages["columns"] * nodes
    # The workspace starts with the row of zeros.
    size = int(row_sizes.max())
    stages["scratch_at"] = size
    size += 2 * PLACES * RUN * nodes

    tables: list[np.ndarray] = []
    for stage, count, row_size in zip(stages, ring_rows, row_sizes, strict=True):
        stage["rows_at"] = sum(map(len, tables)) + 1
        starts = size + np.arange(stage["height"]) % count * row_size
        tables.append(LANES + np.pad(starts, (1, BLOCK)))
        size += int(count * row_size)

    for spacing in program.levels:
        at_level = stages["spacing"] == spacing
        stages["pixels_at"][at_level] = size
        stage = stages[at_level][0]
        size += program.cell.inputs * int((stage["height"] + 2) * stage["columns"])
    return np.concatenate(tables), size


def _reads(stage: np.void, start: np.ndarray, stop: np.ndarray) -> list[tuple[int, np.ndarray, np.ndarray]]:
    """Return the (stage, start, stop) of the rows that rows ``start`` to ``stop`` of a stage are made from."""
    if stage["kind"] == POOL:
        return [(stage["source"], 2 * start, 2 * stop)]
    if stage["kind"] == MERGE:
        return [(stage["source"], start // 2, (stop + 1) // 2), (stage["skip"], start, stop)]
    if stage["source"] == NONE:
        return []
    return [(stage["source"], start - 1, stop + 1)]


def _schedule(stages: np.ndarray, output_stops: np.ndarray) -> np.ndarray:
    """Return which row each stage must have reached after each band, for the output to reach ``output_stops``."""
    stops = np.full((len(output_stops), len(stages)), np.iinfo(np.int32).min, np.int64)
    stops[:, -1] = output_stops
    for index in reversed(range(len(stages))):
        if stages[index]["kind"] == UPDATE:
            stops[:, index] = np.ceil(stops[:, index] / BLOCK) * BLOCK
        needed = stops[:, index]
        for source, _, stop in _reads(stages[index], needed, needed):
            stops[:, source] = np.maximum(stops[:, source], stop)
    return stops.clip(stages["top"], stages["bottom"])


def _ring_rows(stages: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return how many rows each stage must keep: from the oldest that is still read to the newest that it has made."""
    starts = np.vstack([stages["top"], stops[:-1]])
    rows = (stops - starts).max(axis=0).clip(1)
    for index, stage in enumerate(stages):
        unfinished = starts[:, index] < stage["bottom"]
        for source, oldest, _ in _reads(stage, starts[:, index], stops[:, index]):
            in_use = stops[:, source] - oldest.clip(stages["top"][source])
            rows[source] = in_use[unfinished].max(initial=rows[source])
    return rows
