"""Training the default network: prototypes by clustering, then a last neuron against negatives that it finds itself."""

from dataclasses import replace

import numpy as np

from ommatid.detection import scoring
from ommatid.detection.class_detector import ClassDetector, Features, turned_sizes, window_shape
from ommatid.detection.geometry import TURNS, moves
from ommatid.detection.margin import MarginExamples
from ommatid.detection.overlap import most_overlap
from ommatid.detection.soft_layers import PATCH, PROTOTYPES, LinearOutput, SoftFeatures, normalised_patches
from ommatid.detection.training_set import TrainingSet

OBJECT_SIDE = 24
# Scores are measured from -1, the negatives' margin, as shares of what held-out marks reach.
_TURN_HOLDS, _SUSPECT, _GUARDED_THRESHOLD = 0.75, 0.6, 0.55
# A single mark cannot be held out; another would reach about this share of its score.
_UNSEEN_SHARE = 0.2
# Jittered copies of all marks together, the same of the boxes that are something else, and random windows.
_COPIES, _OTHER_COPIES, _GROUND = 400, 45, 1000
# Patches that are drawn to learn the prototypes from.
_PATCHES = 6000
# A random window with this `_likeness` to the marks may show an unmarked object.
_TOO_ALIKE = 0.65


def learn_prototypes(views: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Cluster the patches with more contrast by k-means, in all flips and turns."""
    windows = np.lib.stride_tricks.sliding_window_view(views[:, 0], (PATCH, PATCH), axis=(1, 2))
    places = tuple(rng.integers(count, size=(8, _PATCHES // 8)) for count in windows.shape[:3])
    turned = []
    for turn, patches in enumerate(windows[places]):
        mirrored = patches if turn < 4 else patches[:, ::-1]
        turned.append(np.rot90(mirrored, turn, (1, 2)))
    patches = rng.permutation(np.concatenate(turned).reshape(_PATCHES, -1))

    # The patches keep their random order. Flipped copies tie in contrast, so an order by contrast would
    # depend on the processor's rounding and sorting, and so would the first centres and all that follows.
    contrast = patches.var(axis=1)
    points = normalised_patches(patches[contrast >= np.median(contrast)])
    centres = points[:PROTOTYPES]
    for _ in range(10):
        distances = (centres**2).sum(axis=1) - 2 * points @ centres.T
        members = np.eye(PROTOTYPES, dtype=np.float32)[distances.argmin(axis=1)]
        # A centre without members stays where it is.
        centres = (members.T @ points + 1e-3 * centres) / (members.sum(axis=0)[:, None] + 1e-3)
    return centres


def _likeness(ground: np.ndarray, positives: np.ndarray) -> np.ndarray:
    """Return how far each ``ground`` window lies on the way from their mean (0) to that of the positives (1)."""
    if len(ground) == 0:
        return np.zeros(0)
    origin = ground.mean(axis=0)
    way = (positives.mean(axis=0) - origin).ravel()
    return (ground - origin).reshape(len(ground), -1) @ way / max(way @ way, 1e-12)


class _Training:
    def __init__(
        self, label: str, training_set: TrainingSet, guarded: bool, rng: np.random.Generator, features: Features | None
    ) -> None:
        self.label, self.training_set, self.guarded, self.rng = label, training_set, guarded, rng
        cells = [
            round(side * (1.2 if training_set.geometry.rotate else 1) / SoftFeatures.cell) + 2
            for side in training_set.geometry.size[::-1]
        ]
        shape = window_shape(SoftFeatures(np.zeros(0)), cells)
        training_set.use(
            features
            or SoftFeatures(learn_prototypes(training_set.views(training_set.at, training_set.poses, shape), rng)),
            cells,
        )
        self.spread = self._align(shape) if training_set.geometry.rotate else None
        self.turns = TURNS[:1]
        marks, poses = self._positive_copies(max(2, _COPIES // len(training_set.at)))
        at, ground = self._ground()
        positives = training_set.windows(training_set.at[marks], poses)
        negatives = training_set.windows(at, ground)
        if guarded:
            # One unmarked object among the negatives can turn the neuron against all of them, before
            # `_mine` is able to notice. A mean is not swayed by one window, so it screens them first.
            plain = _likeness(negatives, positives) < _TOO_ALIKE
            at, ground, negatives = at[plain], ground[plain], negatives[plain]
        self.examples = MarginExamples(np.concatenate([positives, negatives]))
        self.positives = self.examples.add(positives, 1, training_set.folds[marks])
        self.unsure = [(self.examples.add(negatives, -1, training_set.folds_of(at, ground)), at, ground)]
        self._add_negatives(*self._near_misses())
        # A few marked false alarms must weigh enough against all the copies of the marks.
        copies = max(3, _OTHER_COPIES // max(1, len(training_set.others_at)))
        self._add_negatives(
            training_set.others_at.repeat(copies),
            self._jittered(training_set.other_poses.repeat(copies, axis=0), 2, 0.05, 0),
            sure=True,
        )
        # By the fold that they have not seen. Those that know a mark would move a poor box onto it.
        none_yet = np.zeros((4, *positives.shape[1:]), np.float32), np.zeros(4)
        self.corrections = dict.fromkeys([None, *range(training_set.fold_count)], none_yet)

    def _align(self, shape: tuple[int, ...]) -> np.ndarray:
        """Turn each mark's pose so that its object lies as the others do. Returns the spread of their mean."""
        training_set, angles = self.training_set, np.arange(72) * np.pi / 36
        options = training_set.poses[:, None] @ moves(np.zeros((len(angles), 2)), angles=angles)
        views = training_set.views(training_set.at.repeat(len(angles)), options.reshape(-1, 3, 3), shape)[:, 0].reshape(
            len(options), len(angles), -1
        )
        offsets = (np.indices(shape)[::-1] - (np.array(shape[::-1]) - 1)[:, None, None] / 2).reshape(2, -1)
        radius = np.hypot(*offsets) / training_set.geometry.side
        views = (views - np.median(views[..., radius > 0.7], axis=2, keepdims=True)) * (radius <= 0.7)
        mean = views[0, 0]
        for _ in range(3):
            best = (views @ mean).argmax(axis=1)
            mean = views[np.arange(len(views)), best].mean(axis=0)
        training_set.poses = options[np.arange(len(views)), best]
        mass = np.maximum(mean**2 - 0.1 * (mean**2).max(), 0) + 1e-12
        return (offsets * mass) @ offsets.T / mass.sum()

    def _jittered(self, poses: np.ndarray, shift: float, zoom: float, angle: float) -> np.ndarray:
        count, rng = len(poses), self.rng
        return poses @ moves(
            rng.uniform(-shift, shift, (count, 2)), np.exp(rng.uniform(-zoom, zoom, count)), rng.normal(0, angle, count)
        )

    def _copies(self, each: int, shift: float, zoom: float, angle: float) -> tuple[np.ndarray, np.ndarray]:
        """Return marks and jittered poses on them, in all the accepted rotations. A long object is tilted less."""
        marks = np.arange(len(self.training_set.at)).repeat(each)
        tilt = angle * self.training_set.geometry.side / max(self.training_set.geometry.size)
        return marks, self._jittered(
            self.training_set.poses[marks] @ self.turns[np.arange(len(marks)) % len(self.turns)], shift, zoom, tilt
        )

    def _positive_copies(self, each: int) -> tuple[np.ndarray, np.ndarray]:
        """Return `_copies` that are near enough to their marks to count as the object."""
        return self._copies(each, 2, 0.12 if len(self.training_set.geometry.zooms) > 1 else 0.06, 0.1)

    def _ground(self) -> tuple[np.ndarray, np.ndarray]:
        training_set, rng = self.training_set, self.rng
        at = rng.integers(len(training_set.scenes), size=_GROUND)
        sizes = np.array([scene.planes.shape[:0:-1] for scene in training_set.scenes])[at]
        poses = moves(
            rng.random(sizes.shape) * sizes,
            rng.choice(training_set.geometry.zooms, len(at)),
            rng.choice(training_set.geometry.angles, len(at)),
        )
        free = training_set.is_free(at, poses)
        return at[free], poses[free]

    def _near_misses(self) -> tuple[np.ndarray, np.ndarray]:
        """Return windows beside each mark, on parts of it, and around it."""
        training_set, rng = self.training_set, self.rng
        marks = np.arange(min(30, len(training_set.at))).repeat(max(1, 6 // len(training_set.at)))
        directions = rng.uniform(0, 2 * np.pi, (len(marks), 1)) + np.arange(6) * np.pi / 3
        beside = 0.5 * np.stack([np.cos(directions), np.sin(directions)], axis=2)
        shifts = (
            np.concatenate([beside, rng.uniform(-0.22, 0.22, (len(marks), 4, 2))], axis=1) * training_set.geometry.size
        )
        changes = moves(shifts.reshape(-1, 2), np.tile([1] * 6 + [0.55] * 3 + [1.8], len(marks)))
        return training_set.at[marks].repeat(10), training_set.poses[marks].repeat(10, axis=0) @ changes

    def _add_negatives(self, at: np.ndarray, poses: np.ndarray, *, sure: bool = False) -> None:
        free = self.training_set.is_free(at, poses)
        at, poses = at[free], poses[free]
        numbers = self.examples.add(self.training_set.windows(at, poses), -1, self.training_set.folds_of(at, poses))
        if not sure:
            self.unsure.append((numbers, at, poses))

    def _finder(self, without: int | None = None) -> ClassDetector:
        weights, bias = self.examples.separate(without)
        box_weights, box_biases = self.corrections[without]
        output = LinearOutput(np.concatenate([weights[None], box_weights]), np.append(bias, box_biases))
        return ClassDetector(
            self.label,
            self.training_set.geometry,
            self.training_set.floor,
            self.training_set.features,
            output,
            spread=self.spread,
            votes=True,
        )

    def _rivals(self) -> list[ClassDetector]:
        return [self._finder(fold) for fold in range(self.training_set.fold_count)]

    def _held_out_scores(self, rivals: list[ClassDetector], at: np.ndarray, poses: np.ndarray) -> np.ndarray:
        """Return each place's score from the finder that has not seen its fold."""
        windows, folds = self.training_set.windows(at, poses), self.training_set.folds_of(at, poses)
        return np.array([rivals[fold].output(window)[0, 0] for window, fold in zip(windows, folds, strict=True)])

    def _accept_turns(self, rivals: list[ClassDetector]) -> None:
        """Use the flips and turns under which held-out marks still look like their class."""
        training_set, (width, height) = self.training_set, self.training_set.geometry.size
        turns = TURNS[: 2 if training_set.geometry.rotate else 8 if 0.7 < width / height < 1.43 else 4]
        reached = np.array(
            [self._held_out_scores(rivals, training_set.at, training_set.poses @ turn).mean() + 1 for turn in turns]
        )
        self.turns = turns[(reached >= _TURN_HOLDS * reached[0]) | (np.arange(len(turns)) == 0)]
        if len(self.turns) > 1:
            self.examples.used[self.positives] = False
            marks, poses = self._positive_copies(
                max(2 * len(self.turns), _COPIES // len(training_set.at)) if len(training_set.at) <= 30 else 8
            )
            self.examples.add(training_set.windows(training_set.at[marks], poses), 1, training_set.folds[marks])

    def _learn_corrections(self) -> None:
        training_set = self.training_set
        marks, poses = self._copies(max(4, 320 // len(training_set.at)), 4, 0.25, 0)
        back = np.linalg.inv(poses)
        offsets = np.einsum("nij,nj->ni", back, training_set.poses[marks, :, 2])[:, :2] / training_set.geometry.side
        sizes = np.einsum("nij,nj->ni", np.abs(back[:, :2, :2]), training_set.boxes[marks, 2:])
        if self.spread is not None:
            sizes = (
                training_set.boxes[marks, 2:]
                / turned_sizes(self.spread, poses)
                * np.sqrt(np.abs(np.linalg.det(back)))[:, None]
            )
        windows = training_set.windows(training_set.at[marks], poses)
        targets = np.hstack([offsets, np.log(sizes / training_set.geometry.size)])
        for fold in self.corrections:
            seen = training_set.folds[marks] != fold
            self.corrections[fold] = self.examples.regress(windows[seen], targets[seen])

    def _mine(self, rivals: list[ClassDetector]) -> None:
        """Add the worst false alarms. Where unmarked objects may exist, drop what looks too much like the marks."""
        training_set = self.training_set
        at, finds = training_set.scan(self._finder())
        order = np.argsort(-finds.scores, kind="stable")
        order = order[training_set.is_free(at[order], finds.poses[order])][:2000]
        at, poses = at[order], finds.poses[order]
        if self.guarded and len(at):
            reached = (self._held_out_scores(rivals, training_set.at, training_set.poses).mean() + 1) * (
                _UNSEEN_SHARE if training_set.alone else 1
            )
            suspect = self._held_out_scores(rivals, at, poses) + 1 > _SUSPECT * reached
            for index in np.unique(at[suspect]):
                suspects = training_set.geometry.boxes(poses[suspect & (at == index)])
                for numbers, own_at, own_poses in self.unsure:
                    near = most_overlap(training_set.geometry.boxes(own_poses), suspects)[0] >= 0.35
                    self.examples.used[numbers[near & (own_at == index)]] = False
            at, poses = at[~suspect], poses[~suspect]
        worst = np.arange(min(20, len(at)) if len(self.turns) > 1 else 0).repeat(3)
        turned = poses[worst] @ self.turns[self.rng.integers(len(self.turns), size=len(worst))]
        self._add_negatives(np.append(at[:150], at[worst]), np.concatenate([poses[:150], turned]))

    def run(self) -> ClassDetector:
        self._finder()  # Finds the examples near the margin, from which the folds' solves start.
        rivals = self._rivals()
        self._accept_turns(rivals)
        self._learn_corrections()
        for _ in range(2):
            self._mine(self._rivals() if self.guarded else rivals)
        finder = self._finder()
        scores, verdicts, marks = self.training_set.held_out_finds(self._rivals())
        threshold = self._threshold(scores, verdicts, marks)
        held_out = None if self.training_set.alone else scoring.tally(scores - threshold, verdicts, marks)
        return replace(finder, threshold=threshold, held_out=held_out)

    def _threshold(self, scores: np.ndarray, verdicts: np.ndarray, marks: int) -> float:
        """Return a threshold half-way between the neuron's boundary and what the few held-out finds ask for."""
        hits = scores[verdicts == scoring.HIT]
        alone = self.training_set.alone
        if not len(hits):
            return -0.3
        if not (self.guarded or alone):
            return scoring.best_threshold(scores, verdicts, marks) / 2
        reached = float(hits.mean() + 1) * (_UNSEEN_SHARE if alone else 1)
        return (_GUARDED_THRESHOLD * reached - 1) / 2


def train_default(
    label: str, training_set: TrainingSet, all_marked: bool, rng: np.random.Generator, features: Features | None
) -> ClassDetector:
    """Given another class's ``features``, only the last layer is learned."""
    return _Training(label, training_set, not all_marked, rng, features).run()
