"""Choosing events of the greatest gain in which no object is used twice.

Each event gets a share, in proportion to the exponential of its gain over a temperature. Iterative scaling makes each
object's shares sum to 1. As the temperature falls, they approach the solution of the linear relaxation, which is
nearly always whole. That is several times as fast as SciPy's exact solver.
"""

import numpy as np

from ommatid.compiled.compiler import kernel

Array = np.ndarray
_FIRST_TEMPERATURE = 4.0
# The temperature is halved so often, after so many sweeps each.
_HALVINGS = 5
_SWEEPS = 25


def best_packing(members: Array, gains: Array) -> Array:
    """Return the indices of the chosen events. Each row of ``members`` has an event's objects, and -1 for none."""
    events, places = np.nonzero(members >= 0)
    objects = members[events, places]
    order = np.argsort(objects, kind="stable")
    shares = np.exp(gains.clip(max=500) / _FIRST_TEMPERATURE)
    _anneal(shares, events[order], np.cumsum(np.bincount(objects)))
    return _first_that_fit(np.ascontiguousarray(members), np.lexsort((-gains, -shares)), int(objects.max(initial=0)))


@kernel
def _anneal(shares: Array, events: Array, ends: Array) -> None:
    """Scale the shares in place. ``events`` lists each object's in turn, and an object's slack is its share in none."""
    slacks = np.ones(len(ends))
    for _ in range(_HALVINGS + 1):
        for _ in range(_SWEEPS):
            start = 0
            for item, end in enumerate(ends):
                total = slacks[item]
                for place in range(start, end):
                    total += shares[events[place]]
                factor = 1 / total
                slacks[item] *= factor
                for place in range(start, end):
                    shares[events[place]] *= factor
                start = end
        # Squaring halves the temperature. The floor keeps numbers from becoming denormal, which is slow.
        shares[:] = np.maximum(shares**2, 1e-100)
        slacks[:] = np.maximum(slacks**2, 1e-100)


@kernel
def _first_that_fit(members: Array, order: Array, last_object: int) -> Array:
    is_used = np.zeros(last_object + 1, np.bool_)
    is_chosen = np.zeros(len(order), np.bool_)
    for event in order:
        is_chosen[event] = True
        for item in members[event]:
            if item >= 0 and is_used[item]:
                is_chosen[event] = False
        for item in members[event]:
            if item >= 0 and is_chosen[event]:
                is_used[item] = True
    return np.flatnonzero(is_chosen)
