"""Writing OME-Zarr a block at a time, so that any process may write any block and a run can be taken up again."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ommatid.errors import InputError, optional
from ommatid.images.blocks import FrameBlock, blocks_of, map_blocks, peek
from ommatid.images.calibration import Axis, Calibration
from ommatid.images.frame import Frame
from ommatid.images.info import ImageInfo
from ommatid.io.formats.zarr.reading import AXIS_TYPES
from ommatid.io.outputs.atomic import ClaimedFile, replacing
from ommatid.io.paths import PathLike
from ommatid.threads import Map, Progress, Workers

# The name of the array at full size. Each further level has half the rows and columns, down to this side.
_LEVEL = "0"
_SMALLEST_SIDE = 128
_REDUCED_CHUNK = (512, 512)


def write_zarr(
    path: PathLike,
    frames: Iterable[Frame],
    tile: tuple[int, int],
    workers: Workers,
    progress: Progress | None = None,
    *,
    resume: bool = False,
) -> None:
    """Write frames in chunks of this ``tile``, with a pyramid of means, or for labels of every other pixel.

    The work goes to a hidden store, which stays after a failure. With ``resume``, the chunks of a store that was
    left for the same fingerprint are kept.
    """
    zarr = optional("zarr", "large", f"{path} would be a Zarr")
    first, frames = peek(frames)
    info = first.info
    lengths = _lengths(info)
    version = info.storage.zarr_format or 2
    job = f"{path.fingerprint if isinstance(path, ClaimedFile) else ''} {tile}"

    with replacing(path, keep_on_failure=True) as partial:
        # A cluster's workers may be in another folder.
        partial = partial.absolute()
        job_file = partial / "job"
        if not (resume and job_file.is_file() and job_file.read_text() == job):
            group = zarr.create_group(partial, zarr_format=version, overwrite=True)
            _create_array(group, 0, lengths, info.dtype, tile, version)
            job_file.write_text(job)
        group = zarr.open_group(partial, mode="r+")
        chunks = _Chunks(group[_LEVEL], "".join(lengths), partial / _LEVEL)
        alike = (_checked_page(frame, info) for frame in frames)
        missing = (part for part in blocks_of(alike, tile) if not chunks.has(part))
        for _ in map_blocks(chunks.write, missing, workers, progress):
            pass

        levels = 1
        while max(lengths["Y"], lengths["X"]) > _SMALLEST_SIDE:
            lengths |= {axis: -(-lengths[axis] // 2) for axis in "YX"}
            smaller = _create_array(group, levels, lengths, info.dtype, _REDUCED_CHUNK, version)
            _halve(group[str(levels - 1)], smaller, info.holds_labels, workers.local)
            levels += 1
        steps = info.storage.zarr_axes or _steps_of(info.calibration)
        image = _multiscale(chunks.axes, steps, levels, info.holds_labels)
        are_labels = info.holds_labels and info.dtype.kind in "ui" and info.channel_count == 1
        if version == 2:
            group.attrs["multiscales"] = [image | {"version": "0.4"}]
            group.attrs.update({"image-label": {"version": "0.4"}} if are_labels else {})
        else:
            marks: dict[str, Any] = {"image-label": {}} if are_labels else {}
            group.attrs["ome"] = {"version": "0.5", "multiscales": [image]} | marks
        # A killed worker leaves its half-written chunk behind.
        for leftover in [job_file, *partial.rglob("*.partial")]:
            leftover.unlink()


def _steps_of(calibration: Calibration) -> dict[str, Axis]:
    """Return the steps to state. A resolution for printing would pass for a pixel's size, so it is left out."""
    return {letter: axis for letter, axis in calibration.axes().items() if not axis.unit} | calibration.true_axes()


def _checked_page(frame: Frame, first: ImageInfo) -> Frame:
    if (frame.info.shape, frame.dtype) != (first.shape, first.dtype):
        raise InputError(f"{frame.info.name} differs from the first page in size or type; write a TIFF")
    return frame


@dataclass(frozen=True)
class _Chunks:
    """The ``array`` at full size, in which each tile of each plane is one chunk, and so one file in its ``folder``."""

    array: Any
    axes: str
    folder: Path

    def has(self, part: FrameBlock) -> bool:
        """Say whether a block's chunks are there. Zarr writes each under another name first, so they are whole."""
        for depth in range(part.block[0].start, part.block[0].stop):
            corner = self._corner(part, depth)
            chunk = tuple(corner[axis] // side for axis, side in zip(self.axes, self.array.chunks, strict=True))
            file = self.folder / self.array.metadata.encode_chunk_key(chunk)
            # A power cut can leave a file's name without its content.
            if not file.exists() or file.stat().st_size == 0:
                return False
        return True

    def write(self, part: FrameBlock, parallel_map: Map) -> None:
        """Read a block and write its chunks. Even a blank one is written, so that `has` finds it."""
        array = self.array.with_config({"write_empty_chunks": True})
        depths, rows, columns = part.block
        pixels = part.read(parallel_map)

        def write_plane(number: int) -> None:
            place = self._corner(part, depths.start + number) | {"C": slice(None), "Y": rows, "X": columns}
            values = np.moveaxis(pixels[number], 2, 0) if "C" in self.axes else pixels[number, ..., 0]
            array[tuple(place[axis] for axis in self.axes)] = values

        for _ in parallel_map(write_plane, range(len(pixels))):
            pass

    def _corner(self, part: FrameBlock, depth: int) -> dict[str, Any]:
        info = part.frame.info
        plane = info.page * info.plane_count + info.first_plane + depth
        time, z = divmod(plane, self.array.shape[self.axes.index("Z")] if "Z" in self.axes else 1)
        return {"T": time, "C": 0, "Z": z, "Y": part.block[1].start, "X": part.block[2].start}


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


def _create_array(
    group: Any, level: int, lengths: dict[str, int], dtype: np.dtype, tile: tuple[int, int], version: int
) -> Any:
    chunks = [{"Y": tile[0], "X": tile[1], "C": length}.get(axis, 1) for axis, length in lengths.items()]
    options: dict[str, Any]
    if version == 2:
        options = {"chunk_key_encoding": {"name": "v2", "separator": "/"}}
    else:
        options = {"dimension_names": [axis.lower() for axis in lengths]}
    shape = tuple(lengths.values())
    return group.create_array(str(level), shape=shape, dtype=dtype, chunks=chunks, overwrite=True, **options)


def _lengths(info: ImageInfo) -> dict[str, int]:
    """Return OME-Zarr's axes, in its order. Pages of unstated meaning become depth, or else time."""
    if info.page_count > 1:
        info = replace(info, axes="I" + info.axes, shape=(info.page_count, *info.shape))
    if len(info.stack_axes) > 2:
        raise InputError(f"{info.name} has more axes than OME-Zarr holds; write a TIFF")
    stack_names = "TZ" if len(info.stack_axes) == 2 else info.stack_axes.replace("I", "Z")
    # The source's axes of length 1 are kept, so that a viewer lays the two over each other.
    lengths = dict.fromkeys(info.storage.zarr_axes, 1) | dict(zip(stack_names, info.stack_shape, strict=True))
    lengths |= dict(zip("YX", info.size, strict=True))
    if info.channel_count > 1:
        lengths["C"] = info.channel_count
    return {axis: lengths[axis] for axis in AXIS_TYPES if axis in lengths}


def _multiscale(letters: str, steps_of_axes: Mapping[str, Axis], levels: int, are_labels: bool) -> dict[str, Any]:
    axes = [steps_of_axes.get(letter, Axis()) for letter in letters]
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
