"""Writing OME-Zarr a tile at a time, so that any process may write any tile and a run can be taken up again."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ommatid.errors import InputError, optional
from ommatid.images.calibration import Axis
from ommatid.images.image import Image
from ommatid.images.tiles import Tile
from ommatid.io.formats.regions import Chunked
from ommatid.io.formats.zarr.reading import AXIS_TYPES
from ommatid.io.outputs.atomic import Result, replacing
from ommatid.threads import Map

# The name of the array at full size. Each further level has half the rows and columns, down to this side.
_LEVEL = "0"
_SMALLEST_SIDE = 128
_REDUCED_CHUNK = 512


@dataclass(frozen=True)
class ZarrSink:
    """An `ommatid.images.tiles.Sink` in which each tile is one chunk."""

    array: Any
    axes: str
    folder: Path

    def has(self, plane: int, tile: Tile) -> bool:
        """Whether the tile's chunk is there. Zarr writes each under another name first, so one that is, is whole."""
        corner = self._corner(plane, tile)
        chunk = tuple(corner[axis] // side for axis, side in zip(self.axes, self.array.chunks, strict=True))
        file = self.folder / self.array.metadata.encode_chunk_key(chunk)
        # A power cut can leave a file's name without its content.
        return file.exists() and file.stat().st_size > 0

    def write(self, plane: int, tile: Tile, pixels: np.ndarray) -> None:
        """Write one chunk, even a blank one, so that `has` finds it."""
        place = self._corner(plane, tile) | {"C": slice(None), "Y": tile[0], "X": tile[1]}
        values = np.moveaxis(np.atleast_3d(pixels), 2, 0) if "C" in self.axes else pixels
        self.array.with_config({"write_empty_chunks": True})[tuple(place[axis] for axis in self.axes)] = values

    def _corner(self, plane: int, tile: Tile) -> dict[str, Any]:
        depths = self.array.shape[self.axes.index("Z")] if "Z" in self.axes else 1
        time, depth = divmod(plane, depths)
        return {"T": time, "C": 0, "Z": depth, "Y": tile[0].start, "X": tile[1].start}


@contextmanager
def writing_zarr(
    result: Result,
    source: Chunked,
    outline: Image,
    side: int,
    *,
    resume: bool,
    are_labels: bool,
    parallel_map: Map = map,
) -> Iterator[ZarrSink]:
    """Fill a hidden store, which becomes an image of the form of ``outline`` once the block has succeeded.

    After a failure it stays. With ``resume``, one that was left for the same fingerprint is taken up again.
    The image gets a pyramid. Its levels are means, or every other pixel if those ``are_labels``.
    """
    zarr = optional("zarr", "large", f"{result} would be a Zarr")
    lengths = _lengths(source, outline)
    axes = "".join(lengths)
    version = source.zarr_format or 2
    job = f"{result.fingerprint} {side}"

    with replacing(result, keep_on_failure=True) as partial:
        # A cluster's workers may be in another folder.
        partial = partial.absolute()
        job_file = partial / "job"
        if not (resume and job_file.is_file() and job_file.read_text() == job):
            group = zarr.create_group(partial, zarr_format=version, overwrite=True)
            _create_array(group, 0, lengths, outline.pixels.dtype, side, version)
            job_file.write_text(job)
        group = zarr.open_group(partial, mode="r+")
        yield ZarrSink(group[_LEVEL], axes, partial / _LEVEL)

        levels = 1
        while max(lengths["Y"], lengths["X"]) > _SMALLEST_SIDE:
            lengths |= {axis: -(-lengths[axis] // 2) for axis in "YX"}
            smaller = _create_array(group, levels, lengths, outline.pixels.dtype, _REDUCED_CHUNK, version)
            _halve(group[str(levels - 1)], smaller, are_labels, parallel_map)
            levels += 1
        image = _multiscale(axes, source.frame or source.calibration.axes(), levels, are_labels)
        if version == 2:
            group.attrs["multiscales"] = [image | {"version": "0.4"}]
        else:
            group.attrs["ome"] = {"version": "0.5", "multiscales": [image]}
        # A killed worker leaves its half-written chunk behind.
        for leftover in [job_file, *partial.rglob("*.partial")]:
            leftover.unlink()


def _halve(larger: Any, smaller: Any, are_labels: bool, parallel_map: Map) -> None:
    """Fill the next level, a chunk at a time."""

    def fill(chunk: tuple[int, ...]) -> None:
        *others, rows, columns = (
            slice(n * side, (n + 1) * side) for n, side in zip(chunk, smaller.chunks, strict=True)
        )
        pixels = larger[(*others, *(slice(2 * span.start, 2 * span.stop) for span in (rows, columns)))]
        smaller[(*others, rows, columns)] = pixels[..., ::2, ::2] if are_labels else _means_of_four(pixels)

    for _ in parallel_map(fill, np.ndindex(smaller.cdata_shape)):
        pass


def _means_of_four(pixels: np.ndarray) -> np.ndarray:
    *others, rows, columns = pixels.shape
    even = np.pad(pixels, [*[(0, 0)] * len(others), (0, rows % 2), (0, columns % 2)], "edge").astype(float)
    means = (even[..., ::2, ::2] + even[..., 1::2, ::2] + even[..., ::2, 1::2] + even[..., 1::2, 1::2]) / 4
    return (means if pixels.dtype.kind == "f" else np.rint(means)).astype(pixels.dtype)


def _create_array(group: Any, level: int, lengths: dict[str, int], dtype: np.dtype, side: int, version: int) -> Any:
    chunks = [{"Y": side, "X": side, "C": length}.get(axis, 1) for axis, length in lengths.items()]
    options: dict[str, Any]
    if version == 2:
        options = {"chunk_key_encoding": {"name": "v2", "separator": "/"}}
    else:
        options = {"dimension_names": [axis.lower() for axis in lengths]}
    shape = tuple(lengths.values())
    return group.create_array(str(level), shape=shape, dtype=dtype, chunks=chunks, overwrite=True, **options)


def _lengths(source: Chunked, outline: Image) -> dict[str, int]:
    """OME-Zarr's axes, in its order. Pages of unstated meaning become depth, or else time."""
    stacked = outline.stack_axes
    if len(stacked) > 2:
        raise InputError(f"{source.path} has more axes than OME-Zarr holds; write a TIFF")
    stack_names = "TZ" if len(stacked) == 2 else stacked.replace("I", "Z")
    plane_names = outline.axes[len(stacked) :].replace("S", "C")
    # The source's axes of length 1 are kept, so that a viewer lays the two over each other.
    lengths = dict.fromkeys(source.frame, 1) | dict(zip(stack_names + plane_names, outline.pixels.shape, strict=True))
    return {axis: lengths[axis] for axis in AXIS_TYPES if axis in lengths}


def _multiscale(letters: str, frame: Mapping[str, Axis], levels: int, are_labels: bool) -> dict[str, Any]:
    axes = [frame.get(letter, Axis()) for letter in letters]
    entries = []
    for letter, axis in zip(letters, axes, strict=True):
        unit = {"unit": axis.unit} if axis.unit else {}
        entries.append({"name": letter.lower(), "type": AXIS_TYPES[letter]} | unit)

    datasets = []
    for level in range(levels):
        factors = np.array([2**level if letter in "YX" else 1 for letter in letters])
        scales = np.array([axis.scale for axis in axes])
        # A mean lies in the middle of its pixels.
        shifts = np.array([axis.shift for axis in axes]) + (0 if are_labels else scales * (factors - 1) / 2)
        steps = [{"type": "scale", "scale": (scales * factors).tolist()}]
        if shifts.any():
            steps.append({"type": "translation", "translation": shifts.tolist()})
        datasets.append({"path": str(level), "coordinateTransformations": steps})
    return {"axes": entries, "datasets": datasets}
