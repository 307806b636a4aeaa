"""Finding the size of a run's objects, for a ready-made model that knows them at one size only.

The network is tried on a few windows at each of several scales. Where it sees the objects at a size that it knows,
the objects that its flows give agree with the distances that it predicts. Elsewhere they fall apart or merge.
"""

import logging
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from ommatid.errors import InputError, attempt
from ommatid.images.channels import Intake
from ommatid.images.frame import Frame, frame_of_array
from ommatid.images.resizing import resized, zoomed_size
from ommatid.images.sampling import busiest_block
from ommatid.images.tiles import spread_over, tile_around
from ommatid.intensity.planes import to_planes
from ommatid.io.open import AxisOptions, open_stack
from ommatid.objects.distances import distances_within
from ommatid.objects.labelling import label_plane
from ommatid.operators.engine import Engine
from ommatid.operators.magnification import Magnification
from ommatid.operators.targets import ObjectTarget

_log = logging.getLogger(__name__)

_SCALES = (0.5, 1.0, 2.0, 4.0, 8.0)
# The sample has so many planes, from among each input's first ones.
_PLANES = 16
_FIRST_FRAMES = 100
# The side of a window as the network sees it.
_SIDE = 160
_WIDEST = round(_SIDE * _SCALES[-1])
# The network does best on objects of this inscribed radius, and nearly as well within this factor of it.
_BEST_RADIUS = 7.5
_TOLERANCE = 1.3
_STEPS_AN_OCTAVE = 4
# Enlarging further would take long, and shows nothing more.
_LIMITS = (0.4, 20.0)


class _Trial(NamedTuple):
    """The median inscribed ``radius`` of one window's objects, in the image's pixels, and how sound they look."""

    radius: float
    merit: float


def sample_planes(inputs: Sequence[Any], options: AxisOptions, intake: Intake) -> list[Frame]:
    """Return a window of a few planes from all over a run. Inputs that cannot be read are left to the run to report."""
    chosen = spread_over(inputs, _PLANES)

    def of_input(source: Any) -> list[Frame]:
        share = _PLANES // len(chosen)
        frames = list(islice(open_stack(source, options).frames(volumes=True), _FIRST_FRAMES if share > 1 else 1))
        planes = [plane for frame in spread_over(frames, share) for plane in intake.take(frame).planes()]
        count = min(share, len(planes))
        # The first and the last plane of a volume are mostly empty.
        return [_busiest_window(planes[(2 * n + 1) * len(planes) // (2 * count)]) for n in range(count)]

    outcomes = (attempt(of_input, source) for source in chosen)
    return [plane for outcome in outcomes if not isinstance(outcome, InputError) for plane in outcome]


def _busiest_window(plane: Frame) -> Frame:
    return frame_of_array(plane.plane()[busiest_block(plane, _WIDEST)[1:]], plane.name, plane.info.calibration)


def find_magnification(engine: Engine, samples: Sequence[Frame]) -> Magnification:
    """Return the one at which the network sees the samples' objects at a size that it knows, and log it."""
    stated = Magnification.of(sample.info.calibration for sample in samples)

    def radius_in(sample: Frame) -> float | None:
        zoom = stated.zoom_for(sample.info.calibration, sample.name)
        best = max(_trials(engine, sample), key=lambda trial: trial.merit, default=None)
        return best.radius * zoom if best else None

    # The run itself will report an image that the model refuses.
    radii = [radius for sample in samples if isinstance(radius := attempt(radius_in, sample), float)]
    if not radii:
        _log.info("A sample of the images shows no objects to tell a size by, so they are taken at --scale 1.")
        return stated

    radius = float(np.median(radii))
    octaves = np.log2(radius / _BEST_RADIUS)
    scale = 1.0 if abs(octaves) < np.log2(_TOLERANCE) else 2 ** (round(octaves * _STEPS_AN_OCTAVE) / _STEPS_AN_OCTAVE)
    scale = float(f"{np.clip(scale, *_LIMITS):.2g}")
    _log.info("The objects are about %.0f pixels wide, so the images are taken at --scale %g.", 2 * radius, scale)
    return stated._replace(zoom=1 / scale)


def _trials(engine: Engine, sample: Frame) -> Iterator[_Trial]:
    """Yield a trial for each scale at which objects are found. Each looks at the sample's fullest part."""
    assert isinstance(engine.decoder, ObjectTarget)
    engine.standardisation.check_form(sample.plane(), sample.name)
    grey = to_planes(sample.plane()[:, :], 1)[0]
    # Cut off like this, a crowd of objects outweighs one bright speck of dirt.
    capped = np.minimum(grey[::4, ::4], np.percentile(grey[::4, ::4], 97))
    coarse = ndimage.uniform_filter(capped, 16, mode="constant", cval=float(np.median(capped)))
    fullest = 4 * np.array(np.unravel_index(coarse.argmax(), coarse.shape))
    for scale in _SCALES:
        window = frame_of_array(grey[tile_around(grey.shape, fullest.tolist(), round(_SIDE * scale))], sample.name)
        seen = resized(window, zoomed_size(window.size, 1 / scale))
        whole = slice(0, seen.size[0]), slice(0, seen.size[1])
        statistics = engine.standardisation.statistics(engine.standardisation.inspect(seen))
        outputs, _ = engine.outputs(seen.plane()[:, :], statistics, whole, whole)
        planes = np.concatenate([outputs[1:2] - outputs[:1], outputs[2:]])
        labels = label_plane(lambda _, planes=planes: planes, engine.decoder.flow_rule(), seen.size, seen.size)[:, :]  # type: ignore[misc]
        if labels.any():
            yield _judged(labels.astype(np.int32), planes, scale)


def _judged(labels: np.ndarray, planes: np.ndarray, scale: float) -> _Trial:
    """Compare the distances that the network has predicted with those of the objects that it has given."""
    distances = distances_within(labels, _SIDE)
    radii = np.zeros(labels.max() + 1, np.float32)
    np.maximum.at(radii, labels.ravel(), distances.ravel())
    inside = labels > 0
    error = np.mean((distances[inside] / radii[labels[inside]] - planes[1][inside]) ** 2)
    return _Trial(scale * float(np.median(radii[labels[inside]])), -float(error))
