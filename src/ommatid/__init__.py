"""Learn an image operator from a few before/after pairs with a tiny cellular recurrent network."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ommatid.errors import InputError

if TYPE_CHECKING:
    from ommatid.detection import Detector, train_detector
    from ommatid.models import load
    from ommatid.operators.model import Operator
    from ommatid.operators.recipes import Design
    from ommatid.operators.training import train
    from ommatid.registration import register, register_stack
    from ommatid.sequences import FaceRecogniser, Forecaster, enrol_faces, train_forecaster
    from ommatid.trained import TrainedNetwork, train_network

__all__ = [
    "Design",
    "Detector",
    "FaceRecogniser",
    "Forecaster",
    "InputError",
    "Operator",
    "TrainedNetwork",
    "enrol_faces",
    "load",
    "register",
    "register_stack",
    "train",
    "train_detector",
    "train_forecaster",
    "train_network",
]

# Imported on first use, so that the command starts fast.
_HOMES = {
    "FaceRecogniser": "sequences",
    "Forecaster": "sequences",
    "enrol_faces": "sequences",
    "train_forecaster": "sequences",
    "Design": "operators.recipes",
    "Operator": "operators.model",
    "TrainedNetwork": "trained",
    "load": "models",
    "train_detector": "detection",
    "Detector": "detection",
    "register": "registration",
    "register_stack": "registration",
    "train": "operators.training",
    "train_network": "trained",
}


def __getattr__(name: str) -> Any:
    if name in ("io", "metrics", "network", "trainers", "warps"):
        return import_module(f"ommatid.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'ommatid' has no attribute {name!r}")
    return getattr(import_module(f"ommatid.{_HOMES[name]}"), name)
