"""Learning classes of objects from a few examples, by the objects' measures."""

import re

import numpy as np
from msgspec.structs import replace

from ommatid.objects.classes import Classifier
from ommatid.objects.intensities import Columns

Array = np.ndarray
_SIZES = ("area", "volume", "axis_major_length", "axis_minor_length")
_OTHER_MEASURES = re.compile(r"solidity|eccentricity|intensity_(mean|min|max|std)(_.*)?", re.DOTALL)
# The objects that are no examples together count as so many examples of the class that the network gave them.
_WEIGHT_OF_THE_REST = 3.0
_MOST_OF_THE_REST = 2000
# After each round they stand for the class that it has given them. Where half of all objects belonged to the class
# of five examples, that raised F1 from 73 to 92.
_ROUNDS = 3


def fit_classifier(table: Columns, given: Array, examples: Array) -> Classifier | None:
    """Return a classifier for the ``examples``, which are 0 for all other rows. It is None if there is only one class.

    The other objects stand for the class that they were ``given``, so a rare class needs no examples of the usual one.
    """
    others = np.flatnonzero(examples == 0)
    rows = np.append(np.flatnonzero(examples), others[:: 1 + len(others) // _MOST_OF_THE_REST])
    is_example = examples[rows] > 0
    wanted = np.where(is_example, examples[rows], given[rows])
    values, classes = np.unique(wanted, return_inverse=True)
    if not is_example.any():
        return None
    columns = _useful_columns(table)
    measures = np.column_stack([table[name] for name in columns]).astype(float)
    centres = np.nanmedian(measures, axis=0)
    spreads = 1.4826 * np.nanmedian(np.abs(measures - centres), axis=0)
    spreads = np.maximum(spreads, 0.02 * np.abs(centres) + 1e-12)
    classifier = Classifier(columns, tuple(centres.tolist()), tuple(spreads.tolist()), tuple(values.tolist()))
    features = classifier.features(table, given)[rows]
    if len(values) == 1:
        return replace(classifier, weights=((0.0,) * features.shape[1],))

    for _ in range(_ROUNDS):
        matrix = _regression(features, classes, is_example)
        guessed = np.where(is_example, classes, (features @ matrix.T).argmax(axis=1))
        # No class may lose its last object.
        classes = guessed if len(np.unique(guessed)) == len(values) else classes
    return replace(classifier, weights=tuple(map(tuple, matrix.tolist())))


def _regression(features: Array, classes: Array, is_example: Array) -> Array:
    """Return a row of weights for each class. Each class weighs the same, however many examples it has."""
    from sklearn.linear_model import LogisticRegression

    weights = np.where(is_example, 1, _WEIGHT_OF_THE_REST / max(1, np.sum(~is_example)))
    totals = np.bincount(classes, weights)
    weights *= totals.mean() / totals[classes]
    regression = LogisticRegression(max_iter=500).fit(features[:, :-1], classes, weights)
    matrix = np.column_stack([regression.coef_, regression.intercept_])
    return np.vstack([np.zeros_like(matrix), matrix]) if len(totals) == 2 else matrix


def _useful_columns(table: Columns) -> tuple[str, ...]:
    """Return the measures of size, shape and intensity. Sizes are in true units if all the objects have those."""
    names = [name for name in table if _OTHER_MEASURES.fullmatch(name)]
    for size in _SIZES:
        forms = (f"{size}_um{power}" for power in ("", 2, 3))
        names += [name for name in (*forms, size) if name in table and not np.isnan(table[name]).any()][:1]
    return tuple(name for name in names if not np.isnan(table[name]).all())
