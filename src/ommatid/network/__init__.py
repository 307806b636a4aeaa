"""Cellular simultaneous recurrent networks: a cell, a lattice, and the two together."""

from ommatid.network.cell import Cell
from ommatid.network.lattice import Grid, Pyramid
from ommatid.network.layout import Layout
from ommatid.network.network import Network

__all__ = ["Cell", "Grid", "Layout", "Network", "Pyramid"]
