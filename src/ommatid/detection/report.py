"""Pictures of what a detector found, and of what it learned."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageDraw

from ommatid.detection.class_detector import ClassDetector
from ommatid.detection.detector import Detector, fuzzy_layers
from ommatid.detection.soft_layers import PATCH, PROTOTYPES, LinearOutput, SoftFeatures
from ommatid.io import Boxes
from ommatid.io.figures import write_figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#E69F00", "#56B4E9", "#009E73", "#F0E442", "#CC79A7", "#D55E00", "#0072B2")


def draw_boxes(image: np.ndarray, found: Boxes, labels: Sequence[str]) -> np.ndarray:
    """The image in 8-bit RGB at full contrast, with each class's boxes in one colour. Several classes are named."""
    values = np.atleast_3d(image).astype(np.float32)
    values = values if values.shape[2] == 3 else values.mean(axis=2)
    low, high = np.percentile(values[::3, ::3], [0.05, 99.95])
    scaled = (values - low) * (255 / (high - low)) if high > low else np.full_like(values, 128)
    picture = PIL.Image.fromarray(scaled.clip(0, 255).astype(np.uint8)).convert("RGB")
    pen, line = PIL.ImageDraw.Draw(picture), 1 + max(picture.size) // 1000
    for (x, y, width, height), label in zip(found.boxes, found.labels, strict=True):
        colour = _COLOURS[labels.index(label) % len(_COLOURS)]
        pen.rectangle((x, y, x + width, y + height), outline=colour, width=line)
        if len(labels) > 1:
            pen.text((x, y - 12 * line), label, colour, font_size=10 * line, stroke_width=1, stroke_fill="black")
    return np.array(picture)


def _views(finder: ClassDetector) -> tuple[np.ndarray, np.ndarray]:
    """The first layer's prototypes, and one picture for each neuron of the last."""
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
