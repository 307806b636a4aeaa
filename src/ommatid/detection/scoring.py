"""Average precision and F1. A find is a hit if its IoU with a mark that is still free is at least 0.5."""

from collections.abc import Sequence

import numpy as np

from ommatid.detection.class_detector import HeldOut
from ommatid.detection.overlap import most_overlap, touching

HIT, FALSE_ALARM, IGNORED = 1, 0, -1


def judge(found: np.ndarray, scores: np.ndarray, marks: np.ndarray, cut: np.ndarray) -> np.ndarray:
    """Return each find's verdict. Marks that are ``cut`` by the edge are optional, and finds on them are ignored."""
    verdicts = np.where(most_overlap(found, marks[cut])[1] >= 0.5, IGNORED, FALSE_ALARM)
    i, j, union, _ = touching(found, marks[~cut])
    taken = set()
    for pair in np.lexsort((-union, i, -scores[i])):
        if union[pair] >= 0.5 and verdicts[i[pair]] != HIT and j[pair] not in taken:
            verdicts[i[pair]] = HIT
            taken.add(j[pair])
    return verdicts


def summarise(scores: np.ndarray, verdicts: np.ndarray, marks: int) -> dict[str, float]:
    """Return the scores of one class over all images. The finds' ``scores`` are measured from the threshold.

    >>> summarise(np.array([2.0, 1.0, -1.0]), np.array([HIT, FALSE_ALARM, HIT]), 4)["f1"]
    0.3333333333333333
    """
    order = np.argsort(-scores, kind="stable")
    order = order[verdicts[order] != IGNORED]
    hits = verdicts[order] == HIT
    precision = np.maximum.accumulate((np.cumsum(hits) / np.arange(1, len(hits) + 1))[::-1])[::-1]
    accepted = hits[scores[order] >= 0]
    found, right = len(accepted), int(accepted.sum())
    return {
        "ap": float(precision[hits].sum() / marks),
        "f1": 2 * right / (found + marks),
        "precision": right / found if found else 0.0,
        "recall": right / marks,
    }


def tally(scores: np.ndarray, verdicts: np.ndarray, marks: int) -> HeldOut:
    """Count the finds whose scores, which are measured from the threshold, reach it."""
    accepted = verdicts[scores >= 0]
    return HeldOut(marks, int(np.sum(accepted == HIT)), int(np.sum(accepted == FALSE_ALARM)))


def best_threshold(scores: Sequence[float] | np.ndarray, verdicts: np.ndarray, marks: int) -> float:
    """Return the threshold with the best F1, with its step smoothed so that a few marks do not pin it."""
    values, hits, false = np.asarray(scores), verdicts == HIT, verdicts == FALSE_ALARM
    width = 0.25 * max(float(values[hits].std()), 0.1 * float(np.ptp(values)), 1e-6)
    trials = np.linspace(values.min(), values.max(), 200)
    passed = 0.5 + 0.5 * np.tanh((values - trials[:, None]) / (2 * width))
    return float(trials[np.argmax(passed[:, hits].sum(axis=1) / (passed[:, hits | false].sum(axis=1) + marks))])
