"""The file that holds the corrections of one image's objects."""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
import numpy as np

from ommatid.errors import InputError
from ommatid.images.frame import WHOLE, Frame
from ommatid.images.stack import Stack
from ommatid.io.outputs.atomic import replacing
from ommatid.objects.patches import Patch

_log = logging.getLogger(__name__)


class PatchFile(msgspec.Struct, frozen=True):
    """The ``patches`` of the image whose `pixels_digest` is ``pixels``."""

    pixels: str
    patches: tuple[Patch, ...]


def pixels_digest(frames: Iterable[Frame]) -> str:
    """Return a hash of an image's values. It does not depend on the file's format, its metadata or the axes' names."""
    digests = []
    for plane in (plane for frame in frames for plane in frame.planes()):
        for channel in np.moveaxis(plane[WHOLE][0], 2, 0):
            digests.append((channel.shape, hashlib.sha256(np.ascontiguousarray(channel).data).hexdigest()))
    return hashlib.sha256(repr(sorted(digests)).encode()).hexdigest()


def read_patches(path: Path) -> PatchFile:
    """Read such a file. Refuse a damaged one."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=PatchFile)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is damaged ({error}); restore it from a copy, or move it away") from error


def write_patches(path: Path, content: PatchFile) -> None:
    """Write such a file as JSON. Without patches there is none."""
    if not content.patches:
        path.unlink(missing_ok=True)
        return
    with replacing(path) as partial:
        partial.write_bytes(msgspec.json.encode(content))


def patches_for(image: Stack, path: Path) -> Sequence[Patch]:
    """Return a file's patches if they were made on this very image."""
    content = read_patches(path)
    if content.pixels == pixels_digest(image.frames(volumes=True)):
        return content.patches
    _log.warning("%s is another picture than %s was made on, so it is counted without that.", image.info.name, path)
    return ()
