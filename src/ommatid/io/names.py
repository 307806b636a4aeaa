"""Patterns for files' names, which group the files of one image and say what else a name tells."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePath

from ommatid.errors import InputError
from ommatid.io.folders import natural_order, without_suffix
from ommatid.io.sources import FileGrid, Source

# Files that differ only in these fields are one image.
SET_FIELDS = ("t", "z", "channel")
# This field tells images apart, but makes no column, since every table names its images.
_PLAIN_FIELD = "image"
# The columns that the tables have of their own.
_RESERVED = re.compile(
    r"label|class|plane|frame|count|error|x|y|width|height|score|solidity|touches_border|eccentricity|orientation"
    r"|status|images|pixels|parent|ratio|spots|intensity|channel|z"
    r"|(area|volume|perimeter|equivalent_diameter|feret_diameter_max)(_um.?|_nm|_percent)?"
    r"|(centroid|axis|bbox|((ring|cell|cytoplasm)_)?intensity)_.*|(ring|cell|cytoplasm)_(area|volume).*"
)
_TOKEN = re.compile(r"(\{[^{}]*\}|\*)")
_SEPARATORS = "-_. /"
_MOST_FIELDS = 12

Values = Mapping[str, str]


class NamePattern:
    """A pattern such as ``{well}_s{site}_{channel}.tif``, which is matched with the end of a file's path.

    A star matches any text. A field takes as little as it can. Only the first takes as much, unless it is the channel,
    so that it also holds a name's unforeseen start.
    Without a suffix, the pattern matches files of any format.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self._tokens = _TOKEN.split(text)
        self.fields = [_field_of(token) for token in self._tokens[1::2] if token != "*"]
        self._check()
        self._has_suffix = without_suffix(PurePath(text)) != PurePath(text)
        self._depth = text.count("/") + 1
        self._expression = re.compile("".join(self._expressions()), re.IGNORECASE)

    def _check(self) -> None:
        example = 'as in "{well}_s{site}_{channel}.tif"'
        has_stray_brace = any("{" in text or "}" in text for text in self._tokens[::2])
        if not self.fields or has_stray_brace or not all(field.isidentifier() for field in self.fields):
            raise InputError(f"the pattern of names is {self.text!r}; put a word in braces for each field, {example}")
        if len(self._tokens) // 2 > _MOST_FIELDS:
            raise InputError(f"the pattern of names has over {_MOST_FIELDS} fields and stars; use fewer")
        for field in filter(is_reserved, set(self.fields).difference(SET_FIELDS)):
            raise InputError(f"the tables have a column {field} of their own; give that field another name")

    def _expressions(self) -> Iterable[str]:
        seen: set[str] = set()
        for place, token in enumerate(self._tokens):
            field = _field_of(token)
            if place % 2 == 0:
                yield re.escape(token)
            elif token == "*":
                yield "[^/]*"
            elif field in seen:
                yield f"(?P={field})"
            else:
                # A number is never cut in two between a field and what comes before it.
                value = (
                    r"(?<![0-9])[0-9]+" if field in ("t", "z") else "[^/]+?" if seen or field == "channel" else "[^/]+"
                )
                yield f"(?P<{field}>{value})"
                seen.add(field)

    def match(self, source: Source) -> re.Match[str] | None:
        """Match a file's path. The folders that it was found in count too."""
        name = PurePath(*source.path.absolute().parts[-self._depth :])
        return self._expression.fullmatch((name if self._has_suffix else without_suffix(name)).as_posix())

    def filled(self, values: Values) -> str:
        """Return the name of the file that has these values."""
        return _TOKEN.sub(lambda token: values.get(_field_of(token[0]), token[0]), self.text)

    def image_name(self, values: Values) -> str:
        """Return what the files of one image have in common. Each of the `SET_FIELDS` goes with its prefix."""
        marked = without_suffix(PurePath(self.text)).as_posix().replace("*", "")
        marked = _TOKEN.sub(lambda token: "\0" if _field_of(token[0]) in SET_FIELDS else token[0], marked)
        common = re.sub(f"[{_SEPARATORS}]?[A-Za-z]*=?\0", "", marked).strip(_SEPARATORS)
        return _TOKEN.sub(lambda token: values[_field_of(token[0])], common)


def is_reserved(field: str) -> bool:
    """Say whether the tables have a column of this name themselves."""
    return _RESERVED.fullmatch(field) is not None


def _field_of(token: str) -> str:
    """Return the name of a field. Those that have a meaning may be typed in either case."""
    name = token[1:-1].strip()
    return name.lower() if name.lower() in (*SET_FIELDS, _PLAIN_FIELD) else name


def group_by_names(files: Sequence[Source], pattern: NamePattern) -> tuple[list[Source], list[Source]]:
    """Return the images that these files make, and the files that do not fit the pattern."""
    alone = []
    misfits = []
    groups: dict[object, list[tuple[Source, Values]]] = defaultdict(list)
    for file in files:
        if (match := pattern.match(file)) is None:
            misfits.append(file)
            continue
        values = match.groupdict()
        fields = {field: value for field, value in values.items() if field not in (*SET_FIELDS, _PLAIN_FIELD)}
        file = replace(file, fields=fields)
        # The files of an OME set have been joined by their own metadata.
        if values.keys().isdisjoint(SET_FIELDS) or len(file.files) > 1:
            alone.append(file)
        else:
            folder = PurePath(*PurePath(file.name).parts[: -pattern.text.count("/") - 1])
            identity = tuple(value for field, value in values.items() if field not in SET_FIELDS)
            groups[folder, identity].append((file, values))

    members = list(groups.values())
    named = {values["channel"] for group in members for _, values in group if "channel" in values}
    channels = sorted(named, key=natural_order)
    times, depths = (_expected_numbers(members, field) for field in "tz")
    joined = [_joined(*each, channels, pattern) for each in zip(members, times, depths, strict=True)]
    return alone + joined, misfits


def _expected_numbers(groups: Sequence[Sequence[tuple[Source, Values]]], field: str) -> list[list[int]]:
    """Return the times or the depths that each image should have. Images may differ in how many they have."""
    present = [{int(values.get(field, 0)) for _, values in group} for group in groups]
    images_with = Counter(number for numbers in present for number in numbers)
    in_all_but_one = {number for number, count in images_with.items() if count == len(groups) - 1 >= 2}
    expected = []
    for numbers in present:
        # Many gaps mean that the numbers are no count, as with hours.
        run = range(min(numbers), max(numbers) + 1)
        is_counted = run.stop - run.start <= 1.5 * len(numbers)
        expected.append(sorted(in_all_but_one.union(run if is_counted else numbers)))
    return expected


def _joined(
    members: Sequence[tuple[Source, Values]],
    times: Sequence[int],
    depths: Sequence[int],
    channels: Sequence[str],
    pattern: NamePattern,
) -> Source:
    """Return the image of one group of files. If a file is missing or is there twice, the image says so."""
    first, first_values = members[0]
    name = PurePath(first.name)
    # Of a pattern's folders, only those below the root belong to the image's name.
    depth = min(len(name.parts), pattern.text.count("/") + 1)
    root = Path(*first.path.parts[: -len(name.parts)])
    common = PurePath(pattern.image_name(first_values) or first.path.absolute().parents[depth - 1].name)
    stem = PurePath(*name.parts[:-depth], *common.parts[-depth:])
    image_name = stem.as_posix() + name.name.removeprefix(first.stem.name)

    problem = ""
    by_place: dict[tuple[int, int, str], Path] = {}
    for file, values in members:
        place = (int(values.get("t", 0)), int(values.get("z", 0)), values.get("channel", ""))
        if (other := by_place.setdefault(place, file.path)) != file.path:
            problem = f"{other} and {file} fit the same place in {pattern.text}; add a field that tells them apart"

    places = [(time, depth, channel) for time in times for depth in depths for channel in channels or [""]]
    missing = [place for place in places if place not in by_place]
    if missing and not problem:
        values = dict(first_values)
        for field, value in zip(SET_FIELDS, missing[0], strict=True):
            values[field] = str(value).zfill(len(values.get(field, "")) * (field != "channel"))
        more = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
        problem = f"{root / image_name} lacks the file {pattern.filled(values)}{more}; add that, or remove the image"
    files = tuple(file.path for file, _ in members) if problem else tuple(by_place[place] for place in places)
    grid = FileGrid(len(times), len(depths), tuple(channels))
    return Source(root / image_name, image_name, stem, files, first.fields, grid=grid, problem=problem)
