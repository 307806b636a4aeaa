"""An image at halving sizes. Level l's pixel i is the full image's pixel i * 2^l."""

import numpy as np

from ommatid.compiled import imaging


class ImagePyramid:
    """Grey levels with deviation 1, down to a few pixels. ``flat`` tells that there was no contrast to scale."""

    def __init__(self, image: np.ndarray) -> None:
        grey = image.mean(axis=2, dtype=np.result_type(image, np.float32)) if image.ndim == 3 else image
        low, high = float(grey.min()), float(grey.max())
        self.flat = low == high
        # Subtracting first keeps the detail of values that are large for float32.
        base = np.subtract(grey, (low + high) / 2, dtype=np.result_type(grey, np.float32)).astype(
            np.float32, order="C", copy=False
        )
        base /= np.float32(high - low or 1)
        base /= max(float(base[:: 1 + len(base) // 512].std()), 1e-3)
        self.levels = [base]
        while min(self.levels[-1].shape) >= 11:
            self.levels.append(imaging.halve(self.levels[-1]))
        self.shape = base.shape
        self.side = base.size**0.5
        self.centre = imaging.centre_of(base.shape)

    def level_near(self, side: float) -> int:
        """The level whose mean side is nearest ``side``."""
        return int(np.clip(round(np.log2(self.side / side)), 0, len(self.levels) - 1))

    def sample(
        self, matrices: np.ndarray, shape: tuple[int, ...], order: int = imaging.LINEAR
    ) -> tuple[np.ndarray, np.ndarray]:
        """`imaging.warp`, by matrices into the full image, from the levels at which they do not alias."""
        levels = np.log2(scale_of(matrices).clip(1e-9)) + 0.3
        levels = levels.clip(0, len(self.levels) - 1).astype(int)
        samples = np.empty((len(matrices), *shape), np.float32)
        inside = np.empty((len(matrices), *shape), bool)
        for level in set(levels.tolist()):
            chosen = levels == level
            samples[chosen], inside[chosen] = imaging.warp(
                self.levels[level], zoom(0.5**level) @ matrices[chosen], shape, order
            )
        return samples, inside


def zoom(factor: float) -> np.ndarray:
    return np.diag([factor, factor, 1.0])


def scale_of(matrices: np.ndarray) -> np.ndarray:
    """By how much each matrix enlarges lengths; 0 if it mirrors."""
    return np.sqrt((matrices[..., 0, 0] * matrices[..., 1, 1] - matrices[..., 0, 1] * matrices[..., 1, 0]).clip(0))
