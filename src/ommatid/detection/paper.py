"""Training the paper's network, layer by layer and without supervision (sections IV to VI)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ommatid.detection import fuzzy, scoring
from ommatid.detection.class_detector import ClassDetector, window_shape
from ommatid.detection.classical import ClassicalLayer, cosines
from ommatid.detection.clustering import CLUSTERINGS, fuzzy_c_means
from ommatid.detection.fuzzy import FuzzyFeatures, FuzzyLayer, FuzzyOutput, Layer
from ommatid.detection.training_set import TrainingSet
from ommatid.errors import InputError, check_at_least, check_choice

OBJECT_SIDE = 32
_PATCHES = 3000
# The share of a hidden layer's S neurons that a training patch excites.
_FIRING = 0.25


@dataclass(frozen=True, kw_only=True)
class PaperSettings:
    """The paper's network. Objects are brought to about 32x32 pixels.

    Parameters
    ----------
    fields : sequence of int
        The side of each hidden layer's receptive field. The last layer covers what is left of the object.
    clustering : {"forel", "peaks", "c-means"}
        How each layer's groups are found.
    max_radius : int
        A cap on the R of equation (8), which grows without bound on smooth objects. The paper's R came out as 1.
    one_network : bool
        Learn one network for all classes, as the paper does. Each group of its last layer then stands for the class
        that most of its members have. Otherwise each class has a network, at its own size.
    hidden_groups, output_groups : int
        Caps on the groups of each hidden layer, and of the last.
    clusters : sequence of int, optional
        For c-means, each layer's number of groups. By default it is half its examples, up to the cap.
    brightness : sequence of float, optional
        Each layer's B, in place of equation (7).
    radius : sequence of int, optional
        Each layer's R, in place of equation (8) and its cap.
    neuron : {"fuzzy", "classical"}
        The paper's neuron, or the pair of S and C neurons that it replaces. Both are trained alike.

    Raises
    ------
    InputError
        If a choice is unknown, a sequence has not one entry for each layer, or the fields leave little of an
        object to the last layer.
    """

    fields: Sequence[int] = (3,)
    clustering: str = "forel"
    max_radius: int = 1
    one_network: bool = False
    hidden_groups: int = 64
    output_groups: int = 8
    clusters: Sequence[int] | None = None
    brightness: Sequence[float] | None = None
    radius: Sequence[int] | None = None
    neuron: str = "fuzzy"

    def __post_init__(self) -> None:
        check_choice("clustering", self.clustering, tuple(CLUSTERINGS))
        check_choice("neuron", self.neuron, ("fuzzy", "classical"))
        check_at_least("hidden_groups", self.hidden_groups, 1)
        check_at_least("output_groups", self.output_groups, 1)
        layers = len(self.fields) + 1
        for name, least in (("clusters", 1), ("brightness", 0), ("radius", 0)):
            values = getattr(self, name)
            if values is not None and (np.shape(values) != (layers,) or min(values) < least):
                raise InputError(f"{name} is {values}; give a number from {least} on for each of the {layers} layers")
        if self.clusters is not None and self.clustering != "c-means":
            raise InputError(f"{self.clustering} finds the number of clusters itself; leave it out, or choose c-means")
        check_at_least("max_radius", self.max_radius, 0)
        check_at_least("each of fields", min(self.fields, default=1), 1)
        if sum(field - 1 for field in self.fields) > 16:
            raise InputError(
                f"fields is {tuple(self.fields)}, which leaves little of an object to the last layer; use smaller ones"
            )


def informative_patches(examples: np.ndarray, side: int, brightness: float, rng: np.random.Generator) -> np.ndarray:
    """Return a layer's training set: a sample of the windows (9) whose F differs from their example's (10)."""
    windows = np.moveaxis(np.lib.stride_tricks.sliding_window_view(examples, (side, side), axis=(1, 2)), 3, 5)
    places = np.unravel_index(rng.permutation(np.prod(windows.shape[:3]))[:_PATCHES], windows.shape[:3])
    patches = windows[places]
    whole = fuzzy.jump_frequency(examples, brightness)[places[0]]
    of_patches = fuzzy.jump_frequency(patches, brightness)
    informative = (whole <= 0.8 * of_patches) | (of_patches <= 0.8 * whole)
    return patches[informative] if informative.any() else patches


class _Training:
    """One network, for the classes whose training sets it is given. Those share their geometry."""

    def __init__(self, sets: Sequence[TrainingSet], settings: PaperSettings, rng: np.random.Generator) -> None:
        self.sets = sets
        self.settings = settings
        self.features = FuzzyFeatures(())
        self.cells = np.rint(sets[0].geometry.size[::-1]).astype(int).clip(18)
        for field in settings.fields:
            self._find_ranges()
            patches = informative_patches(self.examples, field + 2 * self.radius, self.brightness, rng)
            layer = self._layer(self._groups(patches, settings.hidden_groups), patches)
            self.features = FuzzyFeatures((*self.features.layers, layer))
            self.cells -= field - 1
        self._find_ranges()

    def _marks(self, margin: int) -> np.ndarray:
        """Return all marks, as the layers so far see them."""
        shape = window_shape(self.features, (self.cells + 2 * margin).tolist())
        return np.concatenate(
            [
                self.features(training_set.views(training_set.at, training_set.poses, shape))
                for training_set in self.sets
            ]
        )

    def _find_ranges(self) -> None:
        """Set the next layer's B and R, and its examples with the margin that R needs."""
        settings = self.settings
        depth = len(self.features.layers)
        marks = self._marks(0)
        self.brightness = max(1.0, fuzzy.brightness_range(marks))
        if settings.brightness is not None:
            self.brightness = float(settings.brightness[depth])
        self.radius = min(fuzzy.shift_range(marks, self.brightness), settings.max_radius)
        if settings.radius is not None:
            self.radius = int(settings.radius[depth])
        self.examples = self._marks(self.radius)

    def _groups(self, examples: np.ndarray, most: int) -> np.ndarray:
        if self.settings.clusters is not None:
            count = self.settings.clusters[len(self.features.layers)]
            return fuzzy_c_means(examples, self.radius, self.brightness, most, count)
        return CLUSTERINGS[self.settings.clustering](examples, self.radius, self.brightness, most)

    def _layer(self, weights: np.ndarray, patches: np.ndarray | None = None) -> Layer:
        """Make a layer.

        A hidden one is given its training ``patches``, and the last has a threshold for a selectivity.
        """
        if self.settings.neuron == "fuzzy":
            return FuzzyLayer(weights, self.radius, self.brightness)
        selectivity = 0.0 if patches is None else float(np.quantile(cosines(patches, weights), 1 - _FIRING))
        return ClassicalLayer(weights, self.radius, min(selectivity, 0.9999))

    def outputs(self, without: int | None = None) -> list[FuzzyOutput]:
        """Return each class's groups of the last layer, from the marks of all but one fold."""
        classes = np.repeat(np.arange(len(self.sets)), [len(training_set.at) for training_set in self.sets])
        seen = np.concatenate([training_set.folds for training_set in self.sets]) != without
        examples, classes = self.examples[seen], classes[seen]
        weights = self._groups(examples, self.settings.output_groups)

        nearest = self._layer(weights)(examples)[:, 0, 0].argmax(axis=1)
        members = np.zeros((len(weights), len(self.sets)))
        np.add.at(members, (nearest, classes), 1)
        outputs = []
        for number in range(len(self.sets)):
            is_own = (members.argmax(axis=1) == number) & (members.any(axis=1) | (len(self.sets) == 1))
            # A class that has the most members in no group still needs one.
            of_class = (
                weights[is_own]
                if is_own.any()
                else fuzzy.dynamic_average(examples[classes == number], self.radius)[None]
            )
            outputs.append(FuzzyOutput(self._layer(of_class)))
        return outputs


def train_paper(
    labels: Sequence[str],
    sets: Sequence[TrainingSet],
    settings: PaperSettings,
    all_marked: bool,
    rng: np.random.Generator,
) -> list[ClassDetector]:
    """Train one network for these classes, and return it as a finder for each."""
    training = _Training(sets, settings, rng)
    by_fold = [training.outputs(fold) for fold in range(max(training_set.fold_count for training_set in sets))]
    finders = []
    for number, (label, training_set, output) in enumerate(zip(labels, sets, training.outputs(), strict=True)):
        finder = ClassDetector(label, training_set.geometry, training_set.floor, training.features, output)
        training_set.use(training.features, output.cells)
        rivals = [replace(finder, output=outputs[number]) for outputs in by_fold[: training_set.fold_count]]
        scores, verdicts, marks = training_set.held_out_finds(rivals)
        threshold = _threshold(scores, verdicts, marks, all_marked)
        held_out = None if training_set.alone else scoring.tally(scores - threshold, verdicts, marks)
        finders.append(replace(finder, threshold=threshold, held_out=held_out))
    return finders


def _threshold(scores: np.ndarray, verdicts: np.ndarray, marks: int, all_marked: bool) -> float:
    hits = scores[verdicts == scoring.HIT]
    if len(hits) < 2:
        rest = scores[verdicts == scoring.FALSE_ALARM]
        return float(100 + np.median(np.append(rest, FuzzyOutput.least))) / 2
    return scoring.best_threshold(scores, verdicts, marks) if all_marked else float(np.percentile(hits, 25))
