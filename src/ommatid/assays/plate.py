"""The fields of a run's images: those of their names, and those that a plate's layout gives their wells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ommatid.errors import InputError
from ommatid.io.folders import natural_order
from ommatid.io.names import is_reserved
from ommatid.io.sources import Source, field_names
from ommatid.io.tables.csv_files import column_key
from ommatid.io.tables.layouts import LayoutRow, Value, read_layout
from ommatid.io.tables.numbers import is_number, parse_number
from ommatid.io.tables.wells import well_key

Fields = dict[str, Value]


@dataclass(frozen=True)
class Plate:
    """What is known of each image beside its pixels.

    Attributes
    ----------
    names, layout_names : list of str
        All the fields, and those among them that come from the layout.
    well_field : str or None
        The one that names the wells.
    fields : dict
        Each image's value of each field, under the image's name.
    without_images : list of dict
        The fields of the layout's wells that have no image.
    not_in_layout : list of str
        The wells that have images, and no place in the layout.
    """

    names: list[str]
    well_field: str | None
    fields: dict[str, Fields]
    layout_names: list[str] = field(default_factory=list)
    without_images: list[Fields] = field(default_factory=list)
    not_in_layout: list[str] = field(default_factory=list)

    def find_fields(self, wanted: Sequence[str]) -> list[str]:
        """Return the fields to summarise by, whatever their letter case or unit. Refuse any that the run lacks."""
        choices = ["image", *self.names, "t", "class"]
        found = []
        for name in wanted:
            matches = [name] if name in choices else [each for each in choices if column_key(each) == column_key(name)]
            if len(matches) != 1:
                raise InputError(
                    f"there is no field {name} to summarise by; choose from {', '.join(choices)}, "
                    "or make one with --names or --layout"
                )
            found += matches
        return list(dict.fromkeys(found))

    def describe_gaps(self) -> list[str]:
        """Say in sentences which wells are only in the layout, and which only among the images."""
        missing = [str(fields[self.well_field or ""]) for fields in self.without_images]
        gaps = {
            "In the layout, but without an image": missing,
            "With images, but not in the layout": self.not_in_layout,
        }
        return [f"{cause}: {', '.join(dict.fromkeys(wells))}." for cause, wells in gaps.items() if wells]


def describe_plate(images: Sequence[Source], layout: Path | None) -> Plate:
    """Gather the images' fields, with one spelling for each well, and join a layout to them."""
    names = field_names(images)
    well_field = next((name for name in names if name.casefold() == "well"), None)
    spellings: dict[str, Value] = {}
    fields: dict[str, Fields] = {}
    for image in images:
        values: Fields = {name: image.fields.get(name, "") for name in names}
        if well_field:
            values[well_field] = spellings.setdefault(well_key(str(values[well_field])), values[well_field])
        fields[image.name] = values
    if layout is None:
        return Plate(names, well_field, fields)
    if well_field is None:
        raise InputError(f'{layout} is about wells, but the images have none; give a --names such as "{{well}}.tif"')
    return _with_layout(Plate(names, well_field, fields), well_field, read_layout(layout), layout)


def _with_layout(plate: Plate, well_field: str, rows: Sequence[LayoutRow], path: Path) -> Plate:
    """Join by the well, and by any other field that both the names and the layout have, such as the plate."""
    by_key = {column_key(name): name for name in plate.names}
    shared = {heading: by_key[column_key(heading)] for heading in rows[0].values if column_key(heading) in by_key}
    added = {
        heading: f"layout_{heading}" if is_reserved(heading) or heading in ("image", "t") else heading
        for heading in rows[0].values
        if heading not in shared
    }

    def key_of(fields: Fields) -> tuple[Value, ...]:
        return well_key(str(fields[well_field])), *(_comparable(fields[name]) for name in shared.values())

    wells: dict[tuple[Value, ...], Fields] = {}
    for row in rows:
        fields: Fields = {well_field: row.well} | {
            (shared | added)[heading]: row.values[heading] for heading in row.values
        }
        known = wells.setdefault(key_of(fields), fields)
        if any(known[name] != fields[name] for name in added.values()):
            raise InputError(
                f"{row.where}: the well {row.well} is there twice with other values; "
                "remove one, or tell the plates apart with a field in --names"
            )

    imaged = {key_of(fields): str(fields[well_field]) for fields in plate.fields.values()}
    if not imaged.keys() & wells.keys():
        raise InputError(
            f"no well of {path}, such as {rows[0].well}, is among the images', such as {next(iter(imaged.values()))}; "
            "check the layout and --names"
        )
    joined = {
        image: fields | {name: wells.get(key_of(fields), {}).get(name, "") for name in added.values()}
        for image, fields in plate.fields.items()
    }
    names = [*plate.names, *added.values()]
    return Plate(
        names,
        well_field,
        joined,
        list(added.values()),
        [dict.fromkeys(names, "") | fields for key, fields in wells.items() if key not in imaged],
        [well for key, well in imaged.items() if key not in wells],
    )


def _comparable(value: Value) -> Value:
    """Return a value that is equal for 1, "1" and "01", and for text in either letter case."""
    return (
        parse_number(str(value)) if re.search("[0-9]", str(value)) and is_number(str(value)) else str(value).casefold()
    )


def field_order(value: object) -> tuple[int, object]:
    """Return a key for sorting a field's values: numbers by size, then text in its natural order, then gaps."""
    if isinstance(value, str):
        return 1 + (value == ""), natural_order(value)
    return 0, value
