"""Saving each tile's fragments as they are found, so that an interrupted search for objects can be taken up again."""

import secrets
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ommatid.images.tiles import Tile
from ommatid.objects.fragments import Fragments


@dataclass(frozen=True)
class Checkpoints:
    """The saved tiles of one ``plane``, which are files in a ``folder`` that belongs to one job."""

    folder: Path
    plane: str

    def _path(self, tile: Tile) -> Path:
        rows, columns = tile
        return self.folder / f"{self.plane}-{rows.start}-{rows.stop}-{columns.start}-{columns.stop}.npz"

    def has_all(self, tiles: Iterable[Tile]) -> bool:
        """Say whether all these tiles have been saved."""
        return all(self._path(tile).is_file() for tile in tiles)

    def load(self, tile: Tile) -> Fragments | None:
        """Return a tile's fragments, or None if its file is missing, or has been damaged by a power cut."""
        try:
            with self._path(tile).open("rb") as file, np.load(file) as saved:
                return Fragments(saved["labels"].tobytes(), saved["properties"], saved["links"])
        except (OSError, EOFError, ValueError, zipfile.BadZipFile):
            return None

    def save(self, tile: Tile, fragments: Fragments) -> None:
        """Save a tile's fragments, whose labels must be compressed."""
        partial = self.folder / f"{secrets.token_hex(8)}.partial"
        with partial.open("wb") as file:
            labels = np.frombuffer(fragments.labels, np.uint8)
            np.savez(file, labels=labels, properties=fragments.properties, links=fragments.links)
        partial.replace(self._path(tile))
