"""Frames as features, and the few directions in which one person's frames vary."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ommatid.compiled import imaging
from ommatid.errors import InputError
from ommatid.intensity.planes import channel_count, check_image, to_planes
from ommatid.io.arrays import as_pixels

SIDE, COMPONENTS = 48, 10


def as_frames(sequence: Any, name: str) -> np.ndarray:
    """Face crops of any size and type, as grey squares (frames, SIDE, SIDE)."""
    frames = [as_pixels(frame, name) for frame in sequence]
    if len(frames) < 3:
        raise InputError(f"{name} has {len(frames)} frames; give at least 3, in the order of their poses")
    for number, frame in enumerate(frames):
        check_image(frame, f"frame {number} of {name}")
        if channel_count(frame) not in (1, 3) or not np.isfinite(frame).all():
            raise InputError(f"frame {number} of {name} is not a grey or RGB picture of numbers; convert it")
    return np.concatenate([imaging.resize(to_planes(frame, 1), (SIDE, SIDE)) for frame in frames])


def jittered(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the frames as if the faces had been cropped a little differently."""
    centre = imaging.centre_of((SIDE, SIDE))
    changes = rng.normal(0, [0.03, 0.04, 1.2, 1.2], (len(frames), 4))
    matrices = [imaging.similarity(np.exp(zoom), angle, centre, centre + shift) for zoom, angle, *shift in changes]
    each = zip(frames, matrices, strict=True)
    return np.concatenate([imaging.warp(frame, matrix[None], frame.shape, imaging.CUBIC)[0] for frame, matrix in each])


def features(frames: np.ndarray) -> np.ndarray:
    """Return histograms of oriented gradients, as (frames, features). They do not depend on the exposure."""
    from skimage.feature import hog

    return np.array([hog(frame / (frame.std() or 1), 9, (8, 8), (2, 2)) for frame in frames], np.float32)


@dataclass(frozen=True, eq=False)
class FaceSpace:
    """The ``mean`` of a person's features, and their principal ``components`` as rows."""

    mean: np.ndarray
    components: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, components: int = COMPONENTS) -> "FaceSpace":
        from sklearn.utils.extmath import randomized_svd

        mean = points.mean(axis=0)
        return cls(mean, randomized_svd(points - mean, components, random_state=0)[2])

    def project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each point's coefficients, and its squared distance from the space."""
        centred = points - self.mean
        coefficients = centred @ self.components.T
        return coefficients, (centred**2).sum(axis=-1) - (coefficients**2).sum(axis=-1)
