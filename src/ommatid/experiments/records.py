"""What one run of an experiment records: the cells of its tables, its learning curves and its settings."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

STATED, BEST, NOTHING = "Its settings", "Our best", "Doing nothing"
# What each column adds to a measure's name. Any other adds its heading.
_ENDINGS = {STATED: "_stated", BEST: "", NOTHING: "_nothing"}


class Measure(NamedTuple):
    """One figure of one run, and its place. Columns of one ``group`` stand together, after the paper's figure."""

    name: str
    value: float | None
    paper: float | None
    table: str
    row: str
    group: str
    column: str
    digits: int


@dataclass
class RunRecord:
    """All that is kept of a run. ``curves`` are errors by epoch, in ``error_unit``."""

    measures: list[Measure] = field(default_factory=list)
    curves: dict[str, list[float]] = field(default_factory=dict)
    error_unit: str = "mean squared error"
    settings: dict[str, dict[str, str]] = field(default_factory=dict)
    has_drawn: bool = False

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "RunRecord":
        """Make a record from what `dataclasses.asdict` has given."""
        measures = [Measure(*entry) for entry in content["measures"]]
        return cls(measures, content["curves"], content["error_unit"], content["settings"], content["has_drawn"])


@dataclass(frozen=True)
class RecordTable:
    """Adds cells under one title to a record."""

    title: str
    record: RunRecord

    def add(
        self,
        row: str,
        name: str,
        columns: Mapping[str, float],
        *,
        paper: float | None = None,
        digits: int = 1,
        group: str = "",
    ) -> None:
        """Add a row, whose ``name`` is for programs. NaN stands for a figure that this run does not have."""
        for column, value in columns.items():
            ending = _ENDINGS.get(column, f"_{slug(column)}")
            known = float(value) if math.isfinite(value) else None
            self.record.measures.append(Measure(name + ending, known, paper, self.title, row, group, column, digits))


def slug(words: str) -> str:
    """Turn words into a part of a measure's name."""
    return re.sub(r"[^a-z0-9.]+", "_", words.lower()).strip("_")
