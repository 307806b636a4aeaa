"""Pictures of what a detector found, and of what it learned."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageDraw

from ommatid.detection.class_detector import ClassDetector
from ommatid.detection.detector import Detector
from ommatid.detection.saving import fuzzy_layers
from ommatid.detection.soft_layers import PATCH, PROTOTYPES, LinearOutput, SoftFeatures
from ommatid.intensity.viewing import CLASS_COLOURS, viewable
from ommatid.io import Boxes
from ommatid.io.figures import write_figure


def draw_boxes(image: np.ndarray, found: Boxes, labels: Sequence[str]) -> np.ndarray:
    """Return the image in 8-bit RGB at full contrast, with each class's boxes in one colour.

    Several classes are named.
    """
    picture = PIL.Image.fromarray(np.rint(255 * viewable(image)).astype(np.uint8))
    pen, line = PIL.ImageDraw.Draw(picture), 1 + max(picture.size) // 1000
    for (x, y, width, height), label in zip(found.boxes, found.labels, strict=True):
        colour = CLASS_COLOURS[labels.index(label) % len(CLASS_COLOURS)]
        pen.rectangle((x, y, x + width, y + height), outline=colour, width=line)
        if len(labels) > 1:
            pen.text((x, y - 12 * line), label, colour, font_size=10 * line, stroke_width=1, stroke_fill="black")
    return np.array(picture)


def _views(finder: ClassDetector) -> tuple[np.ndarray, np.ndarray]:
    """Return the first layer's prototypes, and one picture for each neuron of the last."""
    if isinstance(finder.features, SoftFeatures) and isinstance(finder.output, LinearOutput):
        patches = finder.features.prototypes.reshape(-1, PATCH, PATCH)
        weights = finder.output.weights[0]
        # Each cell shows the prototypes, weighted by how much they count there.
        cells = np.einsum("rck,kyx->rycx", weights[..., :PROTOTYPES], patches)
        return patches, cells.reshape(1, len(weights) * PATCH, -1)
    layers = fuzzy_layers(finder)
    return layers[0].weights[..., 0], layers[-1].weights.mean(axis=3)


def draw_prototypes(path: Path, detector: Detector) -> None:
    from matplotlib.figure import Figure
    from skimage.util import montage

    figure = Figure(figsize=(6, 3 * len(detector.finders)), layout="constrained")
    rows = figure.subplots(len(detector.finders), 2, squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for row, finder in zip(rows, detector.finders, strict=True):
        for view, pictures, layer in zip(row, _views(finder), ("first", "last"), strict=True):
            view.imshow(montage(pictures.astype(float), fill=np.nan, padding_width=1), cmap="gray")
            view.set_title(f"{finder.label}: {layer} layer", parse_math=False)
    write_figure(path, figure)
