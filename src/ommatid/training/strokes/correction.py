"""Refitting a read-out to new strokes at once, while it keeps to what it gave elsewhere."""

import numpy as np
from scipy import linalg

from ommatid.operators.targets.classes import softmax
from ommatid.training.strokes.discriminant import log_shares, read_out
from ommatid.training.strokes.likeness import Likeness, pulled
from ommatid.training.strokes.student import Sample

_NEWTON_STEPS = 6
# The weights of the new strokes and of the earlier picture, beside that of all strokes.
_NEW_WEIGHT = 0.4
_KEEPING = 6.0
_RIDGE = 0.001
# Strokes show all classes about equally. This much of the true odds is taken out of the outputs under them.
_PRIOR_WEIGHT = 0.6


def stroke_shift(readout: np.ndarray, everywhere: np.ndarray) -> np.ndarray:
    """Return what to add to each output under strokes, lest they teach that rare classes are common."""
    return -_PRIOR_WEIGHT * log_shares(readout, everywhere)


def corrected_readout(readout: np.ndarray, states: Sample) -> np.ndarray:
    """Logistic regression on the strokes and on the earlier probabilities, by Newton's method with step halving."""
    class_count, columns = readout.shape
    painted = [*states.by_class, *states.new_by_class]
    labels = np.repeat(np.tile(np.arange(class_count), 2), [of_class.shape[1] for of_class in painted])
    groups = [np.hstack(states.by_class), np.hstack(states.new_by_class), states.everywhere]
    counts = [group.shape[1] for group in groups]

    features = np.vstack([np.hstack(groups), np.ones(sum(counts))])
    earlier = softmax(read_out(readout, states.everywhere), axis=0)
    kept = pulled(earlier, Likeness.of(readout, states).pull(states.everywhere))
    wanted = np.hstack([np.eye(class_count)[:, labels], kept])
    shares = np.repeat(np.array([1, _NEW_WEIGHT, _KEEPING]) / np.maximum(counts, 1), counts)
    shift = np.outer(stroke_shift(readout, states.everywhere), np.repeat([1, 1, 0], counts))
    ridge = _RIDGE * states.everywhere.var(axis=1).mean() + 1e-9

    def evaluate(candidate: np.ndarray) -> tuple[float, np.ndarray]:
        chances = softmax(candidate @ features + shift, axis=0)
        cross_entropy = -(shares * wanted * np.log(chances)).sum()
        return cross_entropy + ridge / 2 * ((candidate - readout) ** 2).sum(), chances

    current = readout
    loss, chances = evaluate(current)
    for _ in range(_NEWTON_STEPS):
        gradient = (shares * (chances - wanted)) @ features.T + ridge * (current - readout)
        weighted = (chances[:, None] * features).reshape(class_count * columns, -1)
        own_blocks = [(features * (shares * of_class)) @ features.T for of_class in chances]
        hessian = linalg.block_diag(*own_blocks) - (weighted * shares) @ weighted.T + ridge * np.eye(len(weighted))
        step = np.linalg.solve(hessian, gradient.ravel()).reshape(readout.shape)
        for length in 0.5 ** np.arange(8):
            new_loss, new_chances = evaluate(current - length * step)
            if new_loss < loss:
                current, loss, chances = current - length * step, new_loss, new_chances
                break
    return current
