"""The folder that ``count`` and ``measure`` write: its tables, its report and its settings."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ommatid import __version__
from ommatid.assays.assay import Assay
from ommatid.assays.plate import Plate, field_order
from ommatid.assays.report.answers import answer_columns
from ommatid.assays.report.checks import ImageFacts, concerns
from ommatid.assays.report.movies import MOST_DRAWN, MovieFacts, tracking_notes
from ommatid.assays.report.page import Report, render
from ommatid.assays.summary import RunTables, summary_table
from ommatid.batch.findings import FoundObjects
from ommatid.batch.spool import TableSpool
from ommatid.io.outputs.atomic import ClaimedFile, replacing
from ommatid.io.sources import Source
from ommatid.io.tables.writing import write_table
from ommatid.objects.table import CLASS_JOINER

OBJECTS, SUMMARY = "objects.csv", "summary.csv"
SPOTS, PARENTS, TRACKS = "spots.csv", "parents.csv", "tracks.csv"
REPORT, SETTINGS = "report.html", "run.json"


class Description(NamedTuple):
    """What a folder says of its run.

    Attributes
    ----------
    title : str
        What the images are called together.
    given, used : mapping
        The user's settings, with None for one that was left out; and all that the run has made of them.
    methods : sequence of str
        Sentences on how the objects were found and measured.
    """

    title: str
    given: Mapping[str, object]
    used: Mapping[str, object]
    methods: Sequence[str]


class AssayFolder:
    """The `BatchSummary` that writes a run's ``files``, by their names. ``overlays`` has each image's picture.

    Attributes
    ----------
    sizes, left_out : Counter
        As in `ObjectTables`.
    summary : pandas.DataFrame
        The table of summary.csv, once that is written.
    answers : list of str
        Its columns that answer the user's question.
    """

    def __init__(
        self,
        files: Mapping[str, ClaimedFile],
        overlays: Mapping[Source, Path],
        plate: Plate,
        by: Sequence[str],
        assay: Assay,
        description: Description,
    ) -> None:
        self.paths = [result.path for result in files.values()]
        self.sizes: Counter[str] = Counter()
        self.left_out: Counter[str] = Counter()
        self.summary: Any = None
        self.answers: list[str] = []
        self._files = files
        self._overlays = overlays
        self._plate = plate
        self._by = list(by) or ["image"]
        self._assay = assay
        self._description = description
        self._spools = {name: TableSpool() for name in (OBJECTS, SPOTS, PARENTS, TRACKS) if name in files}
        self._frames: list[dict[str, Any]] = []
        self._images: list[ImageFacts] = []
        self._class_names: dict[str, None] = {}
        self._of_several_classes = 0
        self._unknown_stacks: list[str] = []
        self._channels: list[str] = []
        self._movies: list[MovieFacts] = []

    def add(self, image: Source, found: FoundObjects) -> None:
        """Take one image's tables."""
        first_frame = len(self._frames)
        for time, pixels in zip(found.times, found.pixels, strict=True):
            self._add_frame(image.name, self._plate.fields[image.name], time, pixels)
        owners = {OBJECTS: first_frame + found.table[found.frame_column]}
        tables = {OBJECTS: found.table, SPOTS: found.spots, PARENTS: found.parents, TRACKS: found.tracks}
        for name, spool in self._spools.items():
            spool.add(tables[name], owners.get(name, first_frame))
        if found.tracks:
            self._movies.append(
                MovieFacts.of(image.name, found.tracks, found.drift, is_drawn=len(self._movies) < MOST_DRAWN)
            )

        count = len(found.table["label"]) / len(found.times)
        overlay = self._overlays[image]
        self._images.append(ImageFacts(image.name, count, "", found.sharpness, found.saturated, overlay, found.caption))
        self._class_names |= dict.fromkeys(found.class_names)
        self._of_several_classes += int(np.sum(np.strings.find(found.table["class"], CLASS_JOINER) >= 0))
        self._unknown_stacks += [image.name] * found.has_unknown_axes
        self._channels = self._channels or found.channels
        self.sizes.update(found.sizes)
        self.left_out.update(found.left_out)

    def add_failure(self, image: Source, reason: str) -> None:
        """Note that an image has no objects to report, and why."""
        self._add_frame(image.name, self._plate.fields[image.name], error=reason)
        self._images.append(ImageFacts(image.name, error=reason))

    def _add_frame(
        self, image: str, fields: Mapping[str, object], time: int = 0, pixels: int = 0, error: str = ""
    ) -> None:
        self._frames.append({"image": image, **fields, "t": time, "pixels": pixels, "error": error})

    @property
    def concerns(self) -> dict[str, list[str]]:
        """The names of the images that need a look, under each cause."""
        return {
            cause: [self._images[number].name for number in found] for cause, found in concerns(self._images).items()
        }

    @property
    def track_counts(self) -> list[dict[str, Any]]:
        """See `Answer`."""
        return [movie.counts for movie in self._movies]

    @property
    def notes(self) -> list[str]:
        """Sentences on what else needs a look."""
        notes = [*self._plate.describe_gaps(), *tracking_notes(self._movies)]
        if len(self.sizes) > 1:
            notes.append("The images differ in their pixel size, so compare only the columns in true units.")
        if self._unknown_stacks:
            notes.append(
                f"{self._unknown_stacks[0]} does not say what its planes are, so each is counted by itself. "
                "Give --axes ZYX for a volume, or --axes TYX for a movie."
            )
        if self._of_several_classes:
            notes.append(
                f"Objects that belong to several classes count in each. There are {self._of_several_classes:,}."
            )
        return notes

    def write(self) -> None:
        """Write all the files. The report comes last, so that it is there only when the tables are."""
        import pandas

        beginnings = [[frame[name] for name in ("image", *self._plate.names)] for frame in self._frames]
        for name, spool in self._spools.items():
            spool.write(self._files[name], ["image", *self._plate.names], beginnings)

        for fields in self._plate.without_images:
            self._add_frame("", fields)
        objects = self._spools[OBJECTS]
        frames = pandas.DataFrame(self._frames).astype(dict.fromkeys(self._plate.names, object))
        run = RunTables(frames, objects.owners(), objects.column_names, list(self._class_names), objects.column)
        self.summary = self._summarise(run)
        write_table(
            self._files[SUMMARY], [list(self.summary), *self.summary.to_numpy(object, na_value=np.nan).tolist()]
        )

        given = self._description.given
        self.answers = answer_columns(list(self.summary), [str(given.get("channel")), *map(str, self._assay.spots)])
        self._write_text(SETTINGS, [json.dumps(self._settings(), indent=2, ensure_ascii=False, default=str), "\n"])
        self._write_text(REPORT, render(self._report(run)))

    def _summarise(self, run: RunTables) -> Any:
        # Each well without an image keeps a row of its own.
        by = [*self._by, *self._plate.names] if "image" in self._by else self._by
        table = summary_table(run, list(dict.fromkeys(by)))
        keys = table[[name for name in self._by if name != "class"]].to_numpy(object).tolist()
        order = sorted(range(len(table)), key=lambda row: list(map(field_order, keys[row])))
        return table.iloc[order].reset_index(drop=True)

    def _settings(self) -> dict[str, object]:
        return {
            "version": __version__,
            "settings": self._description.given,
            "used": self._description.used,
            "pixel_sizes": {size or "not stated": count for size, count in self.sizes.items()},
            "images": len(self._images),
            "failed": sum(bool(image.error) for image in self._images),
            "left_out": self.left_out,
        }

    def _report(self, run: RunTables) -> Report:
        title, given, _, methods = self._description
        sizes = [f"Measured with {size}." if size else "Measured in pixels." for size, _ in self.sizes.most_common(5)]
        return Report(
            title,
            run,
            self._plate,
            self._assay,
            self.summary,
            self.answers,
            self._images,
            self.notes,
            [*methods, *sizes, *describe_left_out(self.left_out)],
            {
                name: _in_words(value)
                for name, value in given.items()
                if value is not (name == "divisions") and value not in (None, (), [], {}, "auto")
            },
            self._channels,
            self._movies,
        )

    def _write_text(self, name: str, pieces: Iterable[str]) -> None:
        with replacing(self._files[name]) as partial, partial.open("w", encoding="utf-8", errors="replace") as file:
            file.writelines(pieces)


def describe_left_out(left_out: Mapping[str, int]) -> list[str]:
    """Say in a sentence for each rule how many objects it has left out."""
    return [f"Left out {rule}: {count:,}." for rule, count in left_out.items()]


def _in_words(setting: object) -> str:
    if isinstance(setting, Mapping):
        return ", ".join(f"{name} if {value}" for name, value in setting.items())
    return ", ".join(map(str, setting)) if isinstance(setting, tuple | list) else str(setting)
