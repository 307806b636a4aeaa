"""An operator as one ONNX file: its standardisation, its network and its decoding, for any height and width."""

import numpy as np

from ommatid.backends.onnx import OnnxGraph, add_network
from ommatid.intensity.standardisation import Standardisation
from ommatid.network.program import Program
from ommatid.operators.targets import Target

ABOUT = (
    "The input 'image' is float32 (batch, channels, rows, columns), with 8-bit values divided by 255 and 16-bit "
    "values by 65535. The output 'result' holds the targets' values."
)
_IMAGE = "image"
_ROWS_AXIS = 2
_COLUMNS_AXIS = 3


def to_onnx(standardisation: Standardisation, program: Program, weights: np.ndarray, target: Target) -> bytes:
    """The file's content, as `ABOUT` describes it."""
    graph = OnnxGraph()
    planes = _standardise(graph, standardisation)
    padded = _pad(graph, planes, program.alignment)
    padded_outputs = add_network(graph, program, weights, padded)
    size = graph.add("Shape", _IMAGE, start=_ROWS_AXIS)
    outputs = graph.add("Slice", padded_outputs, [0, 0], size, [_ROWS_AXIS, _COLUMNS_AXIS])
    results = target.export(graph, outputs, planes)
    return graph.to_bytes({_IMAGE: standardisation.channels}, results, ABOUT)


def _standardise(graph: OnnxGraph, standardisation: Standardisation) -> str:
    deviation = np.reshape(standardisation.deviation, (-1, 1, 1))
    if not standardisation.relative:
        centred = graph.add("Sub", _IMAGE, np.reshape(standardisation.mean, (-1, 1, 1)))
        return graph.add("Div", centred, deviation)
    centred = graph.add("Sub", _IMAGE, _mean(graph, _IMAGE))
    variance = _mean(graph, graph.add("Mul", centred, centred))
    scale = graph.add("Max", graph.add("Sqrt", variance), deviation)
    return graph.add("Div", centred, scale)


def _mean(graph: OnnxGraph, planes: str) -> str:
    """Of each plane. Taking one axis at a time keeps float32 sums accurate."""
    of_rows = graph.add("ReduceMean", planes, axes=[_COLUMNS_AXIS])
    return graph.add("ReduceMean", of_rows, axes=[_ROWS_AXIS])


def _pad(graph: OnnxGraph, planes: str, alignment: int) -> str:
    """Mirrored at the bottom and the right, as the engine does it. ONNX's own Pad fails on tiny images."""
    for axis in (_COLUMNS_AXIS, _ROWS_AXIS):
        length = graph.add("Gather", graph.add("Shape", _IMAGE), axis)
        blocks = graph.add("Div", graph.add("Add", length, alignment - 1), alignment)
        places = graph.add("Range", 0, graph.add("Mul", blocks, alignment), 1)

        # The image and its mirror image repeat with a period of twice its length.
        period = graph.add("Mul", length, 2)
        forwards = graph.add("Mod", places, period)
        backwards = graph.add("Sub", graph.add("Sub", period, 1), forwards)
        planes = graph.add("Gather", planes, graph.add("Min", forwards, backwards), axis=axis)
    return planes
