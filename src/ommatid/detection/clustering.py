"""The three clusterings of the paper's section VI. Each turns a layer's training set into its weight matrices.

``examples`` include the margin of ``radius`` pixels. The distance is the fuzzy difference, and
a cluster's centre is its dynamic average. The paper gives no constants; these are ours.
"""

import numpy as np

from ommatid.detection.fuzzy import differences, dynamic_average, envelope

Array = np.ndarray
_MOST_MEMBERS = 30


class _Examples:
    def __init__(self, examples: Array, radius: int, brightness: float) -> None:
        self.all = examples
        self.radius = radius
        self.bounds = envelope(examples, radius, brightness)
        self.cores = examples[:, radius : examples.shape[1] - radius, radius : examples.shape[2] - radius]

    def distances(self, weights: Array) -> Array:
        """(examples, weights)."""
        return differences(self.bounds, weights)[:, 0, 0]

    def centre(self, members: Array) -> Array:
        return dynamic_average(self.all[members[:_MOST_MEMBERS]], self.radius)

    def neighbour_distance(self) -> float:
        """Return the median distance from an example to the nearest other one."""
        among = self.distances(self.cores[:200])
        among[np.arange(among.shape[1]), np.arange(among.shape[1])] = 100
        return float(np.median(among.min(axis=0)))


def forel(examples: Array, radius: int, brightness: float, most: int) -> Array:
    """Move a sphere to the centre of its members until they stay the same, remove them, and go on. Keep the largest."""
    data = _Examples(examples, radius, brightness)
    reach = data.neighbour_distance()
    free = np.ones(len(examples), bool)
    clusters = list[tuple[int, Array]]()
    while free.any() and len(clusters) < 10 * most:
        members = np.flatnonzero(free)[:1]
        first = members[0]
        for _ in range(10):
            centre = data.centre(members)
            members, before = np.flatnonzero(free & (data.distances(centre[None])[:, 0] <= reach)), members
            if not len(members) or np.array_equal(members, before):
                break
        free[members] = free[first] = False
        clusters.append((len(members), centre))
    return np.array([centre for _, centre in sorted(clusters, key=lambda cluster: -cluster[0])[:most]])


def peak_grouping(examples: Array, radius: int, brightness: float, most: int) -> Array:
    """Take the example with the densest surroundings, subtract its influence, and go on while a peak is left."""
    data = _Examples(examples[:1000], radius, brightness)
    reach = max(data.neighbour_distance(), 100 / data.cores[0].size / 2)
    closeness = np.exp(-((data.distances(data.cores) / reach) ** 2))
    potential, centres = closeness.sum(axis=0), list[Array]()
    while len(centres) < most and potential.max() >= 0.5:
        peak = int(potential.argmax())
        members = np.argsort(-closeness[:, peak], kind="stable")
        centres.append(
            data.centre(np.append(peak, members[(closeness[members, peak] > np.exp(-1)) & (members != peak)]))
        )
        potential = potential - potential[peak] * closeness[:, peak]
    return np.array(centres)


def fuzzy_c_means(examples: Array, radius: int, brightness: float, most: int, count: int | None = None) -> Array:
    """Cluster by Bezdek's algorithm, with its own Euclidean distance and weighted means, and a fuzziness of 1.3.

    Without a ``count`` of clusters, there is one for every two examples, up to ``most``.
    """
    cores = _Examples(examples, radius, brightness).cores
    points = cores.reshape(len(cores), -1).astype(float)
    distinct = np.sort(np.unique(points, axis=0, return_index=True)[1])
    centres = points[distinct[: count or max(1, min(most, len(points) // 2))]]
    for _ in range(20):
        squares = ((points**2).sum(axis=1)[:, None] - 2 * points @ centres.T + (centres**2).sum(axis=1)).clip(1e-6)
        membership = (squares / squares.min(axis=1, keepdims=True)) ** (-1 / 0.3)
        pull = (membership / membership.sum(axis=1, keepdims=True)) ** 1.3
        centres = pull.T @ points / pull.sum(axis=0)[:, None]
    return np.rint(centres).astype(np.uint8).reshape(-1, *cores.shape[1:])


CLUSTERINGS = {"forel": forel, "peaks": peak_grouping, "c-means": fuzzy_c_means}
