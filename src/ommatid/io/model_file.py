"""Model files: safetensors with one JSON entry. docs/reference/model-files.md has the format."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from ommatid.errors import InputError
from ommatid.io.model_upgrade import upgrade
from ommatid.io.outputs.atomic import replacing
from ommatid.io.paths import PathLike

FORMAT_VERSION = 6
READY_MADE = {"nuclei": Path(__file__).parents[1] / "operators" / "nuclei.safetensors"}
_ENTRY = "ommatid"


class NewerReleaseError(Exception):
    """A file is whole, but holds something that this release does not know. The message says what."""


@dataclass(frozen=True)
class ModelFile:
    """What kind of model it is, its settings as plain JSON values, and its arrays."""

    kind: str
    settings: dict[str, Any]
    arrays: dict[str, np.ndarray]

    def array(self, name: str, *shape: int | None) -> np.ndarray:
        """Return an array that must have this shape, as kernels check no bounds. None stands for any length but 0."""
        array = self.arrays[name]
        lengths = zip(array.shape, shape, strict=True)
        if not all(length > 0 if wanted is None else length == wanted for length, wanted in lengths):
            raise ValueError(f"{name} has the shape {array.shape}")
        return array

    def checksum(self) -> str:
        """Return a hash of its content, by which damage is found."""
        digest = hashlib.sha256(_to_json([self.kind, self.settings]).encode())
        for name, array in sorted(self.arrays.items()):
            digest.update(f"{name} {array.dtype.name} {list(array.shape)}".encode())
            digest.update(array.tobytes())
        return digest.hexdigest()

    def write(self, path: PathLike) -> None:
        """Save it. The same model always gives the same bytes."""
        entry = {"format": FORMAT_VERSION, "kind": self.kind, "settings": self.settings, "sha256": self.checksum()}
        # Safetensors scrambles arrays that are not contiguous.
        arrays = {name: np.ascontiguousarray(array) for name, array in self.arrays.items()}
        content = safetensors.numpy.save(arrays, {_ENTRY: _to_json(entry)})
        with replacing(path) as partial:
            partial.write_bytes(content)


def _to_json(value: Any) -> str:
    """Encode as JSON. NumPy's numbers, which callers may have given as options, become Python's."""
    return json.dumps(value, sort_keys=True, default=lambda number: number.tolist())


def model_path(name: PathLike) -> Path:
    """Return the file that a user means: the one of that name or, if there is none, a ready-made model's."""
    path = Path(name)
    return path if path.is_file() else READY_MADE.get(str(name).lower(), path)


@contextmanager
def opened(path: PathLike) -> Iterator[ModelFile]:
    """Read a model file in today's format. A failure to make sense of it within the block is reported as damage."""
    path = model_path(path)
    if not path.is_file():
        raise InputError(f"{path} is not a file; give the model that training wrote, or {' or '.join(READY_MADE)}")
    try:
        yield _read(path)
    except NewerReleaseError as error:
        raise InputError(f"{path} is from a newer release ({error}); upgrade ommatid") from None
    except (safetensors.SafetensorError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged or is not an ommatid model; copy it again, or train a new one") from error


def _read(path: PathLike) -> ModelFile:
    with safetensors.safe_open(path, "numpy") as file:
        entry = json.loads(file.metadata()[_ENTRY])
        if entry["format"] > FORMAT_VERSION:
            raise NewerReleaseError(f"format {entry['format']}; this one reads up to {FORMAT_VERSION}")
        arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
    content = ModelFile(entry["kind"], entry["settings"], arrays)
    if content.checksum() != entry["sha256"]:
        raise ValueError("wrong checksum")
    if entry["format"] < FORMAT_VERSION:
        upgrade(content.kind, content.settings, content.arrays)
    return content
