"""Writing OME-Zarr a tile at a time, so that any process may write any tile and a run can be taken up again."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ommatid.errors import InputError, optional
from ommatid.io.atomic import Result, replacing
from ommatid.io.calibration import Axis
from ommatid.io.chunked import Chunked
from ommatid.io.image import Image
from ommatid.io.ome_zarr import AXIS_TYPES
from ommatid.tiles import Tile

# The array's name in the group.
_LEVEL = "0"


@dataclass(frozen=True)
class ZarrSink:
    """An `ommatid.tiles.Sink` in which each tile is one chunk."""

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
def writing_zarr(result: Result, source: Chunked, outline: Image, side: int, *, resume: bool) -> Iterator[ZarrSink]:
    """Fill a hidden store, which becomes an image of the form of ``outline`` once the block has succeeded.

    After a failure it stays. With ``resume``, one that was left for the same fingerprint is taken up again.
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
            _create_array(group, lengths, outline.pixels.dtype, side, version)
            job_file.write_text(job)
        group = zarr.open_group(partial, mode="r+")
        yield ZarrSink(group[_LEVEL], axes, partial / _LEVEL)

        image = _multiscale(axes, source.frame or source.calibration.axes())
        if version == 2:
            group.attrs["multiscales"] = [image | {"version": "0.4"}]
        else:
            group.attrs["ome"] = {"version": "0.5", "multiscales": [image]}
        # A killed worker leaves its half-written chunk behind.
        for leftover in [job_file, *partial.rglob("*.partial")]:
            leftover.unlink()


def _create_array(group: Any, lengths: dict[str, int], dtype: np.dtype, side: int, version: int) -> None:
    chunks = [{"Y": side, "X": side, "C": length}.get(axis, 1) for axis, length in lengths.items()]
    options: dict[str, Any]
    if version == 2:
        options = {"chunk_key_encoding": {"name": "v2", "separator": "/"}}
    else:
        options = {"dimension_names": [axis.lower() for axis in lengths]}
    group.create_array(_LEVEL, shape=tuple(lengths.values()), dtype=dtype, chunks=chunks, **options)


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


def _multiscale(letters: str, frame: Mapping[str, Axis]) -> dict[str, Any]:
    axes = [frame.get(letter, Axis()) for letter in letters]
    entries = []
    for letter, axis in zip(letters, axes, strict=True):
        unit = {"unit": axis.unit} if axis.unit else {}
        entries.append({"name": letter.lower(), "type": AXIS_TYPES[letter]} | unit)
    steps = [{"type": "scale", "scale": [axis.scale for axis in axes]}]
    if any(axis.shift for axis in axes):
        steps.append({"type": "translation", "translation": [axis.shift for axis in axes]})
    return {"axes": entries, "datasets": [{"path": _LEVEL, "coordinateTransformations": steps}]}
