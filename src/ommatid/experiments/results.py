"""The runs' figures summed up, and laid out as tables."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ommatid.experiments.records import Measure, RunRecord

Rows = list[list[str]]


@dataclass(frozen=True)
class Result:
    """One measure of one experiment, over all its runs.

    Parameters
    ----------
    experiment, measure : str
        Their names. A measure's ends in ``_stated`` for the paper's settings, and in ``_nothing`` for doing nothing.
    paper : float or None
        The paper's figure, if it has one.
    value : float or None
        The mean over the runs that have it. A run that never converges has no epoch of convergence, say.
    deviation : float or None
        The standard deviation over those. One run has none.
    table, row, group, column : str
        Its place, in words. A group is a run of columns about one thing.
    digits : int
        The decimals that are worth showing.
    runs, runs_without : int
        How many runs have it, and how many do not.
    """

    experiment: str
    measure: str
    paper: float | None
    value: float | None
    deviation: float | None
    table: str
    row: str
    group: str
    column: str
    digits: int
    runs: int
    runs_without: int

    def cells(self) -> tuple[str, ...]:
        """Lay it out as a row of its own.

        Returns
        -------
        tuple of str
            The experiment, the measure, the paper's figure and ours.
        """
        paper = "" if self.paper is None else f"{self.paper:g}"
        if self.value is None:
            return self.experiment, self.measure, paper, "not reached"
        ours = f"{self.value:z.{self.digits}f}"
        if self.deviation is not None and round(self.deviation, self.digits):
            ours += f" ± {self.deviation:.{self.digits}f}"
        if self.runs_without:
            ours += f" ({self.runs} of {self.runs + self.runs_without} runs)"
        return self.experiment, self.measure, paper, ours


def summarise(experiment: str, records: Iterable[RunRecord]) -> list[Result]:
    """Return a result for each measure."""
    by_name = defaultdict[str, list[Measure]](list)
    for record in records:
        for measure in record.measures:
            by_name[measure.name].append(measure)
    results = []
    for name, measures in by_name.items():
        first = measures[0]
        values = [measure.value for measure in measures if measure.value is not None]
        mean = float(np.mean(values)) if values else None
        deviation = float(np.std(values, ddof=1).round(12)) if len(values) > 1 else None
        place = (first.table, first.row, first.group, first.column, first.digits)
        results.append(
            Result(experiment, name, first.paper, mean, deviation, *place, len(values), len(measures) - len(values))
        )
    return results


def tables(results: Sequence[Result]) -> dict[str, Rows]:
    """Lay results out as the papers do.

    Parameters
    ----------
    results : sequence of Result
        As `reproduce` gives them.

    Returns
    -------
    dict
        Under each table's title, its rows of text, the first of which has the headings.
    """
    by_title = defaultdict[str, list[Result]](list)
    for result in results:
        by_title[result.table].append(result)
    return {title: _rows(of_table) for title, of_table in by_title.items()}


def _rows(results: Sequence[Result]) -> Rows:
    cells: dict[str, dict[tuple[str, str], str]] = defaultdict(dict)
    groups: dict[str, dict[str, None]] = defaultdict(dict)
    for result in results:
        _, _, paper, ours = result.cells()
        cells[result.row][result.group, result.column] = ours
        if paper:
            cells[result.row][result.group, "Paper"] = paper
            groups[result.group] = {"Paper": None} | groups[result.group]
        groups[result.group][result.column] = None

    columns = [(group, column) for group, of_group in groups.items() for column in of_group]
    headings = [f"{group}: {column[0].lower()}{column[1:]}" if group else column for group, column in columns]
    return [["", *headings], *([row, *(of_row.get(column, "") for column in columns)] for row, of_row in cells.items())]


def as_markdown(results: Sequence[Result]) -> str:
    """Return each table under its title."""
    parts = []
    for title, (headings, *rows) in tables(results).items():
        rule = ["---", *["---:"] * (len(headings) - 1)]
        parts.append(f"**{title}**\n\n" + "\n".join(f"| {' | '.join(row)} |" for row in (headings, rule, *rows)))
    return "\n\n".join(parts) + "\n"
