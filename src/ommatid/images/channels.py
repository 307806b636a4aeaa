"""Choosing channels by number or by name, and finding the same ones again in other images."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from ommatid.errors import InputError
from ommatid.images.frame import Frame
from ommatid.images.info import RGB, ImageInfo

# A number from 0 or a name; or several, in a sequence or with commas between.
Wanted = int | str | Sequence[int | str]


@dataclass(frozen=True)
class Channels:
    """The channels that were taken from an image.

    Attributes
    ----------
    numbers : sequence of int
        Their places, from 0.
    names : sequence of str
        If the image named them.
    total : int
        How many channels the image had.
    by_name : bool
        Whether the user asked for them by name.
    """

    numbers: Sequence[int]
    names: Sequence[str]
    total: int
    by_name: bool = False

    @classmethod
    def choose(cls, image: ImageInfo, wanted: Wanted | None) -> "Channels":
        """Return the channels that the user wants, or else all of them."""
        total = image.channel_count
        names = image.names_of_channels
        if wanted is None:
            return cls(list(range(total)), [] if names == RGB else list(names), total)
        items = _as_items(wanted, names)
        numbers = [item if isinstance(item, int) else _find(item, names) for item in items]
        known = [number for number in numbers if number is not None and 0 <= number < total]
        if not items or len(known) < len(items):
            raise InputError(f"channel is {wanted!r} but {image.name} has {_listed(total, names)}; choose from those")
        by_name = any(isinstance(item, str) for item in items)
        return cls(known, [names[number] for number in known] if names else [], total, by_name)

    @property
    def are_all(self) -> bool:
        """Whether the image was taken as it was."""
        return list(self.numbers) == list(range(self.total))

    def find(self, image: ImageInfo) -> list[int]:
        """Return the places of these channels in another image. Names go before numbers."""
        total = image.channel_count
        names = image.names_of_channels
        named = [number for name in self.names if (number := _find(name, names)) is not None]
        if named and len(named) == len(self.names):
            return named

        if total == 1 and image.stack_axes == "I" and image.stack_shape == (self.total,):
            raise InputError(
                f"the model takes {self.describe()}, and the {self.total} planes of {image.name} may be those "
                "channels; say so with --axes CYX, or else give --axes ZYX"
            )
        # An image with no more than were taken has been saved without the others.
        is_extract = total == len(self.numbers) != self.total
        lacks_the_names = self.by_name and (bool(names) or total != self.total)
        if self.are_all or (is_extract and not (self.by_name and names)):
            return list(range(total))
        if lacks_the_names or max(self.numbers) >= total:
            raise InputError(
                f"the model takes {self.describe()} but {image.name} has {_listed(total, names)}; choose with --channel"
            )
        return list(self.numbers)

    def describe(self) -> str:
        """Name the channels in words."""
        labels = [str(number) for number in self.numbers]
        if self.names:
            labels = [f"{label} ({name})" for label, name in zip(labels, self.names, strict=True)]
        return f"{'channel' if len(labels) == 1 else 'channels'} {', '.join(labels)} of {self.total}"

    def to_settings(self) -> dict[str, Any]:
        """Return plain values under the keys of the model format."""
        return {"numbers": self.numbers, "names": self.names, "total": self.total, "by_name": self.by_name}

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> "Channels":
        """Read what `to_settings` has written."""
        return cls(settings["numbers"], settings["names"], settings["total"], settings["by_name"])


@dataclass(frozen=True)
class Intake:
    """Which of an image's channels go to a model.

    Attributes
    ----------
    wanted : int, str, sequence of them, or None
        The user's choice, which goes before any other.
    remembered : Channels or None
        Those that the model was trained on.
    is_grey : bool
        Whether the model takes one channel, and so would mix three as if they were RGB.
    """

    wanted: Wanted | None = None
    remembered: Channels | None = None
    is_grey: bool = False

    def take(self, frame: Frame) -> Frame:
        """Return the frame with only those channels."""
        info = frame.info
        if self.wanted is None and self.remembered:
            numbers: Sequence[int] = self.remembered.find(info)
        else:
            numbers = Channels.choose(info, self.wanted).numbers
        if self.is_grey and len(numbers) > 1 and not info.may_be_rgb:
            raise InputError(
                f"{info.name} has {len(numbers)} channels that are not RGB, but the model takes one; "
                "choose with --channel (channel= in Python), or for a stack name the axes with --axes"
            )
        return frame.take(numbers)


def one_channel(image: ImageInfo, wanted: int | str) -> int:
    """Return the place of a single channel, which is given by its number or its name."""
    numbers = Channels.choose(image, wanted).numbers
    if len(numbers) > 1:
        raise InputError(f"{wanted!r} names {len(numbers)} channels where one is needed; give one at a time")
    return numbers[0]


def _as_items(wanted: Any, names: Sequence[str]) -> list[int | str]:
    """Return the wanted channels. Digits are a number, unless a channel has them for its name."""
    if isinstance(wanted, str):
        wanted = [wanted] if "," in wanted and _find(wanted, names) is not None else wanted.split(",")
    items: list[int | str] = []
    for item in wanted if np.iterable(wanted) else [wanted]:
        text = str(item).strip()
        is_number = isinstance(item, Integral) or (text.isdecimal() and text not in names)
        items.append(int(text) if is_number else text)
    return items


def _find(name: str, names: Sequence[str]) -> int | None:
    """Return the place of the only channel of this name, whatever the letter case."""
    places = [place for place, other in enumerate(names) if other.strip().casefold() == name.strip().casefold()]
    return places[0] if len(places) == 1 else None


def _listed(total: int, names: Sequence[str]) -> str:
    if names:
        return "the channels " + ", ".join(f"{number} ({name})" for number, name in enumerate(names))
    return "only channel 0" if total == 1 else f"the unnamed channels 0 to {total - 1}"
