"""Training the paper's network, layer by layer and without supervision (sections IV to VI)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ommatid.detection import fuzzy, scoring
from ommatid.detection.class_detector import ClassDetector, window_shape
from ommatid.detection.clustering import CLUSTERINGS
from ommatid.detection.fuzzy import FuzzyFeatures, FuzzyLayer, FuzzyOutput
from ommatid.detection.training_set import TrainingSet
from ommatid.errors import InputError, check_at_least, check_choice

OBJECT_SIDE = 32
_HIDDEN_GROUPS, _OUTPUT_GROUPS, _PATCHES = 64, 8, 3000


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

    Raises
    ------
    InputError
        If the clustering is unknown, or the fields leave little of an object to the last layer.
    """

    fields: Sequence[int] = (3,)
    clustering: str = "forel"
    max_radius: int = 1

    def __post_init__(self) -> None:
        check_choice("clustering", self.clustering, tuple(CLUSTERINGS))
        check_at_least("max_radius", self.max_radius, 0)
        check_at_least("each of fields", min(self.fields, default=1), 1)
        if sum(field - 1 for field in self.fields) > 16:
            raise InputError(
                f"fields is {tuple(self.fields)}, which leaves little of an object to the last layer; use smaller ones"
            )


def informative_patches(examples: np.ndarray, side: int, brightness: float, rng: np.random.Generator) -> np.ndarray:
    """A layer's training set: of all windows (9), a sample of those whose F differs from their example's (10)."""
    windows = np.moveaxis(np.lib.stride_tricks.sliding_window_view(examples, (side, side), axis=(1, 2)), 3, 5)
    places = np.unravel_index(rng.permutation(np.prod(windows.shape[:3]))[:_PATCHES], windows.shape[:3])
    patches = windows[places]
    whole = fuzzy.jump_frequency(examples, brightness)[places[0]]
    own = fuzzy.jump_frequency(patches, brightness)
    informative = (whole <= 0.8 * own) | (own <= 0.8 * whole)
    return patches[informative] if informative.any() else patches


def train_paper(
    label: str, training_set: TrainingSet, settings: PaperSettings, all_marked: bool, rng: np.random.Generator
) -> ClassDetector:
    cluster, features = CLUSTERINGS[settings.clustering], FuzzyFeatures(())
    cells = np.rint(training_set.geometry.size[::-1]).astype(int).clip(18)

    def ranges() -> tuple[np.ndarray, int, float]:
        """The marks as the layers so far see them, with the margin that R needs; R; and B."""
        examples = features(
            training_set.views(training_set.at, training_set.poses, window_shape(features, cells.tolist()))
        )
        brightness = max(1.0, fuzzy.brightness_range(examples))
        radius = min(fuzzy.shift_range(examples, brightness), settings.max_radius)
        return (
            features(
                training_set.views(
                    training_set.at, training_set.poses, window_shape(features, (cells + 2 * radius).tolist())
                )
            ),
            radius,
            brightness,
        )

    for field in settings.fields:
        examples, radius, brightness = ranges()
        patches = informative_patches(examples, field + 2 * radius, brightness, rng)
        features = FuzzyFeatures(
            (*features.layers, FuzzyLayer(cluster(patches, radius, brightness, _HIDDEN_GROUPS), radius, brightness))
        )
        cells -= field - 1
    examples, radius, brightness = ranges()

    def output(chosen: np.ndarray) -> FuzzyOutput:
        return FuzzyOutput(FuzzyLayer(cluster(chosen, radius, brightness, _OUTPUT_GROUPS), radius, brightness))

    rivals = [output(examples[training_set.folds != fold]) for fold in range(training_set.fold_count)]
    training_set.use(features, rivals[0].cells)
    scores, verdicts, marks = training_set.held_out_finds(
        [ClassDetector(label, training_set.geometry, training_set.floor, features, rival) for rival in rivals]
    )
    hits, rest = scores[verdicts == scoring.HIT], scores[verdicts == scoring.FALSE_ALARM]
    if len(hits) < 2:
        threshold = (100 + np.median(np.append(rest, FuzzyOutput.least))) / 2
    else:
        threshold = scoring.best_threshold(scores, verdicts, marks) if all_marked else np.percentile(hits, 25)
    held_out = None if training_set.alone else scoring.tally(scores - threshold, verdicts, marks)
    finder = ClassDetector(label, training_set.geometry, training_set.floor, features, output(examples))
    return replace(finder, threshold=float(threshold), held_out=held_out)
