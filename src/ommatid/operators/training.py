"""Learning an operator from pairs: the checks, the trials, the main run and the held-out score."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ommatid.errors import InputError, check_at_least
from ommatid.intensity import Standardisation, common_channels, full_scale, to_planes
from ommatid.operators.codings import Classes, Coding, Tones
from ommatid.operators.examples import Examples, Pair, pairs_from_arrays
from ommatid.operators.kinds import find_classes
from ommatid.operators.model import Operator, Summary
from ommatid.operators.recipes import Design, Recipe, find_recipe
from ommatid.operators.trials import Run, Trials, is_threshold
from ommatid.threads import Progress, thread_count, thread_map
from ommatid.tiles import tiles
from ommatid.trainers import check_size

_SCORED_TILES = 24


@dataclass(frozen=True, kw_only=True)
class Options:
    """The choices of `train`."""

    effort: str = "standard"
    kind: str = "auto"
    seed: int = 0
    threads: int | None = None
    start: Operator | None = None
    design: Design = field(default_factory=Design)


def train(
    inputs: np.ndarray | Sequence[np.ndarray],
    targets: np.ndarray | Sequence[np.ndarray],
    *,
    effort: str = "standard",
    kind: str = "auto",
    seed: int = 0,
    threads: int | None = None,
    start: Operator | None = None,
    design: Design | None = None,
    progress: Progress | None = None,
) -> Operator:
    """Learn to turn ``inputs`` into ``targets``.

    Parameters
    ----------
    inputs, targets : an image each, or lists of images
        Arrays of shape (rows, columns) or (rows, columns, channels); 8-bit, 16-bit or float.
    effort : {"quick", "standard", "thorough"}
        A fixed number of steps: about 10, 60 or 600 CPU-seconds.
    kind : {"auto", "mask", "classes", "objects", "image", "scribbles"}
        What the targets are. In scribbles, 0 means unlabelled.
    seed : int
        The same data and seed give the same model on one machine.
    threads : int, optional
        All cores by default. It does not change the model.
    start : Operator, optional
        A model to go on from.
    design : ommatid.Design, optional
        Another core, trainer or size of cell.
    progress : function of (steps done, steps in all), optional

    Returns
    -------
    Operator
        After Ctrl-C, the model so far, with ``summary.stop == "interrupted"``.

    Examples
    --------
    >>> image = np.random.default_rng(0).random((48, 48))
    >>> model = train(image, image > 0.4, effort="quick")
    >>> model.apply(np.array([[0.1, 0.9]]))
    array([[False,  True]])
    """
    options = Options(effort=effort, kind=kind, seed=seed, threads=threads, start=start, design=design or Design())
    return Training(pairs_from_arrays(inputs, targets), options).run(progress)


class Training:
    """Making one checks everything and tells what the targets are; `run` does the long work."""

    def __init__(self, pairs: Sequence[Pair], options: Options) -> None:
        check_at_least("seed", options.seed, 0)
        self._options, self._threads = options, thread_count(options.threads)
        self._rng = np.random.default_rng(options.seed)
        classes = find_classes([p.target for p in pairs], [p.target_name for p in pairs], _kind(options))
        self._recipe: Recipe = find_recipe(options.effort, classes is not None, options.design)
        self.examples = Examples(pairs, classes, self._rng)
        channels = self.examples.channels
        if options.start:
            self._candidates = [self._resumed(options.start)]
        else:
            relative = (
                []
                if classes is None or is_threshold(self.examples, classes.outputs)
                else [1, 3]
                if channels == 3
                else [channels]
            )
            self._candidates = [
                *(self._fresh(c, relative=True) for c in relative),
                self._fresh(channels, relative=False),
            ]
        self._done = 0

    @property
    def coding(self) -> Coding:
        """What the targets were taken for."""
        return self._candidates[0].coding

    def run(self, progress: Progress | None = None) -> Operator:
        """Train, and score on the held-out pixels."""
        recipe, options, rivals = self._recipe, self._options, len(self._candidates)
        turns, turn_steps = [0], max(recipe.trial_steps, recipe.steps // 40)
        self._progress = progress
        self._total = (rivals > 1) * rivals * recipe.trial_steps + 2 * turn_steps + recipe.steps
        with thread_map(min(self._threads, recipe.batch)) as each:
            trials = Trials(self.examples, recipe, options.seed, each, self._count, Run(self._candidates[0]))
            try:
                run = trials.choose_inputs(self._candidates) if rivals > 1 else trials.latest
                run, turns = trials.choose_turns(run, turn_steps)
                run = trials.advance(run, recipe, turns)
            except KeyboardInterrupt:
                run = replace(trials.latest, stop="interrupted")
        model = replace(run.model, weights=run.model.weights.astype(np.float32))
        summary = Summary(
            options.effort, options.seed, len(self.examples.pairs), self._done, run.stop, turns, self._score(model)
        )
        curve = [part.mean() for part in np.array_split(run.losses, min(200, len(run.losses)))] if run.losses else []
        return replace(model, summary=summary, losses=np.array(curve, np.float32))

    def _fresh(self, channels: int, *, relative: bool) -> Operator:
        types = {pair.input.dtype.name for pair in self.examples.pairs}
        standard = Standardisation.from_training(self.examples.moments(channels), types, relative=relative)
        coding = self.examples.classes or _fit_tones(self.examples, standard)
        network = self._recipe.network(channels, coding.outputs)
        return Operator(network, network.initial_weights(self._options.seed), standard, coding)

    def _resumed(self, start: Operator) -> Operator:
        """``start`` with a row in its read-out for each class, old or new."""
        if replace(self._options.design, trainer="bptt") != Design():
            raise InputError("the model to go on from has its own cell; leave out the core and the sizes")
        check_size(self._recipe.trainer, len(start.weights), "start afresh")
        for pair in self.examples.pairs:
            start.standardisation.constants_for(pair.input, pair.input_name)
        old, new = start.coding, self.examples.classes
        if isinstance(old, Tones) and new is None and _target_channels(self.examples) == old.outputs:
            return replace(start, weights=start.weights.astype(float))
        values = [list(value) for value in new.values] if new else []
        if isinstance(old, Tones) or new is None or any(list(value) not in values for value in old.values):
            raise InputError(
                f"the model to go on from gives {old.describe()}, which the targets do not; give the earlier labels too"
            )
        network = replace(start.network, cell=replace(start.network.cell, outputs=new.outputs))
        matrices = start.network.layout.split(start.weights)
        readout = np.zeros(network.layout.masks["readout"].shape)
        readout[[values.index(list(value)) for value in old.values]] = matrices["readout"]
        return Operator(network, network.layout.join(matrices | {"readout": readout}), start.standardisation, new)

    def _count(self, weights: np.ndarray) -> None:
        self._done += 1
        if self._progress:
            self._progress(self._done, self._total)

    def _score(self, model: Operator) -> dict[str, float]:
        """Scores over the held-out pixels, or over a sample of them where the images are large."""
        pairs, held_out = self.examples.pairs, self.examples.held_out
        if self.examples.classes:
            held_out = [held & (labels >= 0) for held, labels in zip(held_out, self.examples.answers, strict=True)]
        places = [
            (i, tile) for i, held in enumerate(held_out) for tile in tiles(held.shape, (512, 512)) if held[tile].any()
        ]
        if not places:
            return {}
        places = [places[k] for k in self._rng.permutation(len(places))[:_SCORED_TILES]]
        computes = {i: model.tile_function(pairs[i].input, False, pairs[i].input_name) for i in {i for i, _ in places}}
        with thread_map(self._threads) as each:
            results = list(each(lambda place: computes[place[0]](place[1]), places))
        tallies = [
            model.coding.tally(result, pairs[i].target[tile], held_out[i][tile], pairs[i].target_name)
            for result, (i, tile) in zip(results, places, strict=True)
        ]
        return model.coding.scores(np.sum(tallies, axis=0))


def _kind(options: Options) -> str:
    """A model that is trained further keeps its way of reading targets."""
    if options.start is None or options.kind != "auto":
        return options.kind
    coding = options.start.coding
    return "scribbles" if isinstance(coding, Classes) and coding.rule == "scribbles" else coding.kind


def _target_channels(examples: Examples) -> int:
    return common_channels([p.target for p in examples.pairs], [p.target_name for p in examples.pairs])


def _fit_tones(examples: Examples, standard: Standardisation) -> Tones:
    """The least-squares map from an input pixel to its target, on an even sample of the training pixels."""
    channels, constants = _target_channels(examples), standard.constants(np.zeros(0))
    sources, tones = [], []
    for pair, used in zip(examples.pairs, examples.used, strict=True):
        sample = np.s_[:: 1 + used.shape[0] // 256, :: 1 + used.shape[1] // 256]
        sources.append(standard.apply(pair.input[sample], constants)[:, used[sample]])
        tones.append(to_planes(pair.target[sample], channels)[:, used[sample]])
    x, y = np.hstack(sources).astype(float), np.hstack(tones).astype(float)
    x = np.vstack([x, np.ones_like(x[:1])])
    products, crossed = np.einsum("in,jn->ij", x, x), np.einsum("in,jn->ij", x, y)
    linear = np.linalg.lstsq(products, crossed, rcond=1e-6)[0].T
    spread = max(float((y - np.einsum("ij,jn->in", linear, x)).std()), 1e-3 * float(y.std())) or 1e-6
    dtype = np.result_type(*(pair.target for pair in examples.pairs), np.uint8)
    low = min(float(p.target.min()) for p in examples.pairs)
    high = max(float(p.target.max()) for p in examples.pairs)
    peak = 1.0 if full_scale(dtype) > 1 or 0 <= low <= high <= 1 else high - low or 1.0
    return Tones(dtype.name, linear.tolist(), spread, peak)
