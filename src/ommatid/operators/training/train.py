"""Training in one call, as a loop over a session."""

from contextlib import suppress

from ommatid.operators.model import Operator
from ommatid.operators.pairs import Images, pairs_from_arrays
from ommatid.operators.training.recipes import Design
from ommatid.operators.training.session import Options, Session
from ommatid.threads import Progress, one_blas_thread


def train(
    inputs: Images,
    targets: Images,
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
    inputs, targets : array_like, or list of array_like
        An image each, or lists of images. An image has the shape (rows, columns) or (rows, columns, channels),
        and holds 8 bits, 16 bits or floats.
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
    options = Options(effort=effort, kind=kind, seed=seed, threads=threads, start=start, design=design or Design())
    return finish(Session(pairs_from_arrays(inputs, targets), options), progress)


def finish(session: Session, progress: Progress | None = None) -> Operator:
    """Step a session until it stops or the user presses Ctrl-C, and give its scored model."""
    # Each step would otherwise set and lift the limit on BLAS by itself.
    with one_blas_thread(), suppress(KeyboardInterrupt):
        while session.status.stop is None:
            status = session.step()
            if progress:
                progress(status.steps, status.planned)
    return session.snapshot(scored=True)
