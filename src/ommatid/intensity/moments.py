"""An image's brightness, contrast and noise, unswayed by hot pixels and specks."""

from typing import NamedTuple

import numpy as np

# Outliers inflate the deviation that they are judged by, and so hide lesser ones until they are gone.
OUTLIER_ROUNDS = 3
NOISE_ROUNDS = 2


class Moments(NamedTuple):
    """The statistics of an image without its outliers, on the 0..1 scale.

    Attributes
    ----------
    mean, deviation, skewness : ndarray of shape (channels,)
        Of each plane.
    noise : float
        The usual difference between neighbouring pixels, away from edges, but at least the smallest one.
    """

    mean: np.ndarray
    deviation: np.ndarray
    skewness: np.ndarray
    noise: float

    @property
    def level(self) -> float:
        """About how large the image's values get."""
        return float((np.abs(self.mean) + 2 * self.deviation).max())

    def background_distance(self, polarity: np.ndarray) -> np.ndarray:
        """Return how far the mean lies from the background, for objects that are brighter (1) or darker (-1) than that.

        It takes the image for two levels with these moments (Tsai 1985). The distance grows as objects crowd it.
        """
        skewness = polarity * self.skewness
        return self.deviation * (np.sqrt(skewness**2 + 4) - skewness) / 2


def robust_moments(planes: np.ndarray, limit: float, counted: np.ndarray | None = None) -> Moments:
    """Return the moments of the ``counted`` pixels, less those over ``limit`` standard deviations from the mean."""
    for round_ in range(OUTLIER_ROUNDS + 1):
        values = planes.reshape(len(planes), -1) if counted is None else planes[:, counted]
        mean = values.mean(axis=1, dtype=np.float64)
        centred = values - mean[:, None].astype(np.float32)
        deviation = np.sqrt(np.einsum("ij,ij->i", centred, centred, dtype=np.float64) / centred.shape[1])
        farthest = np.maximum(centred.max(axis=1), -centred.min(axis=1))
        if round_ == OUTLIER_ROUNDS or (farthest <= limit * deviation).all():
            break
        distances = np.abs(planes - mean[:, None, None].astype(np.float32))
        inliers = (distances <= (limit * deviation[:, None, None]).astype(np.float32)).all(axis=0)
        counted = inliers if counted is None else inliers & counted

    centred /= np.where(deviation > 0, deviation, 1)[:, None].astype(np.float32)
    skewness = (centred * centred * centred).mean(axis=1).astype(float)
    return Moments(mean, deviation, skewness, _noise(planes, counted))


def _noise(planes: np.ndarray, counted: np.ndarray | None) -> float:
    left = np.s_[..., :-1:2]
    right = np.s_[..., 1::2]
    differences = np.abs(planes[left] - planes[right])
    if counted is not None:
        differences = differences[:, counted[left] & counted[right]]
    if differences.size == 0:
        return 0.0
    noise = differences.mean()
    for _ in range(NOISE_ROUNDS):
        # Edges are few and steep, so capping the differences takes them out.
        noise = np.minimum(differences, 2 * noise).mean()
    # In a dark image most neighbours are equal, and only the steps between stored values tell its scale.
    step = np.where(differences > 0, differences, np.inf).min()
    return float(max(noise, step)) if np.isfinite(step) else 0.0
