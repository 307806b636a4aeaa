"""Keeping a run's earlier tables from passing for new ones."""

import logging
from pathlib import Path

from ommatid.io.paths import free_name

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
