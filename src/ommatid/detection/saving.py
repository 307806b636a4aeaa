"""One class's detector as the settings and arrays of a model file."""

from typing import Any

import numpy as np

from ommatid.detection.class_detector import ClassDetector, Features, HeldOut, Output
from ommatid.detection.classical import ClassicalLayer
from ommatid.detection.fuzzy import FuzzyFeatures, FuzzyLayer, FuzzyOutput, Layer
from ommatid.detection.geometry import Geometry
from ommatid.detection.soft_layers import PATCH, PROTOTYPES, LinearOutput, SoftFeatures
from ommatid.io.model_file import ModelFile


def class_settings(finder: ClassDetector) -> dict[str, Any]:
    geometry = finder.geometry
    return {
        "label": finder.label,
        "geometry": {
            "scale": geometry.scale,
            "size": geometry.size,
            "zooms": geometry.zooms,
            "rotate": geometry.rotate,
        },
        "floor": finder.floor,
        "threshold": finder.threshold,
        "fuzzy_layers": [[layer.radius, _second_range(layer)] for layer in fuzzy_layers(finder)],
        "classical": any(isinstance(layer, ClassicalLayer) for layer in fuzzy_layers(finder)),
        "votes": finder.votes,
        "held_out": finder.held_out and list(finder.held_out),
    }


def _second_range(layer: Layer) -> float:
    return layer.brightness if isinstance(layer, FuzzyLayer) else layer.selectivity


def class_arrays(finder: ClassDetector) -> dict[str, np.ndarray]:
    arrays = {f"layer{depth}": layer.weights for depth, layer in enumerate(fuzzy_layers(finder))}
    if finder.spread is not None:
        arrays["spread"] = finder.spread
    if isinstance(finder.features, SoftFeatures) and isinstance(finder.output, LinearOutput):
        arrays["prototypes"] = finder.features.prototypes
        arrays["weights"] = finder.output.weights
        arrays["biases"] = finder.output.biases
    return arrays


def class_detector(file: ModelFile, *, colour: bool) -> ClassDetector:
    """Make a finder from one class's part of a file.

    Raise ValueError unless its arrays fit each other and the planes.
    """
    settings = file.settings
    planes = 3 if colour else 1
    features: Features
    output: Output
    if settings["fuzzy_layers"]:
        *hidden, last = _fuzzy_layers(file)
        features = FuzzyFeatures(tuple(hidden))
        output = FuzzyOutput(last)
    else:
        features = SoftFeatures(file.array("prototypes", PROTOTYPES, PATCH**2))
        output = LinearOutput(file.array("weights", 5, None, None, PROTOTYPES + 1 + planes), file.array("biases", 5))

    stated = settings["geometry"]
    geometry = Geometry(stated["scale"], stated["size"], stated["zooms"], stated["rotate"])
    width, height = geometry.size
    if not min(geometry.scale, width, height, min(geometry.zooms), settings["floor"]) > 0:
        raise ValueError("a size is not above 0")
    return ClassDetector(
        label=settings["label"],
        geometry=geometry,
        floor=settings["floor"],
        features=features,
        output=output,
        threshold=settings["threshold"],
        spread=file.array("spread", 2, 2) if "spread" in file.arrays else None,
        votes=settings["votes"],
        held_out=settings["held_out"] and HeldOut(*settings["held_out"]),
    )


def _fuzzy_layers(file: ModelFile) -> list[Layer]:
    kind = ClassicalLayer if file.settings["classical"] else FuzzyLayer
    layers: list[Layer] = []
    planes = 1
    for depth, (radius, second_range) in enumerate(file.settings["fuzzy_layers"]):
        if radius < 0:
            raise ValueError("a radius is negative")
        layers.append(kind(file.array(f"layer{depth}", None, None, None, planes), radius, second_range))
        planes = len(layers[-1].weights)
    return layers


def fuzzy_layers(finder: ClassDetector) -> list[Layer]:
    """Return all the layers of the paper's network; none for the default."""
    if isinstance(finder.features, FuzzyFeatures) and isinstance(finder.output, FuzzyOutput):
        return [*finder.features.layers, finder.output.layer]
    return []
