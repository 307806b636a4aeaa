"""Choosing channels by number or by name, and finding the same ones again in other images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from ommatid.errors import InputError
from ommatid.images.image import RGB, Image, channel_names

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
    def choose(cls, image: Image, wanted: Wanted | None, source: object) -> "Channels":
        """Those that the user wants, or else all."""
        total = count_channels(image)
        names = channel_names(image)
        if wanted is None:
            return cls(list(range(total)), [] if names == RGB else list(names), total)
        items = _as_items(wanted, names)
        numbers = [item if isinstance(item, int) else _find(item, names) for item in items]
        known = [number for number in numbers if number is not None and 0 <= number < total]
        if not items or len(known) < len(items):
            raise InputError(f"channel is {wanted!r} but {source} has {_listed(total, names)}; choose from those")
        by_name = any(isinstance(item, str) for item in items)
        return cls(known, [names[number] for number in known] if names else [], total, by_name)

    @property
    def are_all(self) -> bool:
        """Whether the image was taken as it was."""
        return list(self.numbers) == list(range(self.total))

    def find(self, image: Image, source: object) -> list[int]:
        """The places of these channels in another image. Names go before numbers."""
        total = count_channels(image)
        names = channel_names(image)
        named = [number for name in self.names if (number := _find(name, names)) is not None]
        if named and len(named) == len(self.names):
            return named

        if total == 1 and image.stack_axes == "I" and image.stack_shape == (self.total,):
            raise InputError(
                f"the model takes {self.describe()}, and the {self.total} planes of {source} may be those channels; "
                "say so with --axes CYX, or else give --axes ZYX"
            )
        # An image with no more than were taken has been saved without the others.
        is_extract = total == len(self.numbers) != self.total
        lacks_the_names = self.by_name and (bool(names) or total != self.total)
        if self.are_all or (is_extract and not (self.by_name and names)):
            return list(range(total))
        if lacks_the_names or max(self.numbers) >= total:
            raise InputError(
                f"the model takes {self.describe()} but {source} has {_listed(total, names)}; choose with --channel"
            )
        return list(self.numbers)

    def describe(self) -> str:
        """In words."""
        labels = [str(number) for number in self.numbers]
        if self.names:
            labels = [f"{label} ({name})" for label, name in zip(labels, self.names, strict=True)]
        return f"{'channel' if len(labels) == 1 else 'channels'} {', '.join(labels)} of {self.total}"

    def to_settings(self) -> dict[str, Any]:
        """Plain values under the keys of the model format."""
        return {"numbers": self.numbers, "names": self.names, "total": self.total, "by_name": self.by_name}

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> "Channels":
        """The inverse of `to_settings`."""
        return cls(settings["numbers"], settings["names"], settings["total"], settings["by_name"])


def count_channels(image: Image) -> int:
    """How many channels each of its planes has."""
    lengths = dict(zip(image.axes, image.pixels.shape, strict=True))
    return lengths.get("C", 1) * lengths.get("S", 1)


def take_channels(image: Image, numbers: Sequence[int]) -> Image:
    """The image with only these channels, in this order."""
    if list(numbers) == list(range(count_channels(image))):
        return image
    index = numbers[0] if len(numbers) == 1 else list(numbers)
    taken = image.with_planes([np.atleast_3d(plane)[..., index] for plane in image.planes()], colour=False)
    names = channel_names(image)
    return replace(taken, channel_names=[names[number] for number in numbers] if names else ())


def _as_items(wanted: Any, names: Sequence[str]) -> list[int | str]:
    """Digits are a number, even where a channel is named after its wavelength, unless they are too large for one."""
    if isinstance(wanted, str):
        wanted = [wanted] if "," in wanted and _find(wanted, names) is not None else wanted.split(",")
    items: list[int | str] = []
    for item in wanted if np.iterable(wanted) else [wanted]:
        text = str(item).strip()
        is_number = isinstance(item, Integral) or (text.isdecimal() and (int(text) < len(names) or text not in names))
        items.append(int(text) if is_number else text)
    return items


def _find(name: str, names: Sequence[str]) -> int | None:
    """The place of the only channel of this name, whatever the letter case."""
    places = [place for place, other in enumerate(names) if other.strip().casefold() == name.strip().casefold()]
    return places[0] if len(places) == 1 else None


def _listed(total: int, names: Sequence[str]) -> str:
    if names:
        return "the channels " + ", ".join(f"{number} ({name})" for number, name in enumerate(names))
    return "only channel 0" if total == 1 else f"the unnamed channels 0 to {total - 1}"
