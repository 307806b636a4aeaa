"""The last neuron's two fits, both solved among the examples, which are fewer than the weights."""

import numpy as np
from scipy import linalg

_COST, _POSITIVE_MASS = 1.0, 160


class MarginExamples:
    """Windows that are objects (+1) or not (-1), each in a fold. They are centred and scaled as the first ones were."""

    def __init__(self, first: np.ndarray) -> None:
        self._shape, self._mean = first.shape[1:], first.mean(axis=0).ravel()
        self._length = float(np.sqrt(first.reshape(len(first), -1).var(axis=0).sum())) or 1.0
        self.vectors = np.zeros((0, self._mean.size), np.float32)
        self._gram = np.zeros((0, 0), np.float32)
        self.signs, self.folds, self.used = np.zeros(0), np.zeros(0, int), np.zeros(0, bool)
        self._support = np.zeros(0, bool)

    def scaled(self, windows: np.ndarray) -> np.ndarray:
        return (windows.reshape(-1, self._mean.size) - self._mean) / np.float32(self._length)

    def add(self, windows: np.ndarray, sign: int, folds: np.ndarray) -> np.ndarray:
        """Add windows of one sign, and return the new examples' numbers."""
        new, old = self.scaled(windows), len(self.vectors)
        self.vectors = np.vstack([self.vectors, new])
        products = new @ self.vectors.T + 1
        self._gram = np.block([[self._gram, products[:, :old].T], [products]])
        self.signs = np.append(self.signs, np.full(len(new), sign))
        self.folds = np.append(self.folds, folds)
        self.used, self._support = (np.append(flags, np.ones(len(new), bool)) for flags in (self.used, self._support))
        return np.arange(old, len(self.vectors))

    def separate(self, without: int | None = None) -> tuple[np.ndarray, float]:
        """Minimise ``|w|^2 + sum of C max(0, 1 - sign * score)^2`` over all but one fold. Gives weights and a bias.

        With the examples inside the margin known, that is a linear system; a few rounds find them.
        """
        used = self.used & (self.folds != without)
        costs = np.where(self.signs > 0, _COST * _POSITIVE_MASS / np.count_nonzero(used & (self.signs > 0)), _COST)
        inside = used & self._support
        for _ in range(8):
            chosen = np.flatnonzero(inside if inside.any() else used)
            rows = self._gram[chosen]
            system = rows[:, chosen] + np.diag(1 / costs[chosen]).astype(np.float32)
            pulls = linalg.cho_solve(
                linalg.cho_factor(system, check_finite=False), self.signs[chosen].astype(np.float32)
            )
            margins = self.signs * (pulls @ rows)
            inside, before = used & (margins < 1), inside
            if np.count_nonzero(inside != before) <= 2:
                break
        if without is None:
            self._support = margins < 1.1
        weights, biases = self._unscaled(pulls[None] @ self.vectors[chosen], pulls.sum(keepdims=True))
        return weights[0], float(biases[0])

    def regress(self, windows: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Ridge regression with a penalty of 1. Gives weights and biases for each column of ``targets``."""
        vectors = self.scaled(windows)
        pulls = linalg.solve(vectors @ vectors.T + 1 + np.eye(len(vectors)), targets, assume_a="pos").T
        return self._unscaled(pulls @ vectors, pulls.sum(axis=1))

    def _unscaled(self, weights: np.ndarray, biases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = weights / self._length
        return weights.reshape(-1, *self._shape).astype(np.float32), biases - weights @ self._mean
