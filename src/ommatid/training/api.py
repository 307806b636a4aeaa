"""Training in one call, as a loop over its steps."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ommatid.images.channels import Wanted
from ommatid.io.paths import PathLike
from ommatid.operators.arrays import AxisOptions, Images, examples_from_arrays
from ommatid.operators.inputs import Examples, Intake
from ommatid.operators.model import Operator, gives_objects, intake_of, open_operator
from ommatid.operators.pairs import Pair
from ommatid.threads import Progress, one_blas_thread
from ommatid.training.axes_trial import choose_views
from ommatid.training.base import Options, Training
from ommatid.training.coverage import are_filled, labelled_pairs
from ommatid.training.pairs.training import PairTraining
from ommatid.training.recipes import Design
from ommatid.training.strokes.training import StrokeTraining


def train(
    inputs: Images,
    targets: Images,
    *,
    effort: str = "standard",
    kind: str = "auto",
    partial: bool = False,
    channel: Wanted | None = None,
    channel_axis: int | None = None,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    seed: int = 0,
    threads: int | None = None,
    start: Operator | PathLike | None = None,
    design: Design | None = None,
    progress: Progress | None = None,
) -> Operator:
    """Learn to turn ``inputs`` into ``targets``.

    Parameters
    ----------
    inputs, targets : array_like, or list of array_like
        An image or a stack each, or lists of them. An image has the shape (rows, columns) or (rows, columns,
        channels), and holds 8 bits, 16 bits or floats. The masked pixels of a masked target are unlabelled.
    effort : {"instant", "quick", "standard", "thorough"}
        A fixed number of steps: about 1, 10, 60 or 600 CPU-seconds.
    kind : {"auto", "mask", "classes", "objects", "image", "scribbles"}
        What the targets are. In scribbles, 0 means unlabelled. Numbered objects give numbered objects, or
        with ``"mask"`` their foreground.
    partial : bool
        The targets number only some of the objects.
    channel : int, str, or list of them, optional
        Take only these channels: by number from 0, or by name from an `ommatid.io.Image`. The model remembers them.
    channel_axis : int, optional
        Where the inputs' channels are, if they are not last. The targets' are in the same place.
    axes : str, optional
        A letter for each of the inputs' axes, such as ``"TCYX"``. C is for channels, S for RGB, and Z for depth.
    spacing : (float, float, float), optional
        A voxel's depth, height and width. It makes a stack a volume, of which a few labelled planes are enough.
    seed : int
        The same data and seed give the same model on one machine.
    threads : int, optional
        All cores by default. It does not change the model.
    start : Operator, str or path-like, optional
        A model to go on from, or its file. Scribbles may correct a model of masks or classes.
    design : Design, optional
        Another core, trainer or size of cell.
    progress : callable, optional
        Called after each step, with the steps done and the steps in all.

    Returns
    -------
    Operator
        After Ctrl-C, the model so far, with ``summary.stop == "interrupted"``.

    Raises
    ------
    InputError
        If an option is wrong, an image and its target differ in size, or there is nothing to learn.

    Examples
    --------
    >>> import numpy as np
    >>> image = np.random.default_rng(0).random((48, 48))
    >>> model = train(image, image > 0.4, effort="quick")
    >>> model.apply(np.array([[0.1, 0.9]]))
    array([[False,  True]])
    """
    earlier = start if start is None or isinstance(start, Operator) else open_operator(start)
    options = Options(
        effort=effort, kind=kind, seed=seed, threads=threads, start=earlier, design=design or Design(), partial=partial
    )
    intake = intake_of(earlier, channel) if earlier else Intake(channel)
    examples = examples_from_arrays(
        inputs, targets, options.truth_kind, intake, AxisOptions(channel_axis, axes, spacing=spacing)
    )
    return remembering(finish(begin(examples.pairs, options), progress), examples, options)


def begin(pairs: Sequence[Pair], options: Options) -> Training:
    """The training for labels that will not change. Planes that are painted all over are learned as masks are."""
    pairs = labelled_pairs(pairs, options.truth_kind)
    if options.truth_kind == "scribbles" and not options.corrects:
        pairs = [pair for pair in pairs if pair.truth.any()] or pairs
        if are_filled(pairs):
            return PairTraining(pairs, options)
    return begin_session(pairs, options)


def begin_session(pairs: Sequence[Pair], options: Options) -> Training:
    """The training for labels that may change. Strokes start from the pretrained cell, unless another is designed."""
    if options.truth_kind == "scribbles" and not options.corrects and options.design == Design():
        return StrokeTraining(pairs, options)
    return PairTraining(pairs, options)


def remembering(model: Operator, examples: Examples, options: Options) -> Operator:
    """The model with the channels and the palette of what it learned from."""
    # A model that gives the same as before shows it the same, whatever colours its strokes had.
    same_target = options.start is not None and options.start.target == model.target
    palette = options.start.palette if options.start and same_target else examples.palette
    return replace(model, channels=examples.channels, palette=None if gives_objects(model) else palette)


def finish(training: Training, progress: Progress | None = None) -> Operator:
    """Step until it stops or the user presses Ctrl-C, and give the scored model."""
    # Each step would otherwise set and lift the limit on BLAS by itself.
    with one_blas_thread(), suppress(KeyboardInterrupt):
        while training.status.stop is None:
            status = training.step()
            if progress:
                progress(status.steps, status.planned)
    model = training.snapshot(scored=True)
    return replace(model, views=choose_views(model, training))
