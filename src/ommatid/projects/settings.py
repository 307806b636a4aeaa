"""A project's own file: where its images are, what its classes are called, and all else that the page remembers."""

import json
import os
import secrets
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec.structs import replace

from ommatid.errors import InputError
from ommatid.intensity.viewing import CLASS_COLOURS
from ommatid.io.folders import PROJECT_NAME
from ommatid.io.open import AxisOptions
from ommatid.io.outputs.atomic import replacing
from ommatid.io.tables.csv_files import is_missing
from ommatid.operators.targets.guess import MAX_CLASSES

FORMAT = 2
# In a label image, 0 takes one of the values.
MOST_CLASSES = MAX_CLASSES - 1

Name = Annotated[str, msgspec.Meta(min_length=1, max_length=60)]
Colour = Annotated[str, msgspec.Meta(pattern=r"\A#[0-9a-fA-F]{6}\Z")]
Size = Annotated[float, msgspec.Meta(ge=0, le=1e18)]
Job = Literal["counts", "labels", "pages", "pdf", "boxes"]
_Word = Annotated[str, msgspec.Meta(pattern=r"\A[a-z0-9]{0,20}\Z")]


class PaintClass(msgspec.Struct, frozen=True):
    """Its strokes have its ``value``, which stays the same when other classes are removed."""

    name: Name
    colour: Colour
    value: Annotated[int, msgspec.Meta(ge=0, le=MOST_CLASSES)] = 0
    is_counted: bool = True


class SizeLimits(msgspec.Struct, frozen=True):
    """The ``least`` and the ``greatest`` size of the objects that count, in one ``column`` of their table."""

    column: Literal["area", "area_um2", "volume", "volume_um3"] = "area"
    least: Size | None = None
    greatest: Size | None = None

    @property
    def conditions(self) -> list[str]:
        """The same, as ``--keep`` takes it."""
        limits = {">=": self.least, "<=": self.greatest}
        return [f"{self.column}{sign}{limit:.12g}" for sign, limit in limits.items() if limit is not None]


class MarkedImage(msgspec.Struct, frozen=True):
    """An image that has strokes, boxes or corrections.

    Attributes
    ----------
    stem : str
        What the files of those are called.
    pixels : str
        The `pixels_digest` of the picture that they were made on.
    stamp : str
        The `change_stamp` of its files when they last held that picture.
    """

    stem: str
    pixels: str
    stamp: str


class View(msgspec.Struct, frozen=True):
    """How the user has left the page. An empty ``tool`` leaves the choice to the page."""

    tool: _Word = ""
    mode: _Word = ""
    counting: bool = False
    overlay: Literal["fill", "outlines", "doubt", "hidden"] = "fill"
    opacity: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.4
    channel: _Word = ""
    image: Annotated[str, msgspec.Meta(max_length=4096)] = ""
    plane: Annotated[int, msgspec.Meta(ge=0)] = 0


class JobOutcome(msgspec.Struct, frozen=True):
    """How the last run of one job has ended.

    Attributes
    ----------
    basis : str
        A hash of all that its results were made from.
    written, failed : int
        How many images have their results, and how many have none.
    totals : dict
        The count of all objects under empty text, and that of each class under its name.
    notes : tuple of str
        Why it or the first few images have failed, and what became of files that the user had changed.
    """

    basis: str
    phase: Literal["done", "cancelled", "failed"]
    written: int = 0
    failed: int = 0
    totals: dict[str, int] = {}
    notes: tuple[str, ...] = ()


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """All of the file.

    Attributes
    ----------
    images : str
        Their file or folder, from the project's folder.
    channel, axes, names : str or None
        As the command's options give them.
    pixel_size : tuple of float
        A pixel's side or a voxel's three sides in micrometres, if the user has given them.
    id, last_editor : str
        By these a browser knows the project, and the last run of the server that has changed it.
    start : str
        The checksum of the model that the project has started from, if there is one.
    lessons : int
        How often a model has been trained on the corrections, and not been taken back.
    model, learned : str
        The name of the saved model's file, and a hash of all that it has learned to the end.
    marked : dict
        By their names, the images that the user has marked.
    applied : dict
        The outcome of each job's last run. The latest comes last.
    """

    format: int = FORMAT
    images: str
    channel: str | None = None
    axes: str | None = None
    names: str | None = None
    pixel_size: tuple[float, ...] = ()
    classes: Annotated[tuple[PaintClass, ...], msgspec.Meta(min_length=1, max_length=MOST_CLASSES)]
    id: str
    last_editor: str = ""
    start: str = ""
    lessons: Annotated[int, msgspec.Meta(ge=0)] = 0
    model: Literal["strokes.model", "objects.model"] = "strokes.model"
    learned: str = ""
    sizes: SizeLimits = SizeLimits()
    marked: dict[str, MarkedImage] = {}
    view: View = View()
    applied: dict[Job, JobOutcome] = {}

    @property
    def axis_options(self) -> AxisOptions:
        """How the images are opened."""
        return AxisOptions(axes=self.axes).with_sides(self.pixel_size)

    @property
    def background(self) -> int | None:
        """The value of the class that is called Background, if one is."""
        return next((each.value for each in self.classes if each.name.casefold() == "background"), None)

    def class_of(self, value: int) -> PaintClass:
        """Return the class with this value. Refuse one that is not there."""
        for paint_class in self.classes:
            if paint_class.value == value:
                return paint_class
        raise InputError("that class has been removed; choose another")


class _Version(msgspec.Struct):
    format: int


def default_class(number: int) -> PaintClass:
    """Return the name and the colour that class ``number``, from 1, has until the user changes them."""
    # The background gets the quiet blue, and the first objects the orange.
    colours = (CLASS_COLOURS[1], CLASS_COLOURS[0], *CLASS_COLOURS[2:])
    name = {1: "Background", 2: "Object"}.get(number, f"Class {number}")
    return PaintClass(name, "#" + bytes(colours[(number - 1) % len(colours)]).hex(), number)


def check_names(classes: tuple[PaintClass, ...]) -> None:
    """Refuse names that a table of boxes could not tell apart, or could not hold."""
    names = [paint_class.name for paint_class in classes]
    keys = [name.casefold().rstrip(".") for name in names]
    for name, key in zip(names, keys, strict=True):
        if keys.count(key) > 1:
            raise InputError(f"two classes would be called {name!r}; choose another name")
        if name != name.strip() or not name.isprintable() or is_missing(name):
            raise InputError(f"{name!r} cannot be a class's name in a table; choose another")


def new_settings() -> Settings:
    """Return settings with two classes, and no images yet."""
    return Settings(images="", classes=(default_class(1), default_class(2)), id=secrets.token_hex(8))


def relative_path(images: Path, folder: Path) -> str:
    """Return the way from a project to its images, so that both can be moved together."""
    images, folder = images.resolve(), folder.resolve()
    return Path(os.path.relpath(images, folder) if images.drive == folder.drive else images).as_posix()


def read_settings(folder: Path) -> Settings:
    """Read a project's settings. Refuse a damaged file, and one from a later release."""
    path = folder / PROJECT_NAME
    try:
        content = json.loads(path.read_bytes())
        version = msgspec.convert(content, _Version).format
        if version > FORMAT:
            raise InputError(f"{path} has format {version}, from a newer ommatid; upgrade to open it")
        settings = msgspec.convert(content, Settings)
        # Format 1 knew no sets of files, so each of its files stands alone.
        settings = replace(settings, format=FORMAT, names="{image}") if version == 1 else settings
        # Its classes' values were their places.
        classes = [replace(each, value=each.value or number) for number, each in enumerate(settings.classes, 1)]
        for marked in settings.marked.values():
            if Path(marked.stem).anchor or ".." in Path(marked.stem).parts:
                raise msgspec.ValidationError(f"the stem {marked.stem!r} leads out of the project")
        return replace(settings, classes=tuple(classes))
    except (msgspec.ValidationError, json.JSONDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is damaged ({error}); mend it, or restore it from a copy") from error


def write_settings(folder: Path, settings: Settings) -> None:
    """Write a project's settings as JSON that a person can read."""
    with replacing(folder / PROJECT_NAME) as partial:
        # Unlike msgspec, json takes the name of a file that is no valid Unicode.
        partial.write_text(json.dumps(msgspec.to_builtins(settings), indent=2) + "\n", encoding="ascii")
