"""An image operator as an ONNX graph, with free height and width and its standardisation inside."""

from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from ommatid.errors import optional
from ommatid.intensity import full_scale
from ommatid.io.outputs import PathLike, replacing
from ommatid.network.lattice import OFFSETS
from ommatid.network.program import MERGE_GAIN
from ommatid.operators.codings import Tones

if TYPE_CHECKING:
    from ommatid.operators.model import Operator

_OPSET, _FILE_VERSION = 17, 8
ABOUT = (
    "The input 'image' is float32 (batch, channels, rows, columns), with 8-bit values divided by 255 and 16-bit "
    "values by 65535. The output 'result' holds the targets' values."
)


class _Graph:
    """Calling it adds a node and gives its output's name. Any input that is not a name is a constant."""

    def __init__(self, onnx: Any) -> None:
        self.onnx, self.nodes, self.constants = onnx, list[Any](), list[Any]()

    def __call__(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        name = name or f"{operator}{len(self.nodes)}"
        names = [own if isinstance(own, str) else self._constant(np.asarray(own)) for own in inputs]
        self.nodes.append(self.onnx.helper.make_node(operator, names, [name], **attributes))
        return name

    def _constant(self, value: np.ndarray) -> str:
        typed = value.astype(np.float32 if value.dtype.kind == "f" else np.int64)
        self.constants.append(self.onnx.numpy_helper.from_array(typed, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def mix(self, planes: str, matrix: np.ndarray, *bias: np.ndarray) -> str:
        """A matrix times each pixel's planes."""
        return self("Conv", planes, matrix[..., None, None], *bias)

    def scale(self, planes: str, gains: np.ndarray) -> str:
        """As a convolution, so that runtimes keep their fast memory layout."""
        return self("Conv", planes, gains[:, None, None, None], group=len(gains))

    def halve(self, planes: str) -> str:
        return self("AveragePool", planes, kernel_shape=[2, 2], strides=[2, 2])


def _standardised(graph: _Graph, model: "Operator") -> str:
    def mean(planes: str) -> str:
        """One axis at a time, which keeps float32 sums accurate."""
        return graph("ReduceMean", graph("ReduceMean", planes, axes=[3]), axes=[2])

    standard = model.standardisation
    deviation = np.reshape(standard.deviation, (-1, 1, 1))
    if not standard.relative:
        return graph("Div", graph("Sub", "image", np.reshape(standard.mean, (-1, 1, 1))), deviation)
    centred = graph("Sub", "image", mean("image"))
    return graph("Div", centred, graph("Max", graph("Sqrt", mean(graph("Mul", centred, centred))), deviation))


def _padded(graph: _Graph, planes: str, step: int) -> str:
    """Mirrored at the bottom and right up to a multiple of ``step``, however small the image."""
    for axis in (3, 2):
        length = graph("Gather", graph("Shape", "image"), axis)
        places = graph("Range", 0, graph("Mul", graph("Div", graph("Add", length, step - 1), step), step), 1)
        places = graph("Mod", places, graph("Mul", length, 2))
        mirrored = graph("Sub", graph("Sub", graph("Mul", length, 2), 1), places)
        planes = graph("Gather", planes, graph("Min", places, mirrored), axis=axis)
    return planes


def _kernels(model: "Operator", matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cell's matrix as 3x3 kernels: over the inputs, and over the last state."""
    cell, offsets = model.network.cell, OFFSETS[model.network.lattice.neighbours]
    pixels = np.zeros((cell.size, cell.pixels, 3, 3))
    state = np.zeros((cell.size, cell.size, 3, 3))
    windows = matrix[:, : cell.input_columns].reshape(cell.size, cell.pixels, -1)
    for place, (y, x) in enumerate(cell.window_offsets):
        pixels[..., 1 + y, 1 + x] = windows[..., place]
    for place, (y, x) in enumerate(offsets):
        columns = matrix[:, cell.input_columns + place * cell.connectors :]
        state[:, : cell.connectors, 1 + y, 1 + x] = columns[:, : cell.connectors]
    state[..., 1, 1] = matrix[:, -2 * cell.size : -cell.size]
    return pixels, state


def _activated(graph: _Graph, model: "Operator", net: str, earlier: np.ndarray) -> str:
    """Nodes that see ``earlier`` ones of this iteration wait for them."""
    cell = model.network.cell
    activation = {"relu": "Relu", "tanh": "Tanh"}[cell.activation]
    ends = range(1, cell.size + 1) if cell.core == "gmlp" else sorted({cell.nodes, cell.size})
    active = graph(activation, graph("Slice", net, [0], [ends[0]], [1]) if len(ends) > 1 else net)
    for start, end in pairwise(ends):
        own = graph("Add", graph("Slice", net, [start], [end], [1]), graph.mix(active, earlier[start:end, :start]))
        active = graph("Concat", active, graph(activation, own), axis=1)
    return active


def _outputs(graph: _Graph, model: "Operator", planes: str) -> str:
    """The state is ``gain`` times the tensor ``active``. The gain goes into whichever weights come next."""
    network = model.network
    matrices = model.network.layout.split(model.weights.astype(float))
    pixels, recurrent = _kernels(model, matrices["cell"])
    drives, saved, active, gain = {}, {}, "", np.ones(network.cell.size)
    for spacing in sorted(set(network.spacings)):
        planes = graph.halve(planes) if spacing > 1 else planes
        drives[spacing] = graph("Conv", planes, pixels, matrices["bias"][:, 0], pads=[1] * 4)
    for t, (before, spacing) in enumerate(pairwise((1, *network.spacings))):
        if spacing > before:
            saved[before], active = (active, gain), graph.halve(active)
        elif spacing < before:
            options = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            doubled = graph("Resize", graph.scale(active, gain), "", [1.0, 1.0, 2.0, 2.0], **options)
            active = graph("Add", graph.scale(*saved[spacing]), doubled)
            gain = np.full_like(gain, MERGE_GAIN)
        net, bias = drives[spacing], matrices["bias"][:, t] - matrices["bias"][:, 0]
        if t:
            net = graph("Add", graph("Conv", active, recurrent * gain[:, None, None], bias, pads=[1] * 4), net)
        gain = matrices["gain"][:, t]
        active = _activated(graph, model, net, matrices["cell"][:, -len(gain) :] * gain)
    outputs = graph.mix(active, matrices["readout"][:, :-1] * gain, matrices["readout"][:, -1])
    return graph("Slice", outputs, [0, 0], graph("Shape", "image", start=2), [2, 3])


def _decode(graph: _Graph, model: "Operator", outputs: str, planes: str) -> dict[str, int]:
    """Add the graph's outputs, and give their names and channels."""
    coding = model.coding
    if isinstance(coding, Tones):
        linear = np.array(coding.linear) * full_scale(coding.dtype)
        scale = coding.spread * full_scale(coding.dtype)
        tones = graph("Add", graph("Mul", outputs, scale), graph.mix(planes, linear[:, :-1], linear[:, -1]))
        if np.dtype(coding.dtype).kind in "iu":
            limits = np.iinfo(np.dtype(coding.dtype))
            tones = graph("Clip", graph("Round", tones), float(limits.min), float(limits.max))
        graph("Identity", tones, name="result")
        return {"result": coding.outputs}
    values = graph("Gather", np.array(coding.values, float), graph("ArgMax", outputs, axis=1, keepdims=0))
    graph("Transpose", values, perm=[0, 3, 1, 2], name="result")
    graph("Softmax", outputs, axis=1, name="probabilities")
    return {"result": len(coding.values[0]), "probabilities": coding.outputs}


def export_onnx(model: "Operator", path: PathLike) -> None:
    """Write the model as `ABOUT` describes. One that gives classes also has the output ``probabilities``."""
    onnx = optional("onnx", "onnx", "exporting needs ONNX")
    graph, helper = _Graph(onnx), onnx.helper
    planes = _standardised(graph, model)
    outputs = _outputs(graph, model, _padded(graph, planes, max(model.network.spacings)))
    ends = {"image": model.standardisation.channels} | _decode(graph, model, outputs, planes)
    image, *results = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", channels, "rows", "columns"])
        for name, channels in ends.items()
    )
    whole = helper.make_graph(graph.nodes, "ommatid", [image], results, graph.constants)
    versions = {"opset_imports": [helper.make_opsetid("", _OPSET)], "ir_version": _FILE_VERSION}
    with replacing(path) as partial:
        partial.write_bytes(
            helper.make_model(whole, producer_name="ommatid", doc_string=ABOUT, **versions).SerializeToString()
        )
