"""The hidden record, in each folder of results, of which files there ommatid wrote and from what.

It has a line of JSON for each file that was written. A file is known by its content, so one that
somebody has since changed or replaced is no longer ommatid's.
"""

import json
import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ommatid.io.outputs.locks import hidden_name, locked
from ommatid.io.paths import content_digest

RECORD_NAME = ".ommatid-results"
# A line is added just before its file takes its name. If a run is killed in between, the line before it still holds.
_KEPT_FOR_EACH_NAME = 2


class Entry(NamedTuple):
    """One result: its file's name, a hash of its content, and a hash of all that it was made from.

    ``notes`` are what a resumed run needs to know of the result and cannot read from it.
    """

    name: str
    digest: str
    fingerprint: str
    notes: str = ""


class Record:
    """One folder's record, as it was when this was made."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / RECORD_NAME
        self._entries = _read(self._path)

    def knows(self, name: str) -> bool:
        """Say whether ommatid has ever written a file of this name here."""
        return name in self._entries

    def find(self, path: Path) -> Entry | None:
        """Return the entry of the file that is at ``path`` now, if ommatid wrote it."""
        entries = self._entries.get(path.name)
        if not entries or not path.exists():
            return None
        digest = content_digest(path)
        return next((entry for entry in reversed(entries) if entry.digest == digest), None)

    def shorten(self) -> None:
        """Drop the lines of results that were replaced long ago, once they are most of it."""
        if sum(map(len, self._entries.values())) <= 2 * _KEPT_FOR_EACH_NAME * len(self._entries):
            return
        with locked(self._path) as has_lock:
            if has_lock:
                kept = [entry for entries in _read(self._path).values() for entry in entries[-_KEPT_FOR_EACH_NAME:]]
                partial = hidden_name(self._path, "partial")
                _write(partial, "w", kept)
                partial.replace(self._path)


def add_entry(folder: Path, entry: Entry) -> None:
    """Put a result into a folder's record."""
    with locked(folder / RECORD_NAME):
        _write(folder / RECORD_NAME, "a", [entry])


def _write(path: Path, mode: str, entries: list[Entry]) -> None:
    with path.open(mode, encoding="ascii") as file:
        # The line break comes first, so that a line that a full disk cut short spoils no other.
        file.write("".join("\n" + json.dumps(entry if entry.notes else entry[:-1]) for entry in entries))
        file.flush()
        os.fsync(file.fileno())


def _read(path: Path) -> dict[str, list[Entry]]:
    entries = defaultdict(list)
    for line in path.read_bytes().splitlines() if path.is_file() else []:
        with suppress(ValueError, TypeError):
            entry = Entry(*json.loads(line))
            entries[entry.name].append(entry)
    return entries
