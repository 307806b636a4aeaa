"""A class for each pixel: masks, classes, the foreground of numbered objects, and scribbles."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ommatid import metrics
from ommatid.backends.onnx import OnnxGraph
from ommatid.errors import InputError
from ommatid.intensity.planes import channel_count, full_scale
from ommatid.intensity.viewing import CLASS_COLOURS, viewable
from ommatid.operators.targets.base import Batch, Decoder, Illustration, Piece, Target, Value

UNLABELLED = -1
RULES = ("value", "scribbles", "nonzero", "tone")
# Values below this share of their type's range all look black.
_DARK_SHARE = 0.2
# How strongly a class's colour covers its inside. Its outline is covered wholly.
_TINT = 0.3


def value_keys(truth: np.ndarray) -> np.ndarray:
    """Return one number for each pixel's value or colour. A grey value and its three equal colours get the same."""
    if channel_count(truth) == 1:
        return truth.reshape(truth.shape[:2])
    red = truth[..., 0].astype(np.float64)
    # A difference of 16-bit values takes 17 bits, and a double holds three such fields exactly.
    return red + (truth[..., 1] - red) * 2.0**17 + (truth[..., 2] - red) * 2.0**34


def brightest_colour(truth: np.ndarray) -> np.ndarray:
    """Return each pixel's largest channel."""
    return np.atleast_3d(truth).max(axis=2)


def foreground(truth: np.ndarray) -> np.ndarray:
    """Return where a mask's brightest colour is above half its maximum."""
    grey = brightest_colour(truth)
    return grey > max(0, grey.max() / 2)


def value_in_words(value: Iterable[float]) -> str:
    """Return a class's grey level as text, or its colours with slashes between them."""
    return "/".join(f"{part:g}" for part in value)


def count_labels(labels: np.ndarray, class_count: int) -> np.ndarray:
    """Return how many pixels each class has."""
    return np.array([np.count_nonzero(labels == label) for label in range(class_count)], int)


def softmax(outputs: np.ndarray, axis: int) -> np.ndarray:
    """Class probabilities. None is below e^-25 of the largest, which keeps denormals out of the backward pass."""
    below_largest = outputs - outputs.max(axis=axis, keepdims=True)
    powers = np.exp(np.maximum(below_largest, -25))
    return powers / powers.sum(axis=axis, keepdims=True)


@dataclass(frozen=True)
class ClassTarget(Target):
    """The network has an output for each class, and the largest wins. Encoded truths are int8 class numbers.

    Attributes
    ----------
    kind : {"mask", "classes", "objects"}
        What the truths were taken for. The last is the foreground of numbered objects.
    dtype : str
        In which they were stored.
    values : list of list of float
        Each class's stored value, as one grey level or three colours.
    background : int
        The class that Dice scores leave out, and that a blank image or a canvas gets.
    rule : {"value", "scribbles", "nonzero", "tone"}
        How a truth is read: by value; by value, with 0 for unlabelled; zero against all else; or dark against bright.
    ground : int
        The class that holds no objects, which the model states as its background. It is the same class, except in a
        mask that is nearly all white: there a blank page is white, but the white areas are the objects to count.
    """

    kind: str
    dtype: str
    values: Sequence[Sequence[float]]
    background: int
    rule: str = "value"
    ground: int = 0

    @property
    def outputs(self) -> int:
        return len(self.values)

    @property
    def channels(self) -> int:
        return len(self.values[0])

    @property
    def class_count(self) -> int:
        return len(self.values)

    @property
    def canvas_class(self) -> int | None:
        # Strokes do not teach what lies beyond a picture.
        return None if self.sparse else self.background

    @property
    def gives_labels(self) -> bool:
        return True

    @property
    def background_class(self) -> int | None:
        return self.canvas_class if self.class_count == 2 else None

    @property
    def sparse(self) -> bool:
        return self.rule == "scribbles"

    @property
    def kind_option(self) -> str:
        return "scribbles" if self.sparse else "foreground" if self.kind == "objects" else self.kind

    @property
    def label_colours(self) -> dict[int, tuple[int, ...]] | None:
        if self.channels > 1 or self._table().max() >= _DARK_SHARE * full_scale(self.dtype):
            return None
        values = [int(value) for (value,) in self.values]
        colours = [(0, 0, 0) if value == 0 else colour for value, colour in zip(values, self._colours(), strict=True)]
        return dict(zip(values, colours, strict=True))

    @property
    def _plain_class(self) -> int:
        """The class that pictures leave plain."""
        return self.ground if self.sparse else self.background

    def _colours(self) -> list[tuple[int, ...]]:
        """Return a colour for each class. The most striking go to those after the plain one."""
        turns = [(label - self._plain_class - 1) % self.class_count for label in range(self.class_count)]
        return [CLASS_COLOURS[turn % len(CLASS_COLOURS)] for turn in turns]

    def describe_background(self) -> str:
        return f"the class with the value {value_in_words(self.values[self.ground])}"

    def with_background(self, value: Value) -> Target:
        is_named = (self._table() == np.ravel(value)).all(axis=1) if np.size(value) in (1, self.channels) else [False]
        if not np.any(is_named):
            raise InputError(
                f"background is {value_in_words(np.ravel(value))}, "
                f"which is none of the classes ({self._describe_values()}); give one of those"
            )
        label = int(np.argmax(is_named))
        return replace(self, background=label, ground=label)

    def describe(self) -> str:
        if self.kind == "objects":
            return "a mask of numbered objects' foreground"
        what = "a mask" if self.kind == "mask" else f"{self.class_count} classes"
        return f"{what} with values {self._describe_values()}"

    def _describe_values(self) -> str:
        return ", ".join(str(value[0] if len(value) == 1 else tuple(value)) for value in self.values)

    def to_settings(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "dtype": self.dtype,
            "values": self.values,
            "background": self.background,
            "rule": self.rule,
            "ground": self.ground,
        }

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> "ClassTarget":
        """Make a target from what `to_settings` has given."""
        if settings["rule"] not in RULES:
            raise ValueError(f"there is no rule {settings['rule']!r}")
        return cls(
            settings["kind"],
            settings["dtype"],
            settings["values"],
            settings["background"],
            settings["rule"],
            settings["ground"],
        )

    def encode(self, truth: np.ndarray, name: str) -> np.ndarray:
        if self.rule == "tone":
            return foreground(truth).astype(np.int8)
        if self.rule == "nonzero":
            return brightest_colour(truth != 0).astype(np.int8)

        labels = self._look_up(truth)
        unknown = self._unknown(truth, labels)
        if not unknown.any():
            return labels
        if self.kind == "mask" and not any(self.values[0]):
            # The same mask in other values, as when 0/1 stands for 0/255.
            return foreground(truth).astype(np.int8)
        raise InputError(
            f"{name} has the value {truth[unknown][0].tolist()}, which is not one of the model's "
            f"classes ({self._describe_values()}); save it with those values, in a lossless format"
        )

    def covers(self, truth: np.ndarray) -> bool:
        return self.rule in ("tone", "nonzero") or not self._unknown(truth, self._look_up(truth)).any()

    def read_strokes(self, strokes: Sequence[np.ndarray], names: Sequence[str]) -> list[tuple[np.ndarray, np.ndarray]]:
        """Read strokes that count from 1 in the order of the classes, or have their values with 1 standing for 0."""
        keys = [value_keys(image) for image in strokes]
        used = set(np.concatenate([np.unique(image) for image in keys]).tolist()) - {0}
        of_classes = value_keys(self._table()[None]).ravel().tolist()
        by_value = [key or 1 for key in of_classes]
        by_number = list(range(1, self.class_count + 1))
        is_by_value = len(set(by_value)) == len(of_classes) and used <= set(by_value)
        class_keys = by_value if is_by_value else by_number

        read = []
        for image, image_keys, name in zip(strokes, keys, names, strict=True):
            painted = image_keys != 0
            unknown = painted & ~np.isin(image_keys, class_keys)
            if unknown.any():
                raise InputError(
                    f"{name} has strokes of {image[unknown][0].tolist()}, but the model gives {self.describe()}; "
                    f"paint 1 to {self.class_count} for those, in that order"
                )
            labels = np.argmax(image_keys == np.reshape(class_keys, (-1, 1, 1)), axis=0)
            values = self._table()[labels]
            read.append((values if self.channels > 1 else values[..., 0], painted))
        return read

    def _look_up(self, image: np.ndarray) -> np.ndarray:
        """Return the class that has each pixel's value, or `UNLABELLED`."""
        keys = value_keys(image)
        labels = np.full(keys.shape, UNLABELLED, np.int8)
        for label, value in enumerate(self._table()):
            labels[keys == value_keys(value[None, None])] = label
        return labels

    def _unknown(self, truth: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return the pixels whose value is no class, and does not mean unlabelled either."""
        unknown = labels == UNLABELLED
        if self.sparse:
            unknown &= value_keys(truth) != 0
        return unknown

    def _table(self) -> np.ndarray:
        """Return the stored values, as (classes, channels)."""
        return np.array(self.values, self.dtype)

    def labelled(self, encoded: np.ndarray) -> np.ndarray:
        return encoded != UNLABELLED

    def to_planes(self, encoded: np.ndarray) -> np.ndarray:
        return encoded[None]

    def warp(self, encoded: np.ndarray, resample: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        # Each class is interpolated by itself, which keeps the outlines smooth.
        shares = resample(self._one_hot(encoded))
        return shares.argmax(axis=0)[None].astype(np.int8)

    def _one_hot(self, labels: np.ndarray) -> np.ndarray:
        """Return a plane of bool for each class. Labels of a batch must have an axis of one plane."""
        return labels == np.arange(self.class_count, dtype=np.int8)[:, None, None]

    def inherit(self, earlier: Target) -> tuple[Target, dict[int, int]]:
        old_values = [list(value) for value in earlier.values] if isinstance(earlier, ClassTarget) else []
        new_values = [list(value) for value in self.values]
        return self, {new: old_values.index(value) for new, value in enumerate(new_values) if value in old_values}

    def blank_class(self, encoded: Iterable[np.ndarray]) -> int | None:
        """Return a mask's background, if it covers most pixels."""
        if self.background_class is None:
            return None
        share = np.mean([np.mean(labels == self.background) for labels in encoded])
        return self.background if share > 0.7 else None

    def loss(self, outputs: np.ndarray, batch: Batch) -> tuple[float, np.ndarray]:
        """Cross-entropy, plus one minus the mean soft Dice of the classes other than the background."""
        counted = batch.counted
        count = max(1, int(counted.sum()))
        probabilities = softmax(outputs, axis=1) * counted
        true = self._one_hot(batch.truth) & counted
        hits = probabilities * true

        # Pixels that do not count get a probability of 1, whose logarithm adds nothing.
        of_true_class = hits.sum(axis=1, keepdims=True) + ~counted
        cross_entropy = -np.log(of_true_class).sum(dtype=np.float64) / count
        errors = (probabilities - true) / count

        # Dice is taken over the whole batch. The ones keep it defined for a class that is absent.
        all_pixels = (0, 2, 3)
        sizes = (probabilities + true).sum(axis=all_pixels, keepdims=True) + 1
        dice = (2 * hits.sum(axis=all_pixels, keepdims=True) + 1) / sizes
        is_scored = np.arange(self.class_count) != self.background
        shares = is_scored.astype(np.float32)[:, None, None] / (self.class_count - 1)
        dice_loss = (shares * (1 - dice)).sum()

        # Each probability times the Dice loss's derivative by it, and then the chain rule through the softmax.
        weighted = shares / sizes * (dice * probabilities - 2 * hits)
        errors = errors + weighted - probabilities * weighted.sum(axis=1, keepdims=True)
        return float(cross_entropy + dice_loss), errors

    def ideal_outputs(self, batch: Batch) -> np.ndarray:
        """Return outputs that give the true class a probability near 0.95."""
        return np.where(self._one_hot(batch.truth), np.float32(1.5), np.float32(-1.5))

    def decode(self, outputs: np.ndarray, planes: np.ndarray) -> np.ndarray:
        # This is argmax along the first axis, which NumPy takes several times as long for.
        labels = (outputs[1] > outputs[0]).view(np.uint8)
        largest = outputs[0]
        for label in range(2, self.class_count):
            largest = np.maximum(largest, outputs[label - 1])
            labels[outputs[label] > largest] = label
        return self._table().take(labels, axis=0)

    def probabilities(self) -> Decoder:
        return _Probabilities(self)

    def score(self, pieces: Iterable[Piece]) -> dict[str, float]:
        """Return the mean ``dice`` of the classes other than the background, and the ``accuracy``, in percent."""
        counts = np.zeros((self.class_count, self.class_count), int)
        for result, labels, counted in pieces:
            scored = self.labelled(labels) if counted is None else self.labelled(labels) & counted
            counts += metrics.confusion(self._look_up(result)[scored], labels[scored], self.class_count)
        dice = np.delete(metrics.dice(counts), self.background)
        # Where there is nothing to find and nothing is found, the result is perfect.
        mean_dice = 100.0 if np.isnan(dice).all() else float(np.nanmean(dice))
        return {"dice": mean_dice, "accuracy": float(100 * counts.trace() / max(1, counts.sum()))}

    def illustrate(self, result: np.ndarray, encoded: np.ndarray) -> Illustration:
        from matplotlib import colormaps

        colour_map = colormaps["gray" if self.class_count == 2 else "viridis"]
        shades = colour_map(np.linspace(0, 1, self.class_count))[:, :3]
        # The last colour is for unlabelled pixels, whose label is -1.
        colours = np.vstack([shades, [0.6, 0.6, 0.6]])
        found = self._look_up(result)
        wrong = (found != encoded) & self.labelled(encoded)
        errors = np.where(wrong[..., None], [0.85, 0.1, 0.1], 1.0)
        return Illustration(colours[encoded], colours[found], errors, "Errors (red)")

    def is_white(self, result: np.ndarray, palette: np.ndarray | None) -> np.ndarray:
        # Strokes' small numbers are no tones, and the paper is painted first.
        if self.sparse and self.label_colours and palette is None:
            return self._look_up(result) == self.ground
        shown = self._table() if palette is None else palette[self._table()[:, 0]]
        return self._look_up(result) == shown.sum(axis=1).argmax()

    def overlay(self, result: np.ndarray, image: np.ndarray) -> np.ndarray:
        from skimage.segmentation import find_boundaries

        labels = self._look_up(result)
        is_shown = labels != self._plain_class
        cover = np.where(find_boundaries(labels, mode="thick"), np.float32(1), np.float32(_TINT)) * is_shown
        colours = np.array(self._colours(), np.float32)[labels] / 255
        return viewable(image) * (1 - cover[..., None]) + colours * cover[..., None]

    def export(self, graph: OnnxGraph, outputs: str, planes: str) -> dict[str, int]:
        labels = graph.add("ArgMax", outputs, axis=1, keepdims=0)
        values = graph.add("Gather", np.array(self.values, float), labels)
        graph.add("Transpose", values, perm=[0, 3, 1, 2], name="result")
        graph.add("Softmax", outputs, axis=1, name="probabilities")
        return {"result": self.channels, "probabilities": self.class_count}


@dataclass(frozen=True)
class _Probabilities(Decoder):
    """A channel for each class."""

    target: ClassTarget
    dtype: str = "float32"
    is_rgb: bool = False

    @property
    def outputs(self) -> int:
        return self.target.class_count

    @property
    def channels(self) -> int:
        return self.target.class_count

    @property
    def canvas_class(self) -> int | None:
        return self.target.canvas_class

    def decode(self, outputs: np.ndarray, planes: np.ndarray) -> np.ndarray:
        return np.moveaxis(softmax(outputs, axis=0), 0, 2)
