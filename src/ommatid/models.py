"""Opening a model file of any kind."""

from importlib import import_module
from typing import Any

from ommatid.errors import InputError
from ommatid.io import model_file
from ommatid.io.outputs import PathLike

# For each kind: its module, its class, and the command that applies it.
_KINDS = {
    "operator": ("operators.model", "Operator", "ommatid apply"),
    "detector": ("detection", "Detector", "ommatid detect apply"),
    "forecaster": ("sequences", "Forecaster", "ommatid forecast apply"),
    "faces": ("sequences", "FaceRecogniser", "ommatid.load in Python"),
    "network": ("trained", "TrainedNetwork", "ommatid.load in Python"),
    "warp": ("warps.learned", "LearnedWarp", "ommatid.load in Python"),
}


def load(path: PathLike, *, kind: str | None = None) -> Any:
    """Open a saved model. With ``kind``, refuse a model of any other."""
    with model_file.opened(path) as file:
        if file.kind in _KINDS and kind in (None, file.kind):
            module, name, _ = _KINDS[file.kind]
            return getattr(import_module(f"ommatid.{module}"), name).from_file(file)
    remedy = f"use {_KINDS[file.kind][2]}" if file.kind in _KINDS else "upgrade ommatid"
    raise InputError(f"{path} is a model of the kind {file.kind!r}; {remedy}")
