"""Moving an image's values, with their type and their range kept."""

from collections.abc import Callable

import numpy as np

from ommatid.compiled import imaging
from ommatid.intensity.planes import filled
from ommatid.registration.cleaning import is_missing

# Samples a plane with an order of interpolation. It also tells where the samples lie within the plane.
Sampler = Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]


def resampled(plane: np.ndarray, sample: Sampler, *, nearest: bool) -> np.ndarray:
    """Return a plane on the sampler's grid. What lies outside gets the value in its range that is nearest zero.

    A pixel that is masked or missing stays so, and has no part in its neighbours.
    """
    values = np.ma.getdata(plane)
    masked = np.ma.getmaskarray(plane)
    missing = masked | is_missing(values)
    if not missing.any():
        result, inside = _resampled(values, sample, nearest)
        return np.ma.array(result, mask=~inside) if np.ma.isMaskedArray(plane) else result

    whole = np.zeros_like(values) if missing.all() else filled(values, missing)
    result, inside = _resampled(whole, sample, nearest)
    # Each missing pixel keeps its own marker.
    markers, numbers = np.unique(values[missing], return_inverse=True)
    numbered = np.zeros(values.shape, np.float32)
    numbered[missing] = numbers + 1
    landed = sample(numbered, imaging.NEAREST)[0].astype(np.intp) * inside
    result[landed > 0] = markers[landed[landed > 0] - 1]
    if np.ma.isMaskedArray(plane):
        return np.ma.array(result, mask=_resampled(masked, sample, nearest=True)[0] | ~inside)
    return result


def between_planes(volume: np.ndarray, depth: float, *, nearest: bool) -> np.ndarray | None:
    """Return a volume's plane at any depth, or None beyond it.

    Where a neighbour has no value, the nearer one decides.
    """
    if not -0.5 <= depth <= len(volume) - 0.5:
        return None
    depth = min(max(depth, 0), len(volume) - 1)
    near = round(depth)
    share = abs(depth - near)
    if nearest or share == 0 or volume.dtype == bool:
        return volume[near]

    nearer = np.ma.getdata(volume[near])
    other = volume[near + (1 if depth > near else -1)]
    is_usable = ~(is_missing(nearer) | is_missing(np.ma.getdata(other)) | np.ma.getmaskarray(other))
    with np.errstate(invalid="ignore"):
        mixed = (1 - share) * nearer + share * np.ma.getdata(other)
    plane = np.where(is_usable, _in_type(mixed, volume.dtype), nearer)
    return np.ma.array(plane, mask=np.ma.getmaskarray(volume[near])) if np.ma.isMaskedArray(volume) else plane


def _resampled(values: np.ndarray, sample: Sampler, nearest: bool) -> tuple[np.ndarray, np.ndarray]:
    if nearest or values.dtype == bool:
        # Float32 holds small indices exactly, whatever the values are.
        table, indices = np.unique(values, return_inverse=True)
        samples, inside = sample(indices.reshape(values.shape), imaging.NEAREST)
        result = table[samples.astype(np.intp)]
        low, high = float(table[0]), float(table[-1])
    else:
        low, high = float(values.min()), float(values.max())
        # Subtracting first keeps the detail of values that are large for float32.
        offset = 0.0 if np.result_type(values, np.float32) == np.float32 else low
        samples, inside = sample(values - offset if offset else values, imaging.CUBIC)
        if offset:
            samples = samples + np.float64(offset)
        result = _in_type(samples.clip(low, high), values.dtype)
    result[~inside] = min(max(0, low), high)
    return result, inside


def _in_type(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return (values if dtype.kind == "f" else np.rint(values)).astype(dtype)
