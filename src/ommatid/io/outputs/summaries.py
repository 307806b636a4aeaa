"""Keeping a run's earlier tables and results from passing for new ones."""

import logging
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from ommatid.io.outputs.record import Record
from ommatid.io.paths import free_name, is_zarr

_log = logging.getLogger(__name__)


class EarlierSummaries:
    """A context in which the files that sum up a whole run, such as its tables, are renamed to end in ``.outdated``.

    A run replaces its results one by one, and writes these files last. If it fails, is cancelled or is killed in
    between, the earlier ones no longer describe the results. So they lose their names before any work begins, and
    the run calls `discard` once it has written the new ones.
    """

    def __init__(self, *paths: Path | None) -> None:
        self._paths = [path for path in paths if path]
        self._renamed: dict[Path, Path] = {}

    def __enter__(self) -> "EarlierSummaries":
        for path in self._paths:
            if path.is_file():
                self._renamed[path] = path.rename(free_name(path, "outdated"))
        return self

    def discard(self) -> None:
        """Delete the earlier files, which new ones have replaced."""
        for outdated in self._renamed.values():
            outdated.unlink(missing_ok=True)
        self._renamed.clear()

    def __exit__(self, *error: object) -> None:
        for path, outdated in self._renamed.items():
            _log.warning("The earlier %s is now %s.", path, outdated)


def set_aside_others(places: Iterable[Path], current: Iterable[Path]) -> None:
    """Rename the results at or below these places that an earlier run wrote, and that are not among the current ones.

    They belong to images or options that this run does not have, and would pass for a part of it.
    """
    spared = set(map(os.path.realpath, current))
    records = cache(Record)
    renamed = []
    pending = list(places)
    while pending:
        path = pending.pop()
        if path.is_dir() and not (is_zarr(path) or path.is_symlink()):
            pending += path.iterdir()
        elif os.path.realpath(path) not in spared and records(path.parent).find(path):
            renamed.append(path.rename(free_name(path, "outdated")))
    if renamed:
        _log.warning("Earlier results that are no part of this run now end in .outdated, such as %s.", min(renamed))
