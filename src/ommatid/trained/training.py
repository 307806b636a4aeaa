"""Fitting any network to arrays."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ommatid.errors import InputError
from ommatid.images.tiles import tiles
from ommatid.metrics import mean_curve
from ommatid.network import Grid, Network, Tiles
from ommatid.network.untied import without_window
from ommatid.network.windows import with_windows
from ommatid.threads import Progress, working
from ommatid.trained.model import TrainedNetwork
from ommatid.trainers import Regression, Trainer, find_trainer
from ommatid.trainers.loop import Run, keeps_interrupted


class Epoch(NamedTuple):
    """What the callback of `train_network` is told.

    Parameters
    ----------
    number : int
        Of the step, from 1.
    weights : ndarray of shape (network.layout.size,)
        The current ones.
    loss : float
        Their mean squared error in training.
    validation_loss : float or None
        That on any validation data.
    """

    number: int
    weights: np.ndarray
    loss: float
    validation_loss: float | None


class _Part(NamedTuple):
    """A network that is trained by itself, and its data."""

    network: Network
    inputs: np.ndarray
    targets: np.ndarray


def train_network(
    network: Network,
    inputs: np.ndarray,
    targets: np.ndarray,
    *,
    trainer: str | Trainer = "ekf",
    steps: int | None = None,
    tolerance: float = 0.0,
    batch: int | None = None,
    scale: float | None = None,
    seed: int = 0,
    weights: np.ndarray | None = None,
    validation: tuple[np.ndarray, np.ndarray] | None = None,
    callback: Callable[[Epoch], bool | None] | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> TrainedNetwork:
    """Fit a network's outputs to ``targets`` by least squares.

    Parameters
    ----------
    network : ommatid.network.Network
        On `Tiles` that are not joined, each tile's network is trained by itself (sub-image processing).
    inputs, targets : array_like of shape (batch, [time,] planes, cells...)
        As `Network.run` takes and gives them. A target of NaN is left out.
    trainer : str or ommatid.trainers.Trainer
        A name in `ommatid.trainers.TRAINERS`, or one of those classes with your settings.
    steps : int, optional
        By default 50 for the Kalman filters and 1,000 for the rest.
    tolerance : float
        Stop once the mean squared error is below this.
    batch : int, optional
        Use this many random items at each step, not all.
    scale : float, optional
        The first scaling weight. By default twice the largest target.
    seed : int
        For the first weights, and all other random choices.
    weights : array_like of shape (network.layout.size,), optional
        Start from these, such as another model's, and not from random ones.
    validation : (array_like, array_like), optional
        Inputs and targets whose error is recorded at each step. They choose nothing.
    callback : callable, optional
        Called with an `ommatid.Epoch` after each step. If it returns True, training ends.
    threads : int, optional
        All cores by default. They share a batch where the tuned image kernel serves, and do not change the model.
    progress : callable, optional
        Called after each step, with the steps done and the steps in all.

    Returns
    -------
    TrainedNetwork
        With the best weights that training met, its ``losses``, and any ``validation_losses``.

    Raises
    ------
    InputError
        If the shapes do not fit the network, or it has more weights than the trainer can handle.

    Examples
    --------
    >>> from ommatid.network import Cell
    >>> images = np.random.default_rng(0).random((4, 1, 8, 8))
    >>> model = train_network(Network(Cell(pixels=1), Grid(0), 1), images, images**2, tolerance=1e-5)
    >>> model.stop, round(model.run(np.full((1, 1, 1, 1), 0.5)).item(), 2)
    ('converged', 0.25)
    """
    method = find_trainer(trainer)
    budget = method.default_steps if steps is None else steps
    parts = _parts(network, np.asarray(inputs), np.asarray(targets, np.float32))
    tested = None if validation is None else Regression(network, *validation)
    starts: list[Any] = [None] * len(parts) if weights is None else _split(network, weights, len(parts))

    with working(threads) as workers:
        runs = []
        for part, start in zip(parts, starts, strict=True):
            problem = Regression(*part, batch=batch, rng=seed, parallel_map=workers.local)
            if start is None:
                start = part.network.initial_weights(
                    seed, scale=scale or 2 * float(np.nanmax(np.abs(part.targets))) or 1.0
                )
            runs.append(Run(problem, method, start, steps=budget, tolerance=tolerance, rng=seed))
        shares = np.array([np.count_nonzero(~np.isnan(part.targets)) for part in parts], float)
        shares /= shares.sum()

        validation_losses: list[float] = []
        try:
            # The parts keep in step, so that each epoch has a whole network.
            while any([run.step() for run in runs if run.stop is None]):  # noqa: C419
                number = max(len(run.losses) for run in runs)
                if progress:
                    progress(number, budget)
                if tested is None and callback is None:
                    continue
                latest = _joined(parts[0].network, [run.latest for run in runs])
                if tested:
                    validation_losses.append(tested.loss(latest))
                loss = float(shares @ [run.losses[-1] if run.losses else np.nan for run in runs])
                if callback and callback(Epoch(number, latest, loss, validation_losses[-1] if tested else None)):
                    break
        except KeyboardInterrupt:
            if not keeps_interrupted():
                raise

    stops = {run.stop or "interrupted" for run in runs}
    return TrainedNetwork(
        network=network,
        weights=_joined(parts[0].network, [run.weights for run in runs]),
        losses=_weighted_curve([run.losses for run in runs], shares),
        stop=next(stop for stop in ("interrupted", "diverged", "budget", "converged") if stop in stops),
        validation_losses=np.array(validation_losses),
    )


def _parts(network: Network, inputs: np.ndarray, targets: np.ndarray) -> list[_Part]:
    """Return the whole, or each of the sub-images."""
    lattice = network.lattice
    if type(lattice) is not Tiles or lattice.joined or lattice.weight_sets == 1:
        return [_Part(network, inputs, targets)]
    if inputs.shape[-3:] != (network.cell.inputs, *lattice.shape) or targets.shape[-2:] != lattice.shape:
        raise InputError(
            f"inputs and targets have shapes {inputs.shape} and {targets.shape}; "
            f"both must end in {lattice.shape}, and the inputs have {network.cell.inputs} planes"
        )
    # A window looks across a sub-image's edge, so the windows are taken before the image is cut.
    single = replace(network, cell=without_window(network.cell), lattice=Grid(lattice.neighbours))
    columns = with_windows(inputs, network.cell)
    squares = tiles(lattice.shape, (lattice.side, lattice.side))
    return [_Part(single, columns[..., *square], targets[..., *square]) for square in squares]


def _split(network: Network, weights: np.ndarray, parts: int) -> list[np.ndarray]:
    """Return each part's flat weights. The whole's go matrix by matrix, and within one part by part."""
    weights = np.array(weights, float)
    if weights.shape != (network.layout.size,) or not np.isfinite(weights).all():
        raise InputError(f"weights has shape {weights.shape}; give {network.layout.size} numbers for this network")
    return list(np.hstack([weights[matrix].reshape(parts, -1) for matrix in network.layout.slices.values()]))


def _joined(part: Network, weights: list[np.ndarray]) -> np.ndarray:
    """Undo what `_split` does."""
    return np.concatenate([np.array(weights)[:, matrix].ravel() for matrix in part.layout.slices.values()])


def _weighted_curve(curves: list[list[float]], shares: np.ndarray) -> np.ndarray:
    """Return the whole's error. A part that has stopped stays at its last."""
    if not all(curves):
        return np.zeros(0)
    return mean_curve([len(curves) * share * np.array(curve) for curve, share in zip(curves, shares, strict=True)])
