"""An operator as one ONNX file: its standardisation, its network and its decoding, for any height and width."""

import numpy as np

from ommatid.backends.onnx import OnnxGraph, add_network
from ommatid.backends.onnx_tensors import COLUMNS, ROWS, Tensor
from ommatid.intensity.standardisation import Standardisation
from ommatid.network.program import Program
from ommatid.operators.engine import CANVAS_CERTAINTY
from ommatid.operators.export_statistics import standardise
from ommatid.operators.magnification import Magnification
from ommatid.operators.targets import Target

_IMAGE = "image"


def about(target: Target, magnification: Magnification) -> str:
    """Return what the file takes and gives."""
    sizes = ""
    if magnification.pixel_size:
        sizes += f" The training images had pixels of {magnification.pixel_size:.4g} micrometres."
    if magnification.zoom != 1:
        sizes += f" Resize such images by {magnification.zoom:.3f} first."
    return (
        "The input 'image' is float32 (batch, channels, rows, columns), with 8-bit values divided by 255 and 16-bit "
        f"values by 65535. {target.about_export}{sizes}"
    )


def to_onnx(
    standardisation: Standardisation,
    program: Program,
    weights: np.ndarray,
    target: Target,
    magnification: Magnification,
) -> bytes:
    """Return the file's content, as `about` describes it."""
    graph = OnnxGraph()
    image = Tensor(graph, _IMAGE)
    planes, canvas = standardise(image, standardisation)
    outputs = Tensor(graph, add_network(graph, program, weights, _padded(planes, program.alignment).name))
    for axis in (ROWS, COLUMNS):
        outputs = outputs.node("Gather", image.length(axis).count_up(), axis=axis)
    if canvas and target.canvas_class is not None:
        outputs = outputs + canvas * (CANVAS_CERTAINTY * np.eye(target.outputs)[target.canvas_class])
    results = target.export(graph, outputs.name, planes.name)
    return graph.to_bytes({_IMAGE: standardisation.channels}, results, about(target, magnification))


def _padded(planes: Tensor, alignment: int) -> Tensor:
    """Mirrored at the bottom and the right, as the engine does it. ONNX's own Pad fails on tiny images."""
    for axis in (COLUMNS, ROWS):
        length = planes.length(axis)
        blocks = length.node("Add", alignment - 1).node("Div", alignment)
        places = blocks.node("Mul", alignment).count_up()

        # The image and its mirror image repeat with a period of twice its length.
        period = length.node("Mul", 2)
        forwards = places.node("Mod", period)
        backwards = period.node("Sub", 1).node("Sub", forwards)
        planes = planes.node("Gather", forwards.node("Min", backwards), axis=axis)
    return planes
