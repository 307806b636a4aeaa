"""What a run's summary needs of one image's objects, and its file, from which a resumed run takes it."""

import hashlib
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ommatid.images.calibration import describe_size
from ommatid.io.outputs.atomic import ClaimedFile
from ommatid.io.outputs.locks import hidden_name
from ommatid.objects.intensities import Columns
from ommatid.objects.objects import Objects, counted_pixels
from ommatid.objects.table import frame_column, frame_times

# Why a model itself leaves objects out.
_BY_THE_MODEL = "as doubtful specks or as rims"
_BY_CLASS = "as of a class that is not counted"
_CACHE_FOLDER = ".ommatid-tables"
_CHECKSUM_BYTES = 32


class FoundObjects(msgspec.Struct, frozen=True):
    """One image's objects without their labels, so that they can be sent from another machine.

    Attributes
    ----------
    table, spots, parents, tracks : dict of ndarray
        The tables of its objects and, if they were asked for, of their spots, their parents and their tracks.
    drift : float
        See `Tracks`.
    times, pixels : list of int
        Each frame's time, and the pixels of which its objects' areas are shares.
    frame_column : str
        What the table calls its frames.
    has_unknown_axes : bool
        Whether it is a stack that does not say what its planes are.
    sizes : list of str
        In words, each size of a pixel that its frames have. It is empty text for an unknown one.
    left_out : dict
        How many objects were left out, under words such as "by --region".
    saturated, sharpness, caption
        See `ImageFacts`.
    channels : list of str
        See `Overlay`.
    """

    table: Columns
    class_names: list[str]
    times: list[int]
    pixels: list[int]
    frame_column: str
    has_unknown_axes: bool
    sizes: list[str]
    left_out: dict[str, int]
    spots: Columns = {}
    parents: Columns = {}
    tracks: Columns = {}
    drift: float = 0.0
    saturated: list[str] = []
    sharpness: float = math.nan
    caption: str = ""
    channels: list[str] = []

    @classmethod
    def of(cls, objects: Objects) -> "FoundObjects":
        """Describe objects that no assay has added to."""
        frames = objects.frames
        sizes = dict.fromkeys(describe_size(frame.info.calibration, of_voxels=frame.is_volume) for frame in frames)
        left_out = {_BY_THE_MODEL: objects.left_out, _BY_CLASS: objects.uncounted}
        return cls(
            objects.table,
            list(objects.class_names),
            frame_times(frames),
            counted_pixels(objects),
            frame_column(frames),
            frames[0].info.stack_axes == "I",
            list(sizes),
            {cause: count for cause, count in left_out.items() if count},
        )

    def keep(self, labels: ClaimedFile, variant: str = "") -> None:
        """Keep all of it for a resumed run, in a hidden folder beside the image's labels.

        That is only a cache, so it is neither locked nor synced. Its checksum covers the labels' fingerprint and any
        ``variant``, and so fails for a file that is torn, or that describes other labels.
        """
        content = msgspec.msgpack.encode(self, enc_hook=_encode_array)
        path = _cache_path(labels)
        with suppress(OSError):
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(_checksum(content, labels, variant) + content)

    @classmethod
    def kept(cls, labels: ClaimedFile, variant: str = "") -> "FoundObjects | None":
        """Return what `keep` has kept for labels that were made in just this way, or None."""
        try:
            stored = _cache_path(labels).read_bytes()
        except OSError:
            return None
        checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum != _checksum(content, labels, variant):
            return None
        return msgspec.msgpack.decode(content, type=cls, dec_hook=_decode_array)


def _cache_path(labels: ClaimedFile) -> Path:
    return labels.path.parent / _CACHE_FOLDER / hidden_name(labels.path, "msgpack").name


def _checksum(content: bytes, labels: ClaimedFile, variant: str) -> bytes:
    digest = hashlib.sha256(repr((labels.path.name, labels.fingerprint, variant)).encode())
    digest.update(content)
    return digest.digest()


def _encode_array(values: np.ndarray) -> tuple[str, bytes]:
    return values.dtype.str, values.tobytes()


def _decode_array(kind: type, encoded: Any) -> np.ndarray:
    dtype, content = encoded
    return np.frombuffer(content, dtype)
