"""YOLO's text files. A line has a class's number, then a box's centre and size or a polygon, in shares of the image."""

import re
from pathlib import Path
from typing import Any

from ommatid.errors import InputError
from ommatid.io.marks.mark import Box, Mark, MarkFile, bounds
from ommatid.io.tables.csv_files import read_text

SETTINGS_SUFFIXES = (".yaml", ".yml")
_LINE = re.compile(r"\s*\d+(\.0*)?(\s+[-+.\deE]+){4,}\s*")
_LISTS_OF_NAMES = ("classes.txt", "obj.names")
# A dataset's settings lie this many folders above its labels at most, as with labels/train/ or train/labels/.
_LEVELS_UP = 3
# A box may reach a little past its image, but larger numbers are pixels.
_LARGEST_SHARE = 1.5


def is_yolo(path: Path, text: str) -> bool:
    """Say whether a text file has YOLO's format. An empty one stands for an image without objects."""
    return path.suffix.lower() == ".txt" and (not text or bool(_LINE.fullmatch(text.splitlines()[0])))


def read_yolo(path: Path, lines: list[str]) -> MarkFile:
    settings = _dataset_settings(path)
    marks = []
    for line, text in enumerate(lines, 1):
        if not text.strip():
            continue
        where = f"{path}, line {line}"
        try:
            number, *values = map(float, text.split())
            box = _box(values, has_keypoints="kpt_shape" in settings)
            label = str(int(number))
        except (ValueError, OverflowError):
            raise InputError(
                f"{where}: YOLO needs a class and then numbers from 0 to 1; correct it, or add a header row"
            ) from None
        marks.append(Mark(None, settings["names"].get(label, label), box, where, unit="shares"))
    return MarkFile(marks)


def _box(values: list[float], *, has_keypoints: bool) -> Box:
    # A keypoint's third number is 2 if it can be seen.
    is_polygon = len(values) >= 6 and not has_keypoints and max(values) <= _LARGEST_SHARE
    if is_polygon:
        # An odd number at the end is a confidence.
        return bounds(values[: len(values) // 2 * 2])
    x, y, width, height = values[:4]
    if max(x, y, width, height) > _LARGEST_SHARE:
        raise ValueError("these are pixels")
    return x - width / 2, y - height / 2, width, height


def _dataset_settings(path: Path) -> dict[str, Any]:
    """Return the nearest settings, in which ``names`` gives each class's name by its number as text."""
    for folder in list(path.absolute().parents)[:_LEVELS_UP]:
        for file in (folder / name for name in _LISTS_OF_NAMES):
            if file.is_file():
                return {"names": _numbered([name.strip() for name in read_text(file).splitlines()])}
        # The usual name comes first.
        for file in sorted(folder.glob("*.y*ml"), key=lambda file: (file.stem != "data", file.name)):
            if settings := read_settings(file):
                return settings
    return {"names": {}}


def read_settings(path: Path) -> dict[str, Any] | None:
    """Read a dataset's data.yaml, or return None for a file that names no classes."""
    import yaml

    text = read_text(path)
    if not re.search(r"^names\s*:", text, re.MULTILINE):
        return None
    try:
        # This loader keeps every value as text, so a class may be called no or 010.
        settings = yaml.load(text, yaml.BaseLoader)
        return settings | {"names": _numbered(settings["names"])}
    except (yaml.YAMLError, TypeError, KeyError):
        raise InputError(f"{path} cannot be read as a YOLO dataset's settings; correct its list of names") from None


def _numbered(names: Any) -> dict[str, str]:
    if isinstance(names, str):
        raise TypeError("this is one name, not a list")
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    return {str(number): str(name) for number, name in pairs if name}
