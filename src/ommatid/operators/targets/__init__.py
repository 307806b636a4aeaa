"""The kinds of thing that an operator learns."""

from collections.abc import Callable
from typing import Any

from ommatid.io.model_file import NewerReleaseError
from ommatid.operators.targets.base import Batch, Decoder, Piece, Target, Value
from ommatid.operators.targets.classes import ClassTarget
from ommatid.operators.targets.guess import guess_target, holds_classes
from ommatid.operators.targets.images import ImageTarget
from ommatid.operators.targets.objects import ObjectTarget

__all__ = [
    "Batch",
    "ClassTarget",
    "Decoder",
    "ObjectTarget",
    "Piece",
    "Target",
    "Value",
    "guess_target",
    "holds_classes",
    "target_from_settings",
]

# How to open each kind that a model file may name.
_KINDS: dict[str, Callable[[dict[str, Any]], Target]] = {
    "mask": ClassTarget.from_settings,
    "classes": ClassTarget.from_settings,
    "objects": ClassTarget.from_settings,
    "instances": ObjectTarget.from_settings,
    "image": ImageTarget.from_settings,
}


def target_from_settings(settings: dict[str, Any]) -> Target:
    """Make a target from what `Target.to_settings` has given."""
    kind = settings["kind"]
    if kind not in _KINDS:
        raise NewerReleaseError(f"its target is of the kind {kind!r}")
    return _KINDS[kind](settings)
