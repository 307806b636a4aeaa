"""What a run's summary needs of one image's objects, and its file, from which a resumed run takes it."""

import math
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ommatid.assays.summary import counted_pixels
from ommatid.images.calibration import describe_size
from ommatid.io.outputs.atomic import Result, replacing
from ommatid.objects.intensities import Columns
from ommatid.objects.objects import Objects
from ommatid.objects.table import frame_column, frame_times

# Why a model itself leaves objects out.
_BY_THE_MODEL = "as doubtful specks or as rims"
_BY_CLASS = "as of a class that is not counted"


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

    def save(self, result: Result) -> None:
        """Write all of it as MessagePack. Only the release that wrote such a file reads it."""
        with replacing(result) as partial:
            partial.write_bytes(msgspec.msgpack.encode(self, enc_hook=_encode_array))

    @classmethod
    def load(cls, path: Path) -> "FoundObjects":
        """Read what `save` has written."""
        return msgspec.msgpack.decode(path.read_bytes(), type=cls, dec_hook=_decode_array)


def _encode_array(values: np.ndarray) -> tuple[str, bytes]:
    return values.dtype.str, values.tobytes()


def _decode_array(kind: type, encoded: Any) -> np.ndarray:
    dtype, content = encoded
    return np.frombuffer(content, dtype)
