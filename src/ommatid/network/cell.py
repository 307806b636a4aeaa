"""The cell: a weight matrix with a mask (Anderson 2013, sections 4.3.2 and 4.4.1)."""

from dataclasses import dataclass

import numpy as np

from ommatid.errors import InputError, check_at_least, check_choice
from ommatid.network.lattice import OFFSETS

CORES = ("gmlp", "elman", "elman-feedback")
ACTIVATIONS = ("tanh", "relu", "saturate")


@dataclass(frozen=True, kw_only=True)
class Cell:
    """What every cell computes in one iteration.

    Node ``i`` becomes ``gain[i] * activation(matrix[i] @ z + bias[i])``. In order, ``z`` holds the
    pixel windows, the external inputs, each neighbour's connector nodes, the cell's own nodes from
    the last iteration, and its nodes from this one. The core decides which entries are free.

    Parameters
    ----------
    pixels : int
        Input planes that a cell sees through a window. They come first among the inputs.
    window : {0, 4, 8}
        Neighbouring pixels in that window, besides the cell's own.
    externals : int
        Input planes of which a cell sees only its own value.
    core : {"gmlp", "elman", "elman-feedback"}
        In a GMLP each node sees all earlier ones, and the last are the outputs. An Elman core
        has a hidden layer and an output layer; with feedback (ESRNmlf), the hidden layer sees
        the last outputs too.
    nodes : int
        All nodes of a GMLP; the hidden nodes of an Elman core.
    connectors, first_connector : int
        How many nodes the neighbours see, and from which on. The dissertation's GMLP shows its first node.
        Its last can pass on, in the same iteration, what all the others computed.
    recurrent : int or None
        How many of ``nodes``, from the first, a cell sees from its own last iteration. None is all.
    activation : {"tanh", "relu", "saturate"}
        The last clips to -1..1, as in classical cellular networks.
    bias : bool
        Whether nodes and a linear read-out have one.
    per_iteration : bool
        Give each iteration its own bias and gain. Otherwise the gain is 1.
    outputs : int
    readout : {"scaled", "linear"}
        Each output node times a learned scaling weight, or an affine map of all nodes.
        A plain Elman core with a linear read-out needs no output layer, and has none.
    shortcut : bool
        Let a linear read-out see the cell's inputs too.
    hard_limit : bool
        Give 1 where an output is above 0.5, and 0 elsewhere. Training sees the output before the limiter.
    """

    pixels: int = 0
    window: int = 0
    externals: int = 0
    core: str = "gmlp"
    nodes: int = 5
    connectors: int = 1
    first_connector: int = 0
    recurrent: int | None = None
    activation: str = "tanh"
    bias: bool = True
    per_iteration: bool = False
    outputs: int = 1
    readout: str = "scaled"
    shortcut: bool = False
    hard_limit: bool = False

    def __post_init__(self) -> None:
        check_choice("core", self.core, CORES)
        check_choice("window", self.window, tuple(OFFSETS))
        check_choice("activation", self.activation, ACTIVATIONS)
        check_choice("readout", self.readout, ("scaled", "linear"))
        for name, least in (("pixels", 0), ("externals", 0), ("connectors", 0), ("outputs", 1), ("nodes", 1)):
            check_at_least(name, getattr(self, name), least)
        check_at_least("pixels + externals", self.inputs, 1)
        check_at_least("first_connector", self.first_connector, 0)
        if self.first_connector + self.connectors > self.size:
            raise InputError(
                f"connectors reach node {self.first_connector + self.connectors} but the cell has {self.size} nodes; "
                "add nodes"
            )
        check_at_least("recurrent", self.recurrent or 0, 0)
        if self.shortcut and self.readout != "linear":
            raise InputError(f"readout is {self.readout!r}, but a shortcut needs 'linear'")
        among_nodes = {"recurrent": self.recurrent or 0}
        if self.core == "gmlp" and self.readout == "scaled":
            among_nodes["outputs"] = self.outputs
        for name, count in among_nodes.items():
            if count > self.nodes:
                raise InputError(f"{name} is {count} but the cell has {self.nodes} nodes; add nodes")

    @property
    def inputs(self) -> int:
        """Input planes in all."""
        return self.pixels + self.externals

    @property
    def size(self) -> int:
        """Nodes in all, which are the rows of the matrix."""
        has_output_layer = self.core == "elman-feedback" or (self.core, self.readout) == ("elman", "scaled")
        return self.nodes + self.outputs * has_output_layer

    @property
    def window_offsets(self) -> list[tuple[int, int]]:
        """(row, column) steps to the pixels of the window, in reading order."""
        return sorted([(0, 0), *OFFSETS[self.window]])

    @property
    def input_columns(self) -> int:
        """Columns of the matrix that take inputs."""
        return self.pixels * (self.window + 1) + self.externals

    def mask(self, neighbours: int) -> np.ndarray:
        """The free entries of the matrix, on a lattice where a cell has ``neighbours`` neighbours."""
        outer = np.zeros((self.size, self.input_columns + neighbours * self.connectors), bool)
        last, earlier = np.zeros((2, self.size, self.size), bool)
        outer[: self.nodes] = True
        last[: self.nodes, : self.nodes if self.recurrent is None else self.recurrent] = True
        if self.core == "gmlp":
            earlier = np.tri(self.size, k=-1, dtype=bool)
        else:
            earlier[self.nodes :, : self.nodes] = True
            last[: self.nodes, self.nodes :] = self.core == "elman-feedback"
        return np.hstack([outer, last, earlier])

    def readout_mask(self) -> np.ndarray:
        """The read-out's free entries. Its columns are the inputs if it has a shortcut, the nodes, and a 1."""
        if self.readout == "scaled":
            return np.eye(self.outputs, self.size + 1, self.size - self.outputs, dtype=bool)
        mask = np.ones((self.outputs, self.shortcut * self.input_columns + self.size + 1), bool)
        mask[:, -1] = self.bias
        return mask


def image_cell(*, pixels: int, nodes: int, outputs: int, activation: str = "relu") -> Cell:
    """The cell of the image operators. With 8 neighbours and a multiple of 16 nodes, it runs on the tuned kernel."""
    return Cell(
        pixels=pixels,
        window=8,
        core="elman",
        nodes=nodes,
        connectors=nodes,
        activation=activation,
        per_iteration=True,
        outputs=outputs,
        readout="linear",
    )
