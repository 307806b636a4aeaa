"""Cellular simultaneous recurrent networks: a cell, a lattice, and the two together."""

from ommatid.network.cell import Cell
from ommatid.network.lattice import Chain, Graph, Grid, Pyramid, Tiles
from ommatid.network.layout import Layout
from ommatid.network.links import Lattice, Links
from ommatid.network.network import Network
from ommatid.network.own import Wired
from ommatid.network.templates import from_template

__all__ = [
    "Cell",
    "Chain",
    "Graph",
    "Grid",
    "Lattice",
    "Layout",
    "Links",
    "Network",
    "Pyramid",
    "Tiles",
    "Wired",
    "from_template",
]
