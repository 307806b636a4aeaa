"""What each rule of ``registration/pairs/rivals.py`` gains: the same pairs are aligned with it switched off."""

from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from unittest import mock

import numpy as np
from alignment_trust import corner_error, pictures, trials
from scipy import ndimage

from ommatid.registration import pair
from ommatid.registration.pairs import rivals
from ommatid.registration.pairs.pyramid import ImagePyramid
from ommatid.registration.pairs.refine import Pairing
from ommatid.threads import one_blas_thread

PAIRS, SEEDS = 350, range(2)
# Each rule, with the names that switch it off.
RULES = {
    "All rules": [],
    "No rivals at a fine pattern's periods": [(rivals, "peaks", lambda *_: [])],
    "No rivals from a sweep of shifts and rotations": [(rivals, "_is_beside", lambda *_: True)],
    "No rivals from blemishes": [(rivals, "_by_blemishes", lambda _, matrix: matrix)],
    "No mirror image": [(pair, "is_mirrored", lambda *_: False)],
    "A few objects are judged like any scene": [(rivals, "matches_a_few_objects", lambda *_: False)],
    "The winner needs no majority": [(rivals, "_MAJORITY", 0)],
    "The winner may win by a speck": [(rivals, "_SPECK", 0)],
    "A winning rival meets no rivals of its own": [(rivals, "_MOST_CHANGES", 1)],
}


def beads(rng):
    picture = np.zeros((400, 400))
    picture[tuple(rng.integers(100, 300, (2, rng.integers(3, 9))))] = 1
    picture = ndimage.gaussian_filter(picture, rng.uniform(3, 6))
    return picture / picture.max()


def outcomes(reference, moving):
    """Yield each rule with the outcome without it. The search, which no rule changes, is made once."""
    pairing = Pairing(ImagePyramid(reference), ImagePyramid(moving), "similarity", "lucas-kanade")
    with mock.patch.object(pair, "search", cache(pair.search)), one_blas_thread():
        for rule, switches in RULES.items():
            with ExitStack() as stack:
                for switch in switches:
                    stack.enter_context(mock.patch.object(*switch))
                yield rule, pair._straight(pairing)


def counts_of(data, seed):
    rng = np.random.default_rng(seed)
    kinds = pictures(data, "train") | {"beads": [beads(rng) for _ in range(24)]}
    counts = Counter()
    for _, (reference, moving, truth), false in trials(kinds, PAIRS, seed):
        for rule, result in outcomes(reference, moving):
            if result:
                counts[rule, "wrong" if corner_error(result, truth, reference.shape) > 3 else "right"] += 1
        counts.update((rule, "false") for rule, result in outcomes(*false) if result)
    return counts


def compare(data):
    with ProcessPoolExecutor() as pool:
        counts = sum(pool.map(partial(counts_of, data), SEEDS), Counter())
    header = [f"Of {PAIRS * len(SEEDS)} pairs", "Related: right", "Accepted, but over 3 px off"]
    rows = [[rule, *(counts[rule, column] for column in ("right", "wrong", "false"))] for rule in RULES]
    return [[*header, "Unrelated or mirrored: accepted"], *rows]
