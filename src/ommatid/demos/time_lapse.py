"""A dim time-lapse of nuclei whose stage drifts. Most nuclei rest, some crawl, and three divide."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ommatid.demos.drawing import Files, mottle, scatter, turned_about
from ommatid.images.calibration import NO_UNIT, Calibration
from ommatid.io import Image

_FRAMES = 24
_SIDE = 256
_COUNT, _CRAWLING = 26, 6
_DIVISION_TIMES = (6, 11, 15)
# Nuclei keep so many pixels between their centres, and from the edge of the first frame.
_ROOM, _MARGIN = 29, 34
_PATCH = (48, 48)


@dataclass
class _Nucleus:
    place: np.ndarray
    velocity: np.ndarray
    light: np.ndarray


def time_lapse_files() -> Files:
    """Return the movie, which has a few photons in each pixel."""
    rng = np.random.default_rng(2)
    nuclei = [
        _Nucleus(place, 1.5 * _direction(rng) * (number < _CRAWLING), _light(1, rng))
        for number, place in enumerate(scatter(_COUNT, (_SIDE, _SIDE), _ROOM, _MARGIN, rng))
    ]
    drift = np.cumsum(rng.normal((0.4, -0.5), 0.9, (_FRAMES, 2)), axis=0)
    frames = []
    for time, offset in enumerate(drift - drift[0]):
        if time in _DIVISION_TIMES:
            mother, away = nuclei.pop(0), _direction(rng)
            nuclei += [_Nucleus(mother.place + 10 * way, way, _light(0.75, rng)) for way in (away, -away)]
        frames.append(_drawn(nuclei, offset))
        nuclei = [_moved(nucleus, nuclei, rng) for nucleus in nuclei]

    pixels = 100 + 20 * rng.poisson(2 + 12 * np.array(frames)) + rng.normal(0, 6, np.shape(frames))
    calibration = Calibration((2.0, 2.0), NO_UNIT, imagej={"unit": "um", "finterval": 30})
    return {"movie.tif": Image(np.rint(pixels).astype(np.uint16), "TYX", calibration=calibration)}


def _direction(rng: np.random.Generator) -> np.ndarray:
    angle = rng.uniform(0, 2 * np.pi)
    return np.array([np.sin(angle), np.cos(angle)])


def _light(size: float, rng: np.random.Generator) -> np.ndarray:
    """Return a patch with one nucleus in its middle, whose light is about 1."""
    along, across = turned_about(_PATCH, np.divide(_PATCH, 2), rng.uniform(0, np.pi))
    is_inside = np.hypot(along / rng.uniform(11, 14), across / rng.uniform(9, 11)) < size
    return ndimage.gaussian_filter(is_inside * rng.uniform(0.55, 1.1) * (1 + 0.17 * mottle(_PATCH, 1.6, rng)), 1.1)


def _moved(nucleus: _Nucleus, nuclei: list[_Nucleus], rng: np.random.Generator) -> _Nucleus:
    """Return a nucleus one frame later. It makes way for those that come too near."""
    offsets = nucleus.place - np.array([other.place for other in nuclei])
    distances = np.linalg.norm(offsets, axis=1, keepdims=True).clip(1e-6)
    push = 0.4 * (offsets / distances * (_ROOM - distances).clip(0)).sum(axis=0)
    velocity = nucleus.velocity + 0.2 * np.linalg.norm(nucleus.velocity) * rng.normal(size=2)
    place = (nucleus.place + velocity + push).clip(_MARGIN, _SIDE - _MARGIN)
    return replace(nucleus, place=place, velocity=velocity)


def _drawn(nuclei: list[_Nucleus], offset: np.ndarray) -> np.ndarray:
    corners = [nucleus.place + offset - np.divide(_PATCH, 2) for nucleus in nuclei]
    lights = [
        ndimage.affine_transform(nucleus.light, np.eye(2), -corner, (_SIDE, _SIDE), order=1)
        for nucleus, corner in zip(nuclei, corners, strict=True)
    ]
    return np.max(lights, axis=0)
