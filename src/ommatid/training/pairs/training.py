"""Training on whole pairs: from scratch with trials, from the pretrained cell, or from a user's model."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ommatid.errors import InputError
from ommatid.images.tiles import spread_over, tiles
from ommatid.operators.magnification import Magnification
from ommatid.operators.model import Operator
from ommatid.operators.pairs import Pair
from ommatid.operators.summary import Summary
from ommatid.operators.targets import ClassTarget, ObjectTarget, Target, guess_target
from ommatid.threads import one_blas_thread, thread_count
from ommatid.training.augment import ALL_SYMMETRIES, UPRIGHT
from ommatid.training.background import JUDGED_SIDE, with_judged_background
from ommatid.training.base import Options, Status, Training, learning_curve
from ommatid.training.pairs.candidates import fresh_models, instant_model, resumed_model
from ommatid.training.pairs.corrections import as_corrections
from ommatid.training.pairs.dataset import Dataset
from ommatid.training.pairs.scoring import score_held_out
from ommatid.training.pairs.selection import Checkpoint, Schedule, Stage
from ommatid.training.pairs.separation import partly_known, score_held_out_objects, with_thresholds
from ommatid.training.pairs.sizing import at_zoom, zoom_for_classes
from ommatid.training.recipes import find_recipe
from ommatid.training.start import continued_model

# The background of strokes that fill their images is judged on so many tiles.
_JUDGED_TILES = 8


class PairTraining(Training):
    """New truths keep the optimiser's state. A new class, or new truths after the end, start a new budget."""

    def __init__(self, pairs: Sequence[Pair], options: Options) -> None:
        if not pairs:
            raise InputError("there are no labels; give some")
        self._pairs = list(pairs)
        self._options = options = _with_start_sized_by_labels(options, pairs)
        self._threads = thread_count(options.threads)
        self._rng = np.random.default_rng(options.seed)
        self._corrected = options.start if options.corrects else None
        target = self._guess_target(pairs)
        self._magnification = self._choose_magnification(pairs, target)
        pairs = self._as_learned(pairs, target)
        # An earlier model may have been trained on any of these pixels, so none of them could test it.
        self._dataset = Dataset(pairs, target, self._rng, hold_out=options.start is None)
        self._steps = 0
        self._planned = 0
        self._loss = float("nan")
        # The stages to come and the one under way; or, between two schedules, where the next will start.
        self._stages: Generator[Stage, None, None] | None = None
        self._stage: Stage | None = None
        self._start: Checkpoint | None = None
        if self._dataset.is_learnable:
            self._plan()

    @property
    def target(self) -> Target:
        return self._dataset.target

    @property
    def status(self) -> Status:
        stop: str | None = None
        if not self._dataset.is_learnable:
            stop = "waiting"
        elif self._stage and self._stage.is_main:
            stop = self._stage.run.stop
        return Status(self._steps, self._planned, self._loss, stop)

    def set_pairs(self, pairs: Sequence[Pair]) -> None:
        """Take other pairs.

        One with a new truth is trained on wherever it is labelled, and after one is added, all are.
        """
        is_same_set = [pair.image_name for pair in pairs] == [pair.image_name for pair in self._pairs]
        changed = [index for index, pair in enumerate(pairs) if not (is_same_set and pair is self._pairs[index])]
        target = self.target
        if self.status.stop == "waiting" or not all(target.covers(pairs[index].truth) for index in changed):
            target = self._guess_target(pairs)
        learned = self._as_learned(pairs, target)
        if is_same_set:
            learned = [new if index in changed else self._dataset.pairs[index] for index, new in enumerate(learned)]

        has_ended = self._stage is not None and self._stage.is_main and self._stage.run.stop is not None
        dataset = self._dataset if is_same_set else Dataset(learned, target, self._rng, hold_out=False)
        if target != self.target or has_ended or not is_same_set:
            self._abandon_run()
        for index in changed if is_same_set else []:
            dataset.replace_pair(index, learned[index], target)
        self._dataset = dataset
        vars(self).pop("_preview", None)
        self._pairs = list(pairs)

    def snapshot(self, *, scored: bool = False) -> Operator:
        self.check_learnable()
        if self._stages is None:
            self._plan()
        checkpoint = self._checkpoint()
        assert checkpoint is not None
        if self.target.sparse and checkpoint.symmetries is None and self._options.start is None:
            # Whoever paints expects a result at once, and the models in the trials have only just begun to learn.
            checkpoint = Checkpoint(self._preview, checkpoint.losses)

        model = replace(checkpoint.model, weights=checkpoint.model.weights.astype(np.float32))
        score = score_held_out
        if isinstance(model.target, ObjectTarget):
            model = with_thresholds(model, self._dataset, self._threads)
            score = score_held_out_objects
        summary = Summary(
            effort=self._options.effort,
            seed=int(self._options.seed),
            pairs=len(self._dataset.pairs),
            steps=self._steps,
            stop=self.status.stop or "interrupted",
            symmetries=list(checkpoint.symmetries or UPRIGHT),
            held_out=score(model, self._dataset, self._threads) if scored else {},
        )
        return replace(
            model, summary=summary, losses=learning_curve(checkpoint.losses), magnification=self._magnification
        )

    @cached_property
    def _preview(self) -> Operator:
        recipe = find_recipe("instant", self.target, self._options.design)
        return instant_model(self._dataset, recipe, self._options)

    def _as_learned(self, pairs: Sequence[Pair], target: Target) -> Sequence[Pair]:
        if self._corrected:
            pairs = as_corrections(pairs, self._corrected, self._threads, self._rng)
        zooms = (target.zoom * self._magnification.zoom_for(pair.calibration, pair.image_name) for pair in pairs)
        pairs = [at_zoom(pair, zoom, target) for pair, zoom in zip(pairs, zooms, strict=True)]
        return partly_known(pairs, self._threads) if self._options.labelling == "partial" else pairs

    def _choose_magnification(self, pairs: Sequence[Pair], target: Target) -> Magnification:
        options = self._options
        if options.start:
            return options.start.magnification
        if options.reduction and isinstance(target, ObjectTarget):
            raise InputError("reduction is given, but objects are brought to their best size anyway; leave it out")
        with one_blas_thread():
            zoom = 1 / options.reduction if options.reduction else zoom_for_classes(pairs, target)
        return Magnification.of(pair.calibration for pair in pairs)._replace(zoom=zoom)

    def _guess_target(self, pairs: Sequence[Pair]) -> Target:
        target = self._corrected.target if self._corrected else self._read_target(pairs)
        background = self._options.background
        return target if background is None else target.with_background(background)

    def _read_target(self, pairs: Sequence[Pair]) -> Target:
        truths = [pair.truth for pair in pairs]
        names = [pair.truth_name for pair in pairs]
        target = guess_target(truths, names, self._options.truth_kind, is_rgb=all(pair.truth_is_rgb for pair in pairs))
        start = self._options.start
        if start and isinstance(start.target, ClassTarget) and isinstance(target, ClassTarget):
            is_same = np.array_equal(target.values, start.target.values)
            target = replace(target, ground=start.target.ground) if is_same else target
        if target.sparse and target.class_count > 1:
            parts = [(pair, tile) for pair in pairs for tile in tiles(pair.truth.shape, (JUDGED_SIDE, JUDGED_SIDE))]
            parts = spread_over([(pair, tile) for pair, tile in parts if pair.truth[tile].any()], _JUDGED_TILES)
            return with_judged_background(
                target, (target.encode(pair.truth[tile], pair.truth_name) for pair, tile in parts)
            )
        # A model of objects keeps its zoom.
        return target.inherit(start.target)[0] if start and isinstance(target, ObjectTarget) else target

    def _checkpoint(self) -> Checkpoint | None:
        return self._stage.checkpoint() if self._stage else self._start

    def _abandon_run(self) -> None:
        if self._stages:
            self._stages.close()
        self._start = self._checkpoint()
        self._stages = None
        self._stage = None

    def _plan(self) -> Generator[Stage, None, None]:
        """Lay out the stages from here to a trained model."""
        options = self._options
        recipe = find_recipe(options.effort, self.target, options.design)
        if self._dataset.has_corrections:
            recipe = recipe.for_correction()
        elif self.target.class_count and any(pair.volume for pair in self._pairs):
            recipe = recipe.for_volumes()
        earlier = self._start
        # Unfinished trials are run again, as is everything if the truths have become something else.
        if earlier and earlier.symmetries is not None and self.target.inherit(earlier.model.target)[1]:
            candidates = [replace(earlier, model=continued_model(earlier.model, self.target))]
        elif options.start:
            # A few strokes could not tell whether direction matters, and the earlier model knows.
            symmetries: Sequence[int] | None = (self._corrected.summary.symmetries or None) if self._corrected else None
            if self._dataset.has_corrections and self.target.is_geometric:
                symmetries = ALL_SYMMETRIES
            candidates = [Checkpoint(resumed_model(options.start, self._dataset, recipe), symmetries=symmetries)]
        elif options.effort == "instant":
            # There is no time for trials, nor to learn the images by heart, against which turns would help.
            candidates = [Checkpoint(instant_model(self._dataset, recipe, options), symmetries=UPRIGHT)]
        else:
            candidates = [Checkpoint(model) for model in fresh_models(self._dataset, recipe, options)]

        schedule = Schedule(self._dataset, recipe, candidates, options.seed, self._threads)
        self._start = candidates[0]
        self._planned = self._steps + schedule.steps
        self._stages = schedule.stages()
        return self._stages

    def _take_step(self) -> None:
        stages = self._stages or self._plan()
        if self._stage is None or self._stage.run.stop:
            self._stage = next(stages)
        run = self._stage.run
        if run.step():
            self._steps += 1
            self._loss = run.losses[-1]
        if run.stop and self._stage.is_main:
            stages.close()  # This lets its threads go.


def _with_start_sized_by_labels(options: Options, pairs: Sequence[Pair]) -> Options:
    """Return the options with a ready-made start that no longer searches for a size, since the labels tell it."""
    start = options.start
    if start is None or not start.magnification.finds_scale:
        return options
    target = ObjectTarget.for_truths([pair.truth for pair in pairs], [pair.truth_name for pair in pairs])
    magnification = Magnification.of(pair.calibration for pair in pairs)
    return replace(options, start=replace(start, target=target, magnification=magnification))
