"""Numbered objects. Beside a mask, the network gives what `ommatid.objects.fields` describes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ommatid.backends.onnx import OnnxGraph
from ommatid.errors import InputError
from ommatid.intensity.planes import channel_count
from ommatid.operators.targets.base import Batch, Decoder, Illustration, Piece, Target, Value
from ommatid.operators.targets.classes import ClassTarget, value_keys

if TYPE_CHECKING:
    from ommatid.objects.flows import FlowRule

# The cell learns objects best up to this inscribed radius. Images of much thicker ones are reduced to it.
_BEST_RADIUS = 12.0
_LEAST_REDUCTION = 0.8
# No reduction takes the smallest tenth of the objects below this radius.
_LEAST_RADIUS = 3.0
# Of the squared errors of the distance and of the flow.
_WEIGHTS = np.array([20, 8, 8], np.float32)[:, None, None]
_BACKGROUND_SHARE = 0.1
# A part under this share of the median area joins what it touches.
_SPECK = 0.12
# Neither that nor the least area of an object exceeds this share of what all but a few labelled objects have.
_SHARE_OF_SMALL = 0.6
_FEW_PERCENT = 5
_FLOOR = 0.3
_RULE_KEYS = ("inside", "crowd", "core", "least_area", "least_certainty", "speck", "floor")


@dataclass(frozen=True)
class ObjectTarget(ClassTarget):
    """Its outputs are the background's, the objects', the distance, and the flow down and right.

    The kernels are imported where they are used, since Numba takes a while to load.

    Attributes
    ----------
    zoom : float
        The network sees images at this share of their size.
    area : float
        That of the median training object, in the network's pixels.
    thresholds : tuple
        The first arguments of `FlowRule`.
    """

    kind: str = "instances"
    dtype: str = "uint16"
    values: Sequence[Sequence[float]] = ((0,), (1,))
    background: int = 0
    rule: str = "nonzero"
    zoom: float = 1.0
    area: float = 0.0
    thresholds: tuple[Any, ...] = (0.5, 3, 0.6, 0.0, 0.0, 0.0, _FLOOR)

    @classmethod
    def for_truths(cls, truths: Sequence[np.ndarray], names: Sequence[str]) -> "ObjectTarget":
        """Return a target that knows the size of these truths' objects."""
        from ommatid.objects.fields import inscribed_radii

        labels = [numbered(truth, name, quiet=False) for truth, name in zip(truths, names, strict=True)]
        radii = np.concatenate([inscribed_radii(image) for image in labels])
        if len(radii) == 0:
            return cls()
        zoom = float(max(_BEST_RADIUS / np.median(radii), _LEAST_RADIUS / np.percentile(radii, 10)))
        zoom = zoom if zoom < _LEAST_REDUCTION else 1.0
        area = float(np.median(np.concatenate([np.bincount(plane.ravel())[1:] for plane in labels]))) * zoom**2
        return cls(zoom=zoom, area=area)

    def with_thresholds(self, decoding: tuple, share: float, certainty: float, small_area: float) -> "ObjectTarget":
        """Return it with a `FlowRule`'s first three arguments, and with a least area and certainty of an object.

        The area is a ``share`` of the median's, unless that would drop objects of the ``small_area``.
        """
        least_area, speck = (min(part * self.area, _SHARE_OF_SMALL * small_area) for part in (share, _SPECK))
        return replace(self, thresholds=(*decoding, least_area, certainty, speck, _FLOOR))

    @property
    def outputs(self) -> int:
        return 5

    @property
    def kind_option(self) -> str:
        return "objects"

    @property
    def label_colours(self) -> None:
        return None

    def flow_rule(self, enlargement: float = 1.0) -> "FlowRule":
        """Return the rule that turns its planes into objects, once they are enlarged so much."""
        from ommatid.objects.flows import FlowRule

        return replace(FlowRule(*self.thresholds), enlargement=enlargement)

    def describe(self) -> str:
        return f"numbered objects of about {self.area / self.zoom**2:,.0f} pixels"

    def describe_background(self) -> str:
        return ""

    def with_background(self, value: Value) -> Target:
        return Target.with_background(self, value)

    def to_settings(self) -> dict[str, Any]:
        thresholds = dict(zip(_RULE_KEYS, self.thresholds, strict=True))
        return {"kind": self.kind, "zoom": self.zoom, "area": self.area} | thresholds

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> "ObjectTarget":
        """Make a target from what `to_settings` has given."""
        return cls(zoom=settings["zoom"], area=settings["area"], thresholds=tuple(settings[key] for key in _RULE_KEYS))

    def read_strokes(self, strokes: Sequence[np.ndarray], names: Sequence[str]) -> list[tuple[np.ndarray, np.ndarray]]:
        return Target.read_strokes(self, strokes, names)

    def for_loss(self, truth: np.ndarray, encoded: np.ndarray) -> np.ndarray:
        from ommatid.objects.fields import fields

        return np.dstack([encoded.astype(np.float16), fields(numbered(truth, "a target"))])

    def for_score(self, truth: np.ndarray, name: str) -> np.ndarray:
        return numbered(truth, name)

    def landmarks(self, for_loss: np.ndarray) -> np.ndarray:
        """Return the objects' deepest pixels, so that a small one is shown about as often as a large one."""
        return for_loss[..., 1] == 1

    def whole_objects(self, mask: np.ndarray, truth: np.ndarray) -> np.ndarray:
        labels = numbered(truth, "a target")
        is_mostly_in = 2 * np.bincount(labels.ravel(), mask.ravel()) > np.bincount(labels.ravel())
        return np.where(labels > 0, is_mostly_in[labels], mask)

    def to_planes(self, encoded: np.ndarray) -> np.ndarray:
        return encoded[None] if encoded.ndim == 2 else np.moveaxis(encoded, 2, 0).astype(np.float32)

    def warp(self, encoded: np.ndarray, resample: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        planes = resample(self.to_planes(encoded))
        planes[0] = planes[0] > 0.5
        return planes

    @property
    def is_geometric(self) -> bool:
        return True

    def with_turned_vectors(self, truth: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        flows = np.einsum("ij,...jyx->...iyx", matrix.astype(np.float32), truth[..., 2:, :, :])
        return np.concatenate([truth[..., :2, :, :], flows], axis=-3)

    def inherit(self, earlier: Target) -> tuple[Target, dict[int, int]]:
        if isinstance(earlier, ObjectTarget):
            return earlier, {output: output for output in range(self.outputs)}
        return self, {}

    def loss(self, outputs: np.ndarray, batch: Batch) -> tuple[float, np.ndarray]:
        """Return the loss of a mask, plus the fields' squared errors for each pixel of an object."""
        inside = batch.truth[:, :1]
        mask_loss, mask_errors = super().loss(outputs[:, :2], batch._replace(truth=inside.astype(np.int8)))
        pixels = max(1.0, float((batch.counted * (inside + _BACKGROUND_SHARE)).sum()))
        residuals = (outputs[:, 2:] - batch.truth[:, 1:]) * batch.counted
        weighted = residuals * (_WEIGHTS / np.float32(pixels))
        return mask_loss + float((weighted * residuals).sum()), np.concatenate([mask_errors, 2 * weighted], axis=1)

    def ideal_outputs(self, batch: Batch) -> np.ndarray:
        of_mask = super().ideal_outputs(batch._replace(truth=batch.truth[:, :1].astype(np.int8)))
        return np.concatenate([of_mask, batch.truth[:, 1:]], axis=1)

    def decode(self, outputs: np.ndarray, planes: np.ndarray) -> np.ndarray:
        raise NotImplementedError("objects reach beyond a tile, so an ObjectFinder numbers them")

    def probabilities(self) -> Decoder:
        raise InputError("this model gives numbered objects, which have no probabilities; train with --kind mask")

    def score(self, pieces: Iterable[Piece]) -> dict[str, float]:
        """See `ommatid.objects.matching.scores`."""
        from ommatid.objects.matching import Overlaps, scores

        return scores(Overlaps.of(*piece) for piece in pieces)

    def illustrate(self, result: np.ndarray, encoded: np.ndarray) -> Illustration:
        from ommatid.objects.drawing import coloured
        from ommatid.objects.matching import Overlaps

        is_unmatched = [
            np.append(False, Overlaps.of(*pair).best == 0) for pair in ((result, encoded), (encoded, result))
        ]
        errors = np.ones((*result.shape, 3))
        errors[is_unmatched[1][encoded]] = (0.1, 0.3, 0.85)
        errors[is_unmatched[0][result]] = (0.85, 0.1, 0.1)
        return Illustration(coloured(encoded), coloured(result), errors, "Wrong (red) and missed (blue)")

    def overlay(self, result: np.ndarray, image: np.ndarray) -> np.ndarray:
        from ommatid.objects.drawing import outlined

        return outlined(result, image)

    @property
    def about_export(self) -> str:
        resizing = f" Resize images by {self.zoom:.3f} first." if self.zoom != 1 else ""
        return (
            "The outputs are the network's planes: 'probabilities' of background and object, the relative 'distance' "
            f"from the outline, and the 'flow' down and right. Decoding them into objects is not inside.{resizing}"
        )

    def export(self, graph: OnnxGraph, outputs: str, planes: str) -> dict[str, int]:
        identity = np.eye(self.outputs)
        graph.add("Softmax", graph.mix(outputs, identity[:2], np.zeros(2)), axis=1, name="probabilities")
        graph.add("Identity", graph.mix(outputs, identity[2:3], np.zeros(1)), name="distance")
        graph.add("Identity", graph.mix(outputs, identity[3:], np.zeros(2)), name="flow")
        return {"probabilities": 2, "distance": 1, "flow": 2}


def small_area_among(labels: Sequence[np.ndarray]) -> float:
    """Return the area that all but a few of the objects reach. Those that an image's edge has cut do not count."""
    areas = []
    for plane in labels:
        counts = np.bincount(plane.ravel())
        counts[np.concatenate([[0], plane[0], plane[-1], plane[:, 0], plane[:, -1]]).astype(int)] = 0
        areas.append(counts[counts > 0])
    whole = np.concatenate(areas) if areas else np.zeros(0)
    return float(np.percentile(whole, _FEW_PERCENT)) if len(whole) else np.inf


def numbered(truth: np.ndarray, name: str, *, quiet: bool = True) -> np.ndarray:
    """Return the truth with a number from 1 for each object. Each colour but black is a number too."""
    from ommatid.objects.pieces import renumbered

    keys = value_keys(truth)
    if channel_count(truth) > 1:
        keys = np.where(keys == 0, 0, 1 + np.unique(keys, return_inverse=True)[1].reshape(keys.shape))
    return renumbered(keys, name, quiet=quiet)
