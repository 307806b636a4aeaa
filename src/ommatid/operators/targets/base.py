"""What every kind of target offers.

A *truth* is the picture that the user wants for an input, in its stored values. A *target* says
how truths map to the network's outputs and back, and how far the two are apart.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ommatid.backends.onnx import OnnxGraph
from ommatid.errors import InputError

# A class's stored value is one grey level, or three colours.
Value = float | Sequence[float]


class Batch(NamedTuple):
    """Crops to train on, each of shape (batch, planes, rows, columns). A single crop lacks the first axis.

    Attributes
    ----------
    planes : ndarray of float32
        The standardised inputs.
    truth : ndarray
        As `Target.to_planes` gives it.
    counted : ndarray of bool
        One plane, of the pixels that count in the loss.
    """

    planes: np.ndarray
    truth: np.ndarray
    counted: np.ndarray


class Piece(NamedTuple):
    """A part of an image to score: the ``result``, the ``encoded`` truth, and which pixels count, or None for all."""

    result: np.ndarray
    encoded: np.ndarray
    counted: np.ndarray | None = None


class Illustration(NamedTuple):
    """A truth, a result and their errors as RGB in 0..1, and the ``legend`` that explains the errors."""

    truth: np.ndarray
    result: np.ndarray
    errors: np.ndarray
    legend: str


class Decoder(ABC):
    """Turns a network's outputs into a result. ``dtype`` is the result's type.

    Unless it ``is_rgb``, a result of three channels is written as channels, not as colours.
    """

    dtype: str
    is_rgb: bool = True

    @property
    @abstractmethod
    def outputs(self) -> int:
        """How many planes the network gives."""

    @property
    @abstractmethod
    def channels(self) -> int:
        """How many channels a result has."""

    @property
    def canvas_class(self) -> int | None:
        """The output that must win on a canvas, where there is nothing to see."""
        return None

    @property
    def gives_labels(self) -> bool:
        """Whether a result's values stand for classes, and so must never be averaged."""
        return False

    @property
    def period(self) -> int:
        """A part that is decoded must begin on a multiple of this many pixels, since its rounding has a pattern."""
        return 1

    @property
    def axes(self) -> str:
        """The axes under which a result is written to a file."""
        if self.channels == 1:
            return "YX"
        return "YXS" if self.channels == 3 and self.is_rgb else "CYX"

    @property
    def label_colours(self) -> dict[int, tuple[int, ...]] | None:
        """A colour for each value, if the values are so small that a viewer would show them all as black."""
        return None

    @abstractmethod
    def decode(self, outputs: np.ndarray, planes: np.ndarray) -> np.ndarray:
        """Turn the outputs and the standardised inputs, as (planes, rows, columns), into (rows, columns, channels)."""


class Target(Decoder):
    """One kind of thing to learn. ``kind`` is its name in a model file.

    Its ``zoom`` is under 1 if the size of its objects calls for reduced images.
    """

    kind: str
    zoom: float = 1.0

    @property
    def class_count(self) -> int:
        """If an encoded truth is a class number for each pixel, how many classes there are. Otherwise 0."""
        return 0

    @property
    def background_class(self) -> int | None:
        """If it tells objects from a background and no more, which of the two classes that is."""
        return None

    @property
    def sparse(self) -> bool:
        """Whether most pixels are left unlabelled."""
        return False

    @property
    def kind_option(self) -> str:
        """The value of the option ``kind`` under which new truths are read as these were."""
        return self.kind

    @abstractmethod
    def describe(self) -> str:
        """Say in words what the ground truth was taken for."""

    def describe_background(self) -> str:
        """Say which class holds no objects. The text is empty if there is no choice of one."""
        return ""

    def with_background(self, value: Value) -> "Target":
        """Return the target in which the class of this stored value holds no objects."""
        raise InputError(f"background is for masks and classes, but the model gives {self.describe()}; leave it out")

    @abstractmethod
    def to_settings(self) -> dict[str, Any]:
        """Plain values under the keys of the model format."""

    # Reading truths

    @abstractmethod
    def encode(self, truth: np.ndarray, name: str) -> np.ndarray:
        """Return a whole truth in a compact form, with the rows and columns first. Refuse one that does not fit."""

    @abstractmethod
    def covers(self, truth: np.ndarray) -> bool:
        """Say whether a truth holds nothing that this target cannot give."""

    def read_strokes(self, strokes: Sequence[np.ndarray], names: Sequence[str]) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return each image of strokes in a result's own values, and where it is painted."""
        raise InputError(f"the model to go on from gives {self.describe()}, which strokes cannot correct; give pairs")

    def labelled(self, encoded: np.ndarray) -> np.ndarray:
        """Return the pixels for which the truth is known, as bool (rows, columns)."""
        return np.ones(encoded.shape[:2], bool)

    def for_loss(self, truth: np.ndarray, encoded: np.ndarray) -> np.ndarray:
        """Return the encoded truth, with anything more that the loss needs as channels."""
        return encoded

    def for_score(self, truth: np.ndarray, name: str) -> np.ndarray:
        """Return a truth as a `Piece` holds it."""
        return self.encode(truth, name)

    def landmarks(self, for_loss: np.ndarray) -> np.ndarray | None:
        """Return a mask of the pixels around which half of all crops should lie, if there are such."""
        return None

    def whole_objects(self, mask: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """Return a mask of pixels to hold out, changed so that it cuts none of the things that are scored."""
        return mask

    @property
    def is_geometric(self) -> bool:
        """Whether it is about exact shapes. Crops are then zoomed and rotated at any effort, and seldom spoilt."""
        return False

    def with_turned_vectors(self, truth: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        """Return the planes of a truth whose view has rotated, with any vectors (down, right) times that matrix."""
        return truth

    @abstractmethod
    def to_planes(self, encoded: np.ndarray) -> np.ndarray:
        """Return a part of an encoded truth, or of one `for_loss`, as (planes, rows, columns)."""

    @abstractmethod
    def warp(self, encoded: np.ndarray, resample: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Do as `to_planes` does, in another view. ``resample`` interpolates float planes into that view."""

    # Training

    def fitted(self, planes: np.ndarray, truth: np.ndarray) -> "Target":
        """Suited to a sample of standardised inputs and their truth, both as (planes, pixels)."""
        return self

    @abstractmethod
    def inherit(self, earlier: "Target") -> tuple["Target", dict[int, int]]:
        """The target for a network that was trained on ``earlier``, and each kept output's old number by its new."""

    def blank_class(self, encoded: Iterable[np.ndarray]) -> int | None:
        """Return the class that an image of nothing but noise should get, if these truths suggest one."""
        return None

    @abstractmethod
    def loss(self, outputs: np.ndarray, batch: Batch) -> tuple[float, np.ndarray]:
        """Return the loss of outputs (batch, outputs, rows, columns), and its derivative by them."""

    @abstractmethod
    def ideal_outputs(self, batch: Batch) -> np.ndarray:
        """Return outputs that would give the batch's truth, for trainers that fit by least squares."""

    # Results

    @abstractmethod
    def probabilities(self) -> Decoder:
        """Return the decoder that gives each class's probability. Refuse if there are no classes."""

    @abstractmethod
    def score(self, pieces: Iterable[Piece]) -> dict[str, float]:
        """Return the scores over all the pieces' pixels together. The first is the main one."""

    @abstractmethod
    def illustrate(self, result: np.ndarray, encoded: np.ndarray) -> Illustration:
        """Return pictures of a result beside its encoded truth."""

    def is_white(self, result: np.ndarray, palette: np.ndarray | None) -> np.ndarray:
        """Return where a result of two classes has the one that is shown brighter, under any palette."""
        raise NotImplementedError

    @abstractmethod
    def overlay(self, result: np.ndarray, image: np.ndarray) -> np.ndarray:
        """Return a result over or beside the image that it came from, as RGB in 0..1."""

    @property
    def about_export(self) -> str:
        """What the graph's outputs are."""
        return "The output 'result' holds the targets' values."

    @abstractmethod
    def export(self, graph: OnnxGraph, outputs: str, planes: str) -> dict[str, int]:
        """Add `decode` to a graph. Gives the names of the graph's outputs, and their channels."""
