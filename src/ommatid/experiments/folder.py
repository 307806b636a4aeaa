"""The folder that `reproduce` writes: all that is needed to cite a result, and to take a stopped job up again."""

import hashlib
import json
import platform
from collections.abc import Sequence
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

import ommatid
from ommatid.experiments.drawing import curves_figure
from ommatid.experiments.records import RunRecord
from ommatid.experiments.results import Result, as_markdown
from ommatid.io.figures import write_figure
from ommatid.io.outputs import atomic
from ommatid.io.outputs.claims import Outputs
from ommatid.io.paths import content_digest
from ommatid.io.tables.writing import write_table

_FIGURES = (".png", ".svg", ".pdf")
_LIBRARIES = ("numpy", "scipy", "numba", "scikit-image", "scikit-learn")


def provenance(pictures: Sequence[np.ndarray], data: Path | None) -> dict[str, Any]:
    """Return all that a run depends on, beside its name and its seed."""
    package = Path(ommatid.__file__).parent
    source = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(package.rglob("*.py"))))
    return {
        "ommatid": ommatid.__version__,
        "source_sha256": source.hexdigest(),
        "python": platform.python_version(),
        "libraries": {name: version(name) for name in _LIBRARIES},
        "system": f"{platform.system()} on {platform.machine()}",
        "pictures_sha256": hashlib.sha256(np.array(pictures).tobytes()).hexdigest() if pictures else None,
        "data_sha256": content_digest(data) if data else None,
    }


class Files:
    """One experiment's files, which are all claimed before any work."""

    def __init__(self, outputs: Outputs, folder: Path, name: str, runs: int, made_from: dict[str, Any]) -> None:
        self._name = name
        self._made_from = made_from
        fingerprint = hashlib.sha256(json.dumps(made_from).encode()).hexdigest()

        def claim(relative: str) -> atomic.ClaimedFile:
            return replace(outputs.claim_result(folder / relative), fingerprint=fingerprint)

        self.drawings = [claim(f"{name}{suffix}") for suffix in _FIGURES]
        self._learning = [claim(f"{name}-learning{suffix}") for suffix in _FIGURES]
        endings = (".md", "-summary.csv", "-values.csv", "-curves.csv", "-settings.json")
        self._tables = {ending: claim(name + ending) for ending in endings}
        self._runs = [claim(f"runs/{name}-{seed}.json") for seed in range(runs)]

    def finished_runs(self) -> dict[int, RunRecord]:
        """Return the runs that an earlier call has made from the same settings, by their seeds."""
        current = {seed: result.path for seed, result in enumerate(self._runs) if result.was_current}
        records = {seed: RunRecord.from_json(json.loads(path.read_bytes())) for seed, path in current.items()}
        # Only a run can draw its images again.
        still_drawn = all(drawing.was_current for drawing in self.drawings)
        return {seed: record for seed, record in records.items() if still_drawn or not record.has_drawn}

    def keep(self, seed: int, record: RunRecord) -> None:
        """Save a run as soon as it ends."""
        _write_text(self._runs[seed], json.dumps(asdict(record)))

    def write(self, records: Sequence[RunRecord], results: Sequence[Result]) -> None:
        """Sum all runs up. ``records`` are in the order of their seeds."""
        heading = (
            f"# {self._name}\n\nommatid {ommatid.__version__}; mean ± standard deviation of {len(records)} run(s).\n\n"
        )
        _write_text(self._tables[".md"], heading + as_markdown(results))
        settings = {"experiment": self._name, "seeds": list(range(len(records))), "trainings": records[0].settings}
        _write_text(self._tables["-settings.json"], json.dumps(self._made_from | settings, indent=2) + "\n")

        place = ("table", "row", "group", "column")
        summary = ("measure", *place, "paper", "value", "deviation", "runs")
        _write_rows(
            self._tables["-summary.csv"], summary, [[getattr(result, key) for key in summary] for result in results]
        )
        values = [
            [seed, measure.name, measure.table, measure.row, measure.group, measure.column, measure.value]
            for seed, record in enumerate(records)
            for measure in record.measures
        ]
        _write_rows(self._tables["-values.csv"], ("seed", "measure", *place, "value"), values)
        if not records[0].curves:
            return
        curves = [
            [seed, label, epoch, error]
            for seed, record in enumerate(records)
            for label, errors in record.curves.items()
            for epoch, error in enumerate(errors, 1)
        ]
        _write_rows(self._tables["-curves.csv"], ("seed", "curve", "epoch", "error"), curves)
        figure = curves_figure(self._name, records)
        for path in self._learning:
            write_figure(path, figure)


def _write_text(path: atomic.ClaimedFile, text: str) -> None:
    with atomic.replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def _write_rows(path: atomic.ClaimedFile, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    write_table(path, [header, *(["" if cell is None else cell for cell in row] for row in rows)])
