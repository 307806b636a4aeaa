"""Summing objects up by image, by well, or by any other field."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ommatid.objects.classes import PLAIN_CLASS
from ommatid.objects.objects import Objects, counted_pixels
from ommatid.objects.table import concatenate_tables, frame_times, has_class

Array = np.ndarray
# The states of an image, of a time in it, or of a well.
OK, EMPTY, FAILED, NO_IMAGE, INCOMPLETE = "ok", "empty", "failed", "no image", "incomplete"
# These columns say which an object is and where it lies, so their medians would mean nothing.
_NO_MEASURES = re.compile(
    r"label|original_label|track|class|plane|frame|t|parent|touches_border|orientation|(centroid|bbox)_.*"
)
# Means are what people report of these.
_AVERAGED = re.compile(r"(spots|ratio)(_.*)?")


class RunTables(NamedTuple):
    """All the frames and objects of a run. Only one column of the objects is held at a time.

    Attributes
    ----------
    frames : pandas.DataFrame
        A row for each plane or volume: its ``image``, ``t`` and other fields, the ``pixels`` in which objects were
        counted, and an ``error`` if it has failed. A well without an image has a row too, with an empty ``image``.
    frame_of_object : ndarray
        For each object, its frame's row.
    column_names, class_names : sequence of str
        The objects' columns, and the classes to count.
    column : callable
        It returns one of those columns.
    """

    frames: Any
    frame_of_object: Array
    column_names: Sequence[str]
    class_names: Sequence[str]
    column: Callable[[str], Array]


def summarise(objects: Objects | Mapping[str, Objects | Sequence[Objects]]) -> Any:
    """Sum up the objects of one image, or of several groups of images.

    Parameters
    ----------
    objects : Objects, or dict
        Those of one image; or under each group's name, such as a well's, those of one image or a list of them.

    Returns
    -------
    pandas.DataFrame
        A row for each ``group``, and for each time ``t`` of a movie. It has the ``count``, the ``area_percent``, those
        of each class, the medians of the measures, and D10, D50 and D90 of the equivalent diameter.

    Examples
    --------
    >>> summary = summarise(Objects.from_labels(np.array([[4, 4, 0, 0], [4, 0, 0, 7]])))
    >>> summary[["count", "area_percent", "median_area"]]
       count  area_percent  median_area
    0      2          50.0          2.0
    """
    import pandas

    groups = {"": objects} if isinstance(objects, Objects) else objects
    images = [(name, each) for name, some in groups.items() for each in ([some] if isinstance(some, Objects) else some)]
    rows = [
        {"group": name, "image": str(number), "t": time, "pixels": pixels, "error": ""}
        for number, (name, each) in enumerate(images)
        for time, pixels in zip(frame_times(each.frames), counted_pixels(each), strict=True)
    ]
    counts = [len(frame.labels) for _, each in images for frame in each.frames]
    table = concatenate_tables([each.table for _, each in images])
    # Classes that were set by hand are counted too.
    named = [name for _, each in images for name in each.class_names] or sorted(set(table["class"]) - {PLAIN_CLASS})
    frame_of_object = np.repeat(np.arange(len(rows)), counts)
    run = RunTables(pandas.DataFrame(rows), frame_of_object, list(table), list(dict.fromkeys(named)), table.__getitem__)
    return summary_table(run, ["group"]).drop(columns=["group"] if isinstance(objects, Objects) else [])


def summary_table(run: RunTables, by: Sequence[str], *, has_medians: bool = True) -> Any:
    """Return a row for each group of frames that share these fields, in the order of their first frames.

    Times are never pooled, since a movie shows the same objects again. A field that is the same throughout each
    group, as a well's dose is, is carried along. With the field "class", each class has its own rows. Unless it
    ``has_medians``, only those that a report shows are computed.
    """
    import pandas

    if "class" in by:
        others = [field for field in by if field != "class"]
        parts = [
            summary_table(_of_class(run, name), others, has_medians=has_medians).assign(**{"class": name})
            for name in dict.fromkeys([*run.class_names, *np.unique(run.column("class")).tolist()])
        ]
        table = pandas.concat(parts).sort_index(kind="stable").reset_index(drop=True)
        table.insert(list(table).index("status"), "class", table.pop("class"))
        return table

    frames = run.frames
    keys = list(dict.fromkeys([*by, "t"] if frames["t"].any() else by))
    grouped = frames.groupby(keys or np.zeros(len(frames)), sort=False, dropna=False)
    fields = [field for field in frames if field not in ("image", "t", "pixels", "error", *keys)]
    carried = [field for field in fields if grouped[field].nunique(dropna=False).max() == 1]
    group_of_frame = grouped.ngroup().to_numpy()
    table = grouped.head(1)[[*keys, *carried]].reset_index(drop=True)

    group_of_object = group_of_frame[run.frame_of_object]
    pixels = np.bincount(group_of_frame, frames["pixels"])
    columns = _counts(run, group_of_object, pixels) | _averages(run, group_of_object, len(pixels), has_medians)
    states = _states(frames, group_of_frame, columns["count"])
    numbers = pandas.DataFrame(columns)
    counts = [name for name in columns if name.startswith("count")]
    numbers = numbers.astype(dict.fromkeys(counts, "Int64")).mask(states["images"].eq(0), axis=0)
    shown_states = ["status"] if "image" in keys else ["status", "images"]
    errors = ["error"] if states["error"].any() else []
    return pandas.concat([table, states[shown_states], numbers, states[errors]], axis=1)


def _of_class(run: RunTables, name: str) -> RunTables:
    classes = run.column("class")
    is_member = has_class(classes, name) | (classes == name)
    return run._replace(
        frame_of_object=run.frame_of_object[is_member],
        class_names=(),
        column=lambda column: run.column(column)[is_member],
    )


def _counts(run: RunTables, groups: Array, pixels: Array) -> dict[str, Array]:
    """Return each group's count and covered share, in all and for each class."""
    covered = np.zeros(len(groups))
    # Of a run's planes and volumes, each has one of these. A region's goes last, and so before the whole size.
    for name in ("area", "volume", "area_in_region", "volume_in_region"):
        if name in run.column_names:
            values = run.column(name)
            covered = np.where(np.isnan(values), covered, values)

    def percent(parts: Array, wholes: Array) -> Array:
        return np.divide(100 * parts, wholes, out=np.full(len(wholes), np.nan), where=wholes > 0)

    count = np.bincount(groups, minlength=len(pixels))
    columns = {"count": count, "area_percent": percent(np.bincount(groups, covered, len(pixels)), pixels)}
    for name in run.class_names:
        is_member = has_class(run.column("class"), name) if len(groups) else np.zeros(0, bool)
        members = np.bincount(groups[is_member], minlength=len(pixels))
        area = np.bincount(groups[is_member], covered[is_member], len(pixels))
        columns[f"count_{name}"] = members
        columns[f"percent_{name}"] = percent(members, count)
        columns[f"area_percent_{name}"] = percent(area, pixels)
    return columns


def _averages(run: RunTables, groups: Array, group_count: int, has_medians: bool) -> dict[str, Array]:
    """Return each group's means of spots and ratios, its quantiles of the diameter, and its medians."""
    import pandas

    means, quantiles, medians = {}, {}, {}
    categories = pandas.Categorical.from_codes(groups, range(group_count))
    for name in run.column_names:
        is_averaged, is_diameter = _AVERAGED.fullmatch(name), name.startswith("equivalent_diameter")
        is_answer = is_averaged or is_diameter or name.startswith(("cell_area", "cell_volume"))
        if _NO_MEASURES.fullmatch(name) or not (has_medians or is_answer):
            continue
        values = run.column(name)
        if values.dtype.kind not in "biuf":
            continue
        grouped = pandas.Series(values, dtype=float).groupby(categories, observed=False)
        medians[f"median_{name}"] = grouped.median().to_numpy()
        if is_averaged:
            means[f"mean_{name}"] = grouped.mean().to_numpy()
        for percent in (10, 50, 90) if is_diameter else ():
            quantiles[name.replace("equivalent_diameter", f"D{percent}")] = grouped.quantile(percent / 100).to_numpy()
    return means | quantiles | medians


def _states(frames: Any, groups: Array, counts: Array) -> Any:
    """Return each group's ``status``, how many of its ``images`` were counted, and its first ``error``."""
    import pandas

    has_failed, is_missing = frames["error"] != "", frames["image"] == ""
    images = frames["image"].mask(has_failed | is_missing).groupby(groups).nunique().to_numpy()
    failures, gaps = (np.bincount(groups, flags) > 0 for flags in (has_failed, is_missing))
    cases = {FAILED: (images == 0) & failures, NO_IMAGE: images == 0, INCOMPLETE: failures | gaps, EMPTY: counts == 0}
    errors = frames["error"].where(has_failed).groupby(groups).first().fillna("").to_numpy()
    return pandas.DataFrame(
        {"status": np.select(list(cases.values()), list(cases), OK), "images": images, "error": errors}
    )
