"""All the steps from one image's objects to its part of the answer, in their one right order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ommatid.assays import selection
from ommatid.assays.cells import LEVEL, with_cells
from ommatid.assays.compartments import Watcher
from ommatid.assays.conditions import parse_condition
from ommatid.assays.parents import with_child_counts, with_parents
from ommatid.assays.regions import confined
from ommatid.assays.rings import with_rings
from ommatid.assays.spots import SpotRule, choose_rule, with_spots
from ommatid.errors import InputError
from ommatid.images.frame import Frame
from ommatid.objects.intensities import Columns
from ommatid.objects.lengths import Length
from ommatid.objects.objects import Objects
from ommatid.objects.table import concatenate_tables, take_rows
from ommatid.threads import Map, Progress

if TYPE_CHECKING:
    from ommatid.tracking.tracks import Tracks


@dataclass(frozen=True, kw_only=True)
class Assay:
    """What `ommatid.count` measures, leaves out and names, once it has found an image's objects.

    Rings, cells and spots are measured first, so the conditions can name their columns. Lengths are in pixels, or are
    text with a unit, as ``"2um"``.

    Parameters
    ----------
    keep : sequence of str
        Conditions that each object must meet, as for `keep`.
    classes : dict
        Each class's name and its condition, as for `classify`.
    exclude_border : bool
        Leave out the objects at the edge of the image or of the region.
    ring : float or str, optional
        The width of a ring around each object, as for `add_ring`.
    cells : int or str, optional
        The channel in which to grow each nucleus into its cell, as for `add_cells`.
    cell_reach, cell_level : optional
        The ``reach`` and the ``level`` of `add_cells`.
    spots : sequence of int or str
        The channels in which to count spots, as for `count_spots`.
    spot_size : float or str, optional
        The ``size`` of `count_spots`.
    spot_thresholds : sequence of float
        One for each of those channels. By default each comes from the noise, once for a whole run.
    track : bool
        Follow the objects through each movie, as `ommatid.track` does. That comes before all the other steps.
    divisions, max_step : optional
        As for `ommatid.track`.

    Raises
    ------
    InputError
        If a condition or a length cannot be read, or a setting could not take effect.
    """

    keep: Sequence[str] = ()
    classes: Mapping[str, str] = field(default_factory=dict)
    exclude_border: bool = False
    ring: float | str | None = None
    cells: int | str | None = None
    cell_reach: float | str | None = None
    cell_level: float | None = None
    spots: Sequence[int | str] = ()
    spot_size: float | str | None = None
    spot_thresholds: Sequence[float] = ()
    track: bool = False
    divisions: bool = True
    max_step: float | str | None = None

    def __post_init__(self) -> None:
        for name in ("keep", "spots", "spot_thresholds"):
            given = getattr(self, name)
            object.__setattr__(self, name, (given,) if np.isscalar(given) else tuple(given))
        for condition in (*self.keep, *self.classes.values()):
            parse_condition(condition)
        for name in self.classes:
            selection.check_class_name(name)
        if self.cells is None and (self.cell_reach, self.cell_level) != (None, None):
            raise InputError("--cell-reach and --cell-level are for --cells; give that too, or leave them out")
        if not self.spots and (self.spot_size is not None or self.spot_thresholds):
            raise InputError("--spot-size and --spot-threshold are for --spots; give that too, or leave them out")
        if not self.track and (self.max_step is not None or not self.divisions):
            raise InputError("--max-step and --no-divisions are for --track; give that too, or leave them out")
        if len(self.spot_thresholds) not in (0, len(self.spots)):
            raise InputError("give one --spot-threshold for each --spots, in the same order, or give none")
        if len({str(channel).casefold() for channel in self.spots}) < len(self.spots):
            raise InputError("--spots names one channel twice; leave one out")


class Assayed(NamedTuple):
    """One image's result.

    Attributes
    ----------
    objects : Objects
        Those that are kept, with all their columns.
    spots, parents : dict of ndarray
        The tables of their spots and of their parents. Each is empty if it was not asked for.
    left_out : dict
        How many objects each rule has left out, under words such as "by --region".
    """

    objects: Objects
    spots: Columns
    parents: Columns
    left_out: dict[str, int]


def tracked(assay: Assay, objects: Objects, parallel_map: Map, progress: Progress | None = None) -> "Tracks":
    """Return the tracks of a movie's measured objects."""
    from ommatid.tracking.following import follow

    return follow(objects, assay.divisions, _length(assay.max_step, "--max-step"), parallel_map, progress)


def needs_sample(assay: Assay) -> bool:
    """Say whether `spot_rules` has anything to find in a sample of the run's objects."""
    return bool(assay.spots) and (assay.spot_size is None or not assay.spot_thresholds)


def spot_rules(assay: Assay, samples: Sequence[Objects]) -> list[SpotRule]:
    """Return the rule for each channel of spots, which serves a whole run."""
    thresholds: Sequence[float | None] = assay.spot_thresholds or [None] * len(assay.spots)
    width = _length(assay.spot_size, "--spot-size")
    return [choose_rule(samples, *pair, width) for pair in zip(assay.spots, thresholds, strict=True)]


def run_assay(
    assay: Assay,
    objects: Objects,
    rules: Sequence[SpotRule],
    parallel_map: Map,
    *,
    regions: Sequence[Frame] | None = None,
    parents: Objects | None = None,
    watcher: Watcher | None = None,
) -> Assayed:
    """Take measured objects through an assay. All are measured before any is left out, so neighbours always count."""
    if ring := _length(assay.ring, "--ring"):
        objects = with_rings(objects, ring, parallel_map, watcher)
    if assay.cells is not None:
        level = LEVEL if assay.cell_level is None else assay.cell_level
        reach = _length(assay.cell_reach, "--cell-reach")
        objects = with_cells(objects, assay.cells, reach, level, parallel_map, watcher)
    spots = []
    for rule in rules:
        objects, table, rows = with_spots(objects, rule, parallel_map)
        spots.append((table, rows))
    if parents is not None:
        objects = with_parents(objects, parents, parallel_map)

    kept, left_out = _selected(assay, objects, regions, parallel_map)
    frames = zip(objects.frames, kept.frames, strict=True)
    is_kept = np.concatenate([np.isin(before.labels, after.labels) for before, after in frames])
    return Assayed(
        kept,
        concatenate_tables([take_rows(table, is_kept[rows]) for table, rows in spots]),
        {} if parents is None else with_child_counts(parents, kept).table,
        left_out,
    )


def _selected(
    assay: Assay, objects: Objects, regions: Sequence[Frame] | None, parallel_map: Map
) -> tuple[Objects, dict[str, int]]:
    """Return the objects that are kept, with their classes; and how many each rule has left out."""
    counts = {"": len(objects)}
    if regions:
        objects = confined(objects, regions, parallel_map)
        counts["by --region"] = len(objects)
    if assay.exclude_border:
        objects = selection.exclude_border(objects)
        counts["by --exclude-border"] = len(objects)
    objects = selection.classify(objects, assay.classes)
    for condition in assay.keep:
        objects = selection.keep(objects, condition)
        counts.setdefault(f'by --keep "{condition}"', len(objects))
    return objects, dict(zip(list(counts)[1:], (-np.diff(list(counts.values()))).tolist(), strict=True))


def _length(given: float | str | None, option: str) -> Length | None:
    return None if given is None else Length.parse(given, option)
