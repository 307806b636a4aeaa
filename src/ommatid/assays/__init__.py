"""From objects to an assay's answer: filters, classes, regions, rings, cells, spots, parents and summaries.

Each function takes `ommatid.Objects` and returns new ones. None of them knows a network or a folder.
"""

from ommatid.assays.assay import Assay
from ommatid.assays.cells import add_cells
from ommatid.assays.parents import within
from ommatid.assays.regions import in_region
from ommatid.assays.rings import add_ring
from ommatid.assays.selection import classify, exclude_border, keep
from ommatid.assays.spots import count_spots
from ommatid.assays.summary import summarise

__all__ = [
    "Assay",
    "add_cells",
    "add_ring",
    "classify",
    "count_spots",
    "exclude_border",
    "in_region",
    "keep",
    "summarise",
    "within",
]
