"""A network's steps as the nodes of an ONNX graph. Tensors are (batch, planes, rows, columns), and go by name."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ommatid.errors import optional
from ommatid.network import Cell
from ommatid.network.program import MERGE_GAIN, Merge, Pool, Program, Update

_OPSET = 17
_FILE_VERSION = 8
_SAME_SIZE = [1, 1, 1, 1]
_PLANES_AXIS = 1


class OnnxGraph:
    """A graph that is being built."""

    def __init__(self) -> None:
        self._onnx = optional("onnx", "onnx", "exporting needs ONNX")
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        """Add a node, and give its output's name. Any input that is not a name becomes a constant."""
        name = name or f"{operator}{len(self._nodes)}"
        input_names = [value if isinstance(value, str) else self._constant(np.asarray(value)) for value in inputs]
        self._nodes.append(self._onnx.helper.make_node(operator, input_names, [name], **attributes))
        return name

    def _constant(self, value: np.ndarray) -> str:
        name = f"constant{len(self._constants)}"
        typed = value.astype(np.float32 if value.dtype.kind == "f" else np.int64)
        self._constants.append(self._onnx.numpy_helper.from_array(typed, name))
        return name

    def mix(self, planes: str, matrix: np.ndarray, *bias: np.ndarray) -> str:
        """Multiply each pixel's planes by a matrix, and add any bias."""
        return self.add("Conv", planes, matrix[..., None, None], *bias)

    def scale(self, planes: str, gains: np.ndarray) -> str:
        """Multiply each plane by its gain. As a convolution, that lets runtimes keep their fast memory layout."""
        return self.add("Conv", planes, gains[:, None, None, None], group=len(gains))

    def halve(self, planes: str) -> str:
        """Average 2x2 pixels into one."""
        return self.add("AveragePool", planes, kernel_shape=[2, 2], strides=[2, 2])

    def double(self, planes: str) -> str:
        """Repeat each pixel 2x2."""
        factors = [1.0, 1.0, 2.0, 2.0]
        # Every default is spelled out, since OpenCV assumes none.
        how = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return self.add("Resize", planes, "", factors, **how)

    def to_bytes(self, inputs: dict[str, int], outputs: dict[str, int], description: str) -> bytes:
        """Return the file.

        ``inputs`` and ``outputs`` give the planes of the float32 tensors that it takes and gives.
        """
        helper = self._onnx.helper

        def declare(tensors: dict[str, int]) -> list[Any]:
            return [
                helper.make_tensor_value_info(name, self._onnx.TensorProto.FLOAT, ["batch", planes, "rows", "columns"])
                for name, planes in tensors.items()
            ]

        graph = helper.make_graph(self._nodes, "ommatid", declare(inputs), declare(outputs), self._constants)
        model = helper.make_model(
            graph,
            producer_name="ommatid",
            doc_string=description,
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_FILE_VERSION,
        )
        return model.SerializeToString()


class _State(NamedTuple):
    """The state is ``gain`` times the tensor ``active``. The gain is folded into whichever weights come next."""

    active: str
    gain: np.ndarray


def add_network(graph: OnnxGraph, program: Program, weights: np.ndarray, planes: str) -> str:
    """Add an image cell's steps on ``planes``, whose sides are multiples of the alignment. Gives the outputs."""
    filters = program.filters(weights.astype(float))

    levels = {1: planes}
    for spacing in program.levels[1:]:
        levels[spacing] = graph.halve(levels[spacing // 2])
    # What the inputs add to the nodes is the same for one matrix at one spacing. It includes the first bias.
    drives = {
        (spacing, matrix): graph.add("Conv", levels[spacing], filters.inputs[matrix], filters.bias[0], pads=_SAME_SIZE)
        for spacing, matrix in dict.fromkeys(zip(program.spacings, program.matrices, strict=True))
    }

    state = _State("", np.ones(program.cell.size))
    stack = []
    for step in program.steps:
        match step:
            case Pool():
                stack.append(state)
                state = _State(graph.halve(state.active), state.gain)
            case Merge():
                doubled = graph.double(graph.scale(*state))
                both = graph.add("Add", graph.scale(*stack.pop()), doubled)
                state = _State(both, np.full_like(state.gain, MERGE_GAIN))
            case Update(spacing, iteration, matrix):
                net = drives[spacing, matrix]
                if iteration > 0:
                    taps = filters.state[matrix] * state.gain[:, None, None]
                    bias = filters.bias[iteration] - filters.bias[0]
                    net = graph.add("Add", graph.add("Conv", state.active, taps, bias, pads=_SAME_SIZE), net)
                gain = filters.gain[iteration]
                state = _State(_activate(graph, program.cell, net, filters.earlier[matrix] * gain), gain)
    return graph.mix(state.active, filters.readout[:, :-1] * state.gain, filters.readout[:, -1])


def _activate(graph: OnnxGraph, cell: Cell, net: str, earlier: np.ndarray) -> str:
    """Activate the nodes in layers, since those that see ``earlier`` ones of this iteration must wait for them."""
    activation = {"relu": "Relu", "tanh": "Tanh"}[cell.activation]
    layer_ends = list(range(1, cell.size + 1)) if cell.core == "gmlp" else sorted({cell.nodes, cell.size})
    if len(layer_ends) == 1:
        return graph.add(activation, net)

    active = graph.add(activation, graph.add("Slice", net, [0], [layer_ends[0]], [_PLANES_AXIS]))
    for start, end in pairwise(layer_ends):
        from_outside = graph.add("Slice", net, [start], [end], [_PLANES_AXIS])
        from_earlier = graph.mix(active, earlier[start:end, :start])
        layer = graph.add(activation, graph.add("Add", from_outside, from_earlier))
        active = graph.add("Concat", active, layer, axis=_PLANES_AXIS)
    return active
