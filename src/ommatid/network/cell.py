"""The cell: a weight matrix with a mask (Anderson 2013, sections 4.3.2 and 4.4.1)."""

from dataclasses import dataclass

import numpy as np

from ommatid.errors import InputError, check_at_least, check_choice, widen_integers
from ommatid.network.lattice import OFFSETS

CORES = ("gmlp", "elman", "elman-feedback")
ACTIVATIONS = ("tanh", "relu", "saturate")
READOUTS = ("scaled", "linear")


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
        Planes that the read-out gives.
    readout : {"scaled", "linear"}
        Each output node times a learned scaling weight, or an affine map of all nodes.
        A plain Elman core with a linear read-out needs no output layer, and has none.
    shortcut : bool
        Let a linear read-out see the cell's inputs too.
    hard_limit : bool
        Give 1 where an output is above 0.5, and 0 elsewhere. Training sees the output before the limiter.

    Raises
    ------
    InputError
        If a choice is unknown, or a count does not fit the cell's nodes.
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
        widen_integers(self)
        check_choice("core", self.core, CORES)
        check_choice("window", self.window, tuple(OFFSETS))
        check_choice("activation", self.activation, ACTIVATIONS)
        check_choice("readout", self.readout, READOUTS)
        check_at_least("pixels", self.pixels, 0)
        check_at_least("externals", self.externals, 0)
        check_at_least("connectors", self.connectors, 0)
        check_at_least("outputs", self.outputs, 1)
        check_at_least("nodes", self.nodes, 1)
        check_at_least("pixels + externals", self.inputs, 1)
        check_at_least("first_connector", self.first_connector, 0)
        check_at_least("recurrent", self.recurrent or 0, 0)

        last_connector = self.first_connector + self.connectors
        if last_connector > self.size:
            raise InputError(f"connectors reach node {last_connector} but the cell has {self.size} nodes; add nodes")
        if self.shortcut and self.readout != "linear":
            raise InputError(f"readout is {self.readout!r}, but a shortcut needs 'linear'")
        self._check_among_nodes("recurrent", self.recurrent or 0)
        if self.core == "gmlp" and self.readout == "scaled":
            self._check_among_nodes("outputs", self.outputs)

    def _check_among_nodes(self, name: str, count: int) -> None:
        if count > self.nodes:
            raise InputError(f"{name} is {count} but the cell has {self.nodes} nodes; add nodes")

    @property
    def inputs(self) -> int:
        """Input planes in all."""
        return self.pixels + self.externals

    @property
    def size(self) -> int:
        """Nodes in all, which are the rows of the matrix."""
        if self.core == "gmlp" or (self.core == "elman" and self.readout == "linear"):
            return self.nodes
        return self.nodes + self.outputs

    @property
    def window_offsets(self) -> list[tuple[int, int]]:
        """The (row, column) steps to the pixels of the window, in reading order."""
        return sorted([(0, 0), *OFFSETS[self.window]])

    @property
    def input_columns(self) -> int:
        """Columns of the matrix that take inputs."""
        return self.pixels * (self.window + 1) + self.externals

    def mask(self, neighbours: int) -> np.ndarray:
        """Tell which entries of the cell's matrix are free.

        Parameters
        ----------
        neighbours : int
            How many neighbours a cell has on its lattice.

        Returns
        -------
        ndarray of bool, of shape (size, input_columns + neighbours * connectors + 2 * size)
            A row for each node, and a column for each entry of ``z``.
        """
        hidden = slice(0, self.nodes)
        output_layer = slice(self.nodes, self.size)

        from_outside = np.zeros((self.size, self.input_columns + neighbours * self.connectors), bool)
        from_outside[hidden] = True

        recurrent = self.nodes if self.recurrent is None else self.recurrent
        from_last_iteration = np.zeros((self.size, self.size), bool)
        from_last_iteration[hidden, :recurrent] = True
        if self.core == "elman-feedback":
            from_last_iteration[hidden, output_layer] = True

        if self.core == "gmlp":
            from_this_iteration = np.tri(self.size, k=-1, dtype=bool)
        else:
            from_this_iteration = np.zeros((self.size, self.size), bool)
            from_this_iteration[output_layer, hidden] = True
        return np.hstack([from_outside, from_last_iteration, from_this_iteration])

    def readout_mask(self) -> np.ndarray:
        """Tell which entries of the read-out's matrix are free.

        Returns
        -------
        ndarray of bool
            A row for each output. The columns are the inputs if there is a shortcut, the nodes, and the bias.
        """
        if self.readout == "scaled":
            first_output_node = self.size - self.outputs
            return np.eye(self.outputs, self.size + 1, first_output_node, dtype=bool)
        shortcut_columns = self.input_columns if self.shortcut else 0
        mask = np.ones((self.outputs, shortcut_columns + self.size + 1), bool)
        mask[:, -1] = self.bias
        return mask


def image_cell(*, pixels: int, nodes: int, outputs: int, activation: str = "relu") -> Cell:
    """Return the cell of the image operators.

    With 8 neighbours and a multiple of 16 nodes, it runs on the tuned kernel.
    """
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
