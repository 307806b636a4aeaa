"""Scoring numbered objects. A found and a true one match if their intersection over union is above a threshold."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

Array = np.ndarray
THRESHOLDS = np.array([0.5, 0.6, 0.7, 0.8, 0.9])


class Overlaps(NamedTuple):
    """For each found object, its ``best`` intersection over union and whether it ``counts``; and the ``true`` count."""

    best: Array
    counts: Array
    true: int

    @classmethod
    def of(cls, found: Array, true: Array, counted: Array | None = None) -> "Overlaps":
        """Match two label images that count from 1. With ``counted``, only objects that lie mostly on it count."""
        where = np.flatnonzero((found > 0) | (true > 0))
        found, true = found.ravel()[where].astype(np.int64), true.ravel()[where].astype(np.int64)
        found_areas, true_areas = np.bincount(found, minlength=1), np.bincount(true, minlength=1)
        weights = np.ones(len(where)) if counted is None else counted.ravel()[where]
        found_counts = 2 * np.bincount(found, weights, 1) > found_areas
        true_counts = 2 * np.bincount(true, weights, 1) > true_areas

        pairs, shared = np.unique((found * len(true_areas) + true)[(found > 0) & (true > 0)], return_counts=True)
        ones, others = np.divmod(pairs, len(true_areas))
        ratios = shared / (found_areas[ones] + true_areas[others] - shared)
        # Above a half, matches are one to one. A match counts if its true object does.
        is_match = ratios > THRESHOLDS[0]
        best = np.zeros(len(found_areas))
        best[ones[is_match]] = ratios[is_match]
        found_counts[ones[is_match]] = true_counts[others[is_match]]
        return cls(best[1:], found_counts[1:], int(true_counts[1:].sum()))

    def keeping(self, is_kept: Array) -> "Overlaps":
        """Return the overlaps as if only these objects had been found."""
        return self._replace(counts=self.counts & is_kept)


def scores(images: Iterable[Overlaps]) -> dict[str, float]:
    """Over all the images' objects together, in percent, and how many ``objects`` there are and were ``found``."""
    matches = np.zeros(len(THRESHOLDS))
    found = true = miscounted = 0
    for image in images:
        best = image.best[image.counts]
        matches += (best[:, None] > THRESHOLDS).sum(axis=0)
        found += len(best)
        true += image.true
        miscounted += abs(len(best) - image.true)
    # Where there is nothing to find and nothing is found, the result is perfect.
    f1 = 200 * matches / (found + true) if found + true else np.full(len(THRESHOLDS), 100.0)
    error = 100 * miscounted / max(1, true)
    return {"f1": float(f1[0]), "mean_f1": float(f1.mean()), "count_error": error, "objects": true, "found": found}
