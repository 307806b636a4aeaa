"""Which mixtures of an image's channels the pretrained cell should see as brightness and as colour."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, ndimage

from ommatid.intensity.standardisation import Standardisation
from ommatid.operators.targets.classes import softmax
from ommatid.training.strokes import discriminant
from ommatid.training.strokes.discriminant import covariance
from ommatid.training.strokes.painted import PaintedPatch
from ommatid.training.strokes.student import Sample, pretrained

_LUMINANCE = np.array([0.299, 0.587, 0.114])
_MOST_PLANES = 8
# The deviation of the planes after the first, about that of colour in the generated tasks.
_MINOR_DEVIATION = 0.4
_FOLDS = 4
# A later candidate must cut the held-out loss to this share, and by this much more.
_RIVAL_WINS = 0.85
_NEGLIGIBLE = 0.04


def choose_mixing(patches: Sequence[PaintedPatch], standardisation: Standardisation, class_count: int) -> np.ndarray:
    """Return the mixing that suits the strokes, as (planes, channels)."""
    return _best(_ready_candidates(patches, standardisation, class_count), patches, class_count)


def _best(candidates: Sequence[np.ndarray], patches: Sequence[PaintedPatch], class_count: int) -> np.ndarray:
    """Return the first, and safest, candidate that no later one clearly beats on strokes that were left out."""
    best, best_loss = candidates[0], np.inf
    for mixing in candidates if len(candidates) > 1 else []:
        loss = _held_out_loss(pretrained(mixing).sample(patches, class_count))
        if loss < _RIVAL_WINS * best_loss - _NEGLIGIBLE:
            best, best_loss = mixing, loss
        if _RIVAL_WINS * best_loss < _NEGLIGIBLE:
            break
    return best


def _ready_candidates(
    patches: Sequence[PaintedPatch], standardisation: Standardisation, class_count: int
) -> list[np.ndarray]:
    # Noise would hide a faint hue, and the cell averages it away too.
    smoothed = (ndimage.uniform_filter(patch.planes, 3, axes=(1, 2)) for patch in patches)
    colours = Sample.of(smoothed, patches, class_count)
    return [_scaled(mixing, colours) for mixing in _candidates(colours, standardisation)]


def _candidates(colours: Sample, standardisation: Standardisation) -> list[np.ndarray]:
    channels = standardisation.channels
    if channels == 1:
        return [np.ones((1, 1))]
    if channels == 3 and standardisation.colour:
        red, _, blue = np.eye(3)
        natural = np.array([_LUMINANCE, (red - _LUMINANCE) / 2, (blue - _LUMINANCE) / 2])
        return [natural * standardisation.typical_deviation, _discriminants(colours, ridge=1e-5)]

    # The classes may differ by a channel's brightness, by a faint ratio of channels, or by one channel's texture.
    plain = _discriminants(colours, ridge=0.3)
    textured = np.argsort(
        [-np.ptp([of_class[channel].std() for of_class in colours.by_class]) for channel in range(channels)]
    )
    alone = [_led_by(np.eye(channels)[channel], plain, colours) for channel in textured[:3]]
    return [plain, _discriminants(colours, ridge=1e-5), *alone]


def _discriminants(colours: Sample, ridge: float) -> np.ndarray:
    """The directions in which the classes' means differ most, beside the variance of the classes and the image."""
    overall = covariance(colours.everywhere)
    between = covariance(np.transpose([of_class.mean(axis=1) for of_class in colours.by_class]))
    within = np.mean([covariance(of_class) for of_class in colours.by_class], axis=0) + 0.3 * overall
    within += (ridge * np.trace(within) / len(within) + 1e-9) * np.eye(len(within))
    # Where the classes do not differ, the direction with the most to see comes first.
    _, vectors = linalg.eigh(between + 1e-4 * overall, within)
    directions = vectors.T[::-1][:_MOST_PLANES]
    return _led_by(directions[0], directions[1:], colours)


def _led_by(first: np.ndarray, others: np.ndarray, colours: Sample) -> np.ndarray:
    """Return directions of which the first has a deviation of about 1, and the others are fainter."""
    directions = np.vstack([first, others])[: min(len(first), _MOST_PLANES)]
    directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    # A direction that holds nothing but rounding is not stretched without end.
    directions /= np.maximum((directions @ colours.everywhere).std(axis=1, keepdims=True), 0.01)
    directions[1:] *= _MINOR_DEVIATION
    return directions


def _scaled(mixing: np.ndarray, colours: Sample) -> np.ndarray:
    """As the cell knows its inputs: brightness has a deviation of 1, and objects are brighter than their ground."""
    brightness = mixing[0] @ colours.everywhere
    sign = discriminant.polarity(
        [mixing[0] @ of_class.mean(axis=1) for of_class in colours.by_class], np.median(brightness)
    )
    # Each channel has that deviation already. A few patches of a sparse image would tell it less well.
    spread = np.abs(mixing[0]) @ colours.everywhere.std(axis=1)
    agreement = brightness.std() / spread if spread > 0 else 1.0
    return sign * mixing / (np.abs(mixing[0]).sum() * max(agreement, 0.005))


def _held_out_loss(states: Sample) -> float:
    """Return the mean cross-entropy, when a part of each class's strokes is left out in turn."""
    losses = []
    for fold in range(_FOLDS):
        is_out = [np.arange(of_class.shape[1]) * _FOLDS // of_class.shape[1] == fold for of_class in states.by_class]
        kept = [
            of_class if out.all() else of_class[:, ~out] for of_class, out in zip(states.by_class, is_out, strict=True)
        ]
        readout = discriminant.even_readout(kept, states.everywhere)
        for label, (of_class, out) in enumerate(zip(states.by_class, is_out, strict=True)):
            if out.any():
                chances = softmax(discriminant.read_out(readout, of_class[:, out]), axis=0)[label]
                # One odd stroke must not decide.
                losses.append(-np.log(chances + 0.02).mean())
    return float(np.mean(losses))
