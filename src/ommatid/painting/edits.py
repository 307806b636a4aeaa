"""What the page may ask to change in a project."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from ommatid.projects.settings import Colour, Name, SizeLimits

Id = Annotated[str, Meta(max_length=64)]
Index = Annotated[int, Meta(ge=0, le=10**7)]
Coordinate = Annotated[float, Meta(ge=-(10**7), le=10**7)]
Point = tuple[Coordinate, Coordinate]
Rectangle = tuple[Coordinate, Coordinate, Coordinate, Coordinate]


class _Edit(msgspec.Struct, tag_field="kind"):
    """The page sends an edit again until it hears that it is saved, so each has an ``id`` and is done only once."""

    id: Id


class OnImage(_Edit):
    """The ``name`` is only compared. An edit may have waited for a later run, in which the numbers are others."""

    image: Index
    name: str


class Stroke(OnImage, tag="stroke"):
    """The ``label`` 0 erases."""

    plane: Index
    label: Index
    size: Annotated[float, Meta(ge=1, le=256)]
    points: Annotated[list[Point], Meta(min_length=1)]


class AddBox(OnImage, tag="box"):
    """The ``label`` 0 rejects a false alarm."""

    label: Index
    box: Rectangle


class RemoveBox(OnImage, tag="unbox"):
    box: Rectangle


class Revert(_Edit, tag="revert"):
    """Undo another edit. To redo that, revert this one."""

    of: Id


class AddClass(_Edit, tag="add-class"):
    pass


class ChangeClass(_Edit, tag="class"):
    label: Index
    name: Name
    colour: Colour
    is_counted: bool = True


class RemoveClass(_Edit, tag="remove-class"):
    """Its strokes, boxes and examples go with it."""

    label: Index


class ChangeObject(OnImage, tag="object"):
    """The ``tool`` says what is done along the ``points``. The ``label`` is the class that the user has chosen."""

    plane: Index
    tool: Literal["remove", "cut", "merge", "add", "classify"]
    label: Index
    points: Annotated[list[Point], Meta(min_length=1, max_length=10_000)]


class LimitSizes(_Edit, tag="sizes"):
    sizes: SizeLimits


class DrawRegion(_Edit, tag="region"):
    """Without ``points``, the region is removed."""

    points: Annotated[list[Point], Meta(max_length=10_000)]


class Start(_Edit, tag="start"):
    """Start from the ready-made nuclei in one ``channel``. Unless it ``is_ready_made``, start from strokes again."""

    is_ready_made: bool
    channel: Annotated[str, Meta(max_length=200)] | None = None


ClassEdit = AddClass | ChangeClass | RemoveClass
Edit = Stroke | AddBox | RemoveBox | Revert | ClassEdit | ChangeObject | LimitSizes | DrawRegion | Start
# Makes a change, and gives the change that takes it back.
Change = Callable[[], "Change"]


def in_turn(changes: Sequence[Change]) -> Change:
    """Make several changes, and return the one that takes them all back, the last first."""
    return partial(in_turn, [change() for change in changes][::-1])
