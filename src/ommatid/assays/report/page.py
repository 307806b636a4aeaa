"""The report of a run: one page with all its pictures inside, which needs no network and runs no script."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from ommatid import __version__
from ommatid.assays.assay import Assay
from ommatid.assays.conditions import find_column, parse_condition
from ommatid.assays.plate import Plate, field_order
from ommatid.assays.report import charts
from ommatid.assays.report.answers import in_words, title_of
from ommatid.assays.report.checks import ImageFacts, concerns
from ommatid.assays.report.movies import MovieFacts
from ommatid.assays.report.overlay import CHANNEL_COLOURS, COLOURS, class_colour
from ommatid.assays.report.plate_map import PlateMap, WellFacts, plate_map
from ommatid.assays.summary import RunTables, summary_table
from ommatid.images.tiles import spread_over
from ommatid.io.tables.wells import parse_well

# These keep the page small enough to send. The overlays share the bytes, which grow by a third as text.
_OVERLAY_BYTES = 10_500_000
_LARGEST_OVERLAY = 1400
_MOST_OVERLAYS = 2500
_MOST_ROWS = 2500
_MOST_NAMED = 100
_MOST_MAPPED_WELLS = 10_000
_MOST_CHARTS = 12
_MOST_SERIES = 7
_CHARTED_ANSWERS = 4


class Report(NamedTuple):
    """All that the page is made from.

    Attributes
    ----------
    title : str
        What the images are called together.
    summary, answers : pandas.DataFrame, and list of str
        The run's summary, and its columns that answer the question.
    notes, methods : sequence of str
        Sentences on what needs a look, and on how the objects were found and measured.
    settings : mapping
        The settings that differ from their defaults.
    channels : sequence of str
        The names of the channels that the overlays show in colours.
    movies : sequence of MovieFacts
        If objects were tracked, each image's tracks.
    """

    title: str
    run: RunTables
    plate: Plate
    assay: Assay
    summary: Any
    answers: list[str]
    images: Sequence[ImageFacts]
    notes: Sequence[str]
    methods: Sequence[str]
    settings: Mapping[str, object]
    channels: Sequence[str]
    movies: Sequence[MovieFacts]


class _Chart(NamedTuple):
    title: str
    address: str
    legend: Sequence[tuple[str, str]] = ()


def render(report: Report) -> Iterator[str]:
    """Yield the page's text piece by piece. Everything that comes from a user is escaped."""
    import jinja2

    text = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    found = concerns(report.images)
    shown = _shown_images(report.images, found)
    by_well = _by_well(report)
    return environment.from_string(text).generate(
        report=report,
        version=__version__,
        totals=_totals(report),
        table=_table(report),
        maps=_plate_maps(report, by_well, shown),
        curves=list(_curves(report, by_well)),
        histograms=list(_histograms(report)),
        movies=[[*movie.counts.values(), *movie.speed] for movie in report.movies[:_MOST_ROWS]],
        lineages=[
            _Chart(movie.counts["image"], charts.lineages(movie.lines)) for movie in report.movies if movie.lines
        ],
        in_words=in_words,
        concerns=found,
        most_named=_MOST_NAMED,
        shown=set(shown),
        overlays=_overlays(report.images, shown, found),
        legend=_legend(report),
        channel_colours=list(zip(report.channels, CHANNEL_COLOURS, strict=False)),
    )


def _totals(report: Report) -> tuple[str, list[tuple[str, str]]]:
    """Return what the totals cover, and each answer for all images together. Of movies, the last time is taken."""
    table = summary_table(report.run, [], has_medians=False)
    last = table.sort_values("t").iloc[-1] if "t" in table else table.iloc[0]
    scope = f"{last['images']:,} image{'s' * int(last['images'] != 1)}" + (
        f", at time {last['t']}" if "t" in table else ""
    )
    return scope, [(title_of(name), in_words(last[name])) for name in report.answers if name in table]


def _table(report: Report) -> tuple[list[str], list[list[str]], int]:
    """Return the headings and the first rows of the summary, and how many rows are left out."""
    names = list(report.summary)
    keys = names[: names.index("status")]
    answers = [name for name in report.answers if name in names]
    rows = report.summary[[*keys, *answers, "status"]].head(_MOST_ROWS).to_numpy(object).tolist()
    cells = [[in_words(cell, 6 if place < len(keys) else 3) for place, cell in enumerate(row)] for row in rows]
    return [*keys, *map(title_of, answers), "Status"], cells, len(report.summary) - len(rows)


def _plate_field(plate: Plate) -> list[str]:
    return [name for name in plate.names if name.casefold() == "plate"][:1]


def _by_well(report: Report) -> Any:
    """Return the summary by plate and well, or by image if there are no wells."""
    well = report.plate.well_field
    return summary_table(report.run, [*_plate_field(report.plate), well] if well else ["image"], has_medians=False)


def _at_last_time(table: Any) -> Any:
    """Return each well's or image's last row. The summary's keys come before its time."""
    keys = list(table)[: list(table).index("t")] if "t" in table else []
    return table.sort_values("t", kind="stable").drop_duplicates(keys, keep="last") if keys else table


def _plate_maps(report: Report, by_well: Any, shown: Sequence[int]) -> list[PlateMap]:
    plate = report.plate
    if plate.well_field is None:
        return []
    keys = [*_plate_field(plate), plate.well_field]
    image_of = {tuple(plate.fields[report.images[number].name][key] for key in keys): number for number in shown[::-1]}
    table = _at_last_time(by_well)
    maps = []
    for answer in report.answers[: max(1, min(_CHARTED_ANSWERS, _MOST_MAPPED_WELLS // len(table)))]:
        values = table[answer].to_numpy(float, na_value=np.nan) if answer in table else np.zeros(0)
        if np.isnan(values).all():
            continue
        plates: dict[tuple, dict] = {}
        for row, value in zip(table.head(_MOST_MAPPED_WELLS).to_dict("records"), values, strict=False):
            if well := parse_well(row[plate.well_field]):
                hint = f"{well}: {in_words(value) or row['status']}"
                image = image_of.get(tuple(row[key] for key in keys))
                plates.setdefault(tuple(row[key] for key in keys[:-1]), {})[well] = WellFacts(value, hint, image)
        title = title_of(answer) + ", at the last time" * ("t" in table)
        scale = np.nanmin(values), np.nanmax(values)
        maps += [
            plate_map(", plate ".join([title, *map(in_words, name)]), wells, scale) for name, wells in plates.items()
        ]
    return maps


def _curves(report: Report, by_well: Any) -> Iterator[_Chart]:
    """Yield the answers over time, and over the first of the layout's fields that has three numbers or more."""
    fields = [name for name in report.plate.layout_names if name in by_well]
    numbers = {name: {value for value in by_well[name] if not isinstance(value, str)} for name in fields}
    doses = [name for name in fields if len(numbers[name]) >= 3][:1]
    for along in [*["t"] * ("t" in by_well), *doses]:
        table = by_well if along == "t" else _at_last_time(by_well)
        # Where there are several compounds, each has its line.
        kinds = [
            name
            for name in [*fields, *list(table)[:1] * (along == "t")]
            if name != along and 1 < table[name].nunique() <= _MOST_SERIES
        ]
        kinds = [name for name in kinds if along == "t" or not numbers[name]][:1]
        table = table[[not isinstance(value, str) for value in table[along]]]
        for answer in [name for name in report.answers[:_CHARTED_ANSWERS] if name in table]:
            known = table.dropna(subset=answer)
            parts = dict(list(known.groupby(kinds[0], sort=False))) if kinds else {"": known}
            names = sorted(parts, key=field_order)
            if len(known):
                series = [(parts[name][along].to_numpy(float), parts[name][answer].to_numpy(float)) for name in names]
                legend = [(in_words(name, 6), _css(class_colour(number))) for number, name in enumerate(names)]
                title = f"{title_of(answer)}, by {'time' if along == 't' else along}"
                yield _Chart(title, charts.curves(series, are_doses=along != "t"), legend if len(names) > 1 else ())


def _histograms(report: Report) -> Iterator[_Chart]:
    """Yield the distributions of the columns that conditions name, then of the size, and then of other measures."""
    columns = dict.fromkeys(report.run.column_names, np.zeros(0))
    thresholds: dict[str, list[float]] = {}
    for condition in (*report.assay.classes.values(), *report.assay.keep) if columns else ():
        for column, _, value in parse_condition(condition):
            if not isinstance(value, str):
                thresholds.setdefault(find_column(columns, column), []).append(value)
    diameter = [name for name in columns if name.startswith("equivalent_diameter")][-1:]
    others = [name for kind in ("spots", "ratio", "intensity_mean") for name in columns if name.startswith(kind)]
    for name in list(dict.fromkeys([*thresholds, *diameter, *others]))[:_MOST_CHARTS]:
        values = report.run.column(name)
        values = values[np.isfinite(values)]
        if len(values):
            yield _Chart(name, charts.histogram(values, thresholds.get(name, ())))


def _shown_images(images: Sequence[ImageFacts], found: Mapping[str, Mapping[int, str]]) -> list[int]:
    """Return the numbers of the images whose overlays are shown: all, or those that need a look and a sample."""
    drawn = [number for number, image in enumerate(images) if image.overlay]
    named = {number for details in found.values() for number in list(details)[:_MOST_NAMED]}
    return sorted({*spread_over(drawn, _MOST_OVERLAYS), *named.intersection(drawn)})


def _overlays(
    images: Sequence[ImageFacts], shown: Sequence[int], found: Mapping[str, Mapping[int, str]]
) -> Iterator[tuple[int, ImageFacts, str, list[str]]]:
    """Yield each shown image's number and facts, its picture, and its causes for a look."""
    most_bytes = _OVERLAY_BYTES // max(1, len(shown))
    # An overlay takes about a byte for every three pixels.
    side = min(_LARGEST_OVERLAY, int(np.sqrt(3 * most_bytes)))
    for number in shown:
        image = images[number]
        assert image.overlay is not None
        causes = [cause for cause, details in found.items() if number in details]
        yield number, image, charts.thumbnail(image.overlay, most_bytes, side), causes


def _legend(report: Report) -> list[tuple[str, str]]:
    assay = report.assay
    is_used = {
        "object": True,
        "left out": bool(assay.keep or assay.exclude_border or "region" in report.settings),
        "ring": assay.ring is not None,
        "cell": assay.cells is not None,
        "spot": bool(assay.spots),
        "region": "region" in report.settings,
    }
    classes = [(name, _css(class_colour(number))) for number, name in enumerate(report.run.class_names)]
    return [*classes, *((name, _css(COLOURS[name])) for name in COLOURS if is_used[name])]


def _css(colour: Sequence[int]) -> str:
    return "#" + bytes(colour).hex()
