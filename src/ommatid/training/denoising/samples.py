"""Sorting noisy images into groups that can share a denoiser, and keeping patches of them to learn from."""

from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from ommatid.errors import InputError
from ommatid.images.channels import Channels, Intake, Wanted
from ommatid.images.info import ImageInfo
from ommatid.images.stack import Stack
from ommatid.operators.inputs import Examples
from ommatid.operators.pairs import Pair
from ommatid.training.denoising.patches import SMALLEST_SIDE, NoisyPatch, cut_patches


class Form(NamedTuple):
    """What all of one denoiser's images have in common."""

    dtype: str
    channels: Channels
    is_rgb: bool

    @classmethod
    def of(cls, info: ImageInfo, channel: Wanted | None) -> "Form":
        """Return the form of an image's channels that the user wants."""
        return cls(info.dtype.name, Channels.choose(info, channel), "C" not in info.axes)

    def suits(self, other: "Form") -> bool:
        """Say whether one denoiser serves both."""
        return str(self) == str(other)

    def __str__(self) -> str:
        count = len(self.channels.numbers)
        if count == 3 and self.is_rgb:
            return f"{self.dtype} in RGB"
        return f"{self.dtype} with {count} channel{'s' * (count > 1)}"


@dataclass
class NoiseGroup:
    """Images of one ``form``, which share a denoiser: their ``names``, and ``patches`` of some of them."""

    form: Form
    names: list[str] = field(default_factory=list)
    patches: list[NoisyPatch] = field(default_factory=list)

    def examples(self) -> Examples:
        """Return what its denoiser learns from. Refuse images that are all too small."""
        if not self.patches:
            raise InputError(
                f"{self.names[0]} is too small to measure its noise; give at least {SMALLEST_SIDE} pixels a side"
            )
        pairs = [Pair(pixels, pixels, name, name, self.form.is_rgb) for pixels, name in self.patches]
        return Examples(Intake(), pairs, self.form.channels)


class Samples:
    """Sorts images into ``groups``. The memory for patches is shared among ``sampled_count`` images."""

    def __init__(self, channel: Wanted | None, sampled_count: int) -> None:
        self.groups: list[NoiseGroup] = []
        self._channel = channel
        self._sampled_count = sampled_count

    def add(self, stack: Stack, name: str, *, is_sampled: bool = True) -> None:
        """Take one more image, and keep patches of it if it ``is_sampled``. Refuse one that cannot be denoised."""
        forms: list[Form] = []
        patches = []
        for _, page in groupby(stack.frames(volumes=False), lambda frame: frame.info.page):
            frames = list(page)
            info = frames[0].info
            forms.append(Form.of(info, self._channel))
            if not forms[0].suits(forms[-1]):
                raise InputError(f"{name} has pages of {forms[0]} and of {forms[-1]}; save them as separate files")
            planes = [frame.take(forms[-1].channels.numbers).plane() for frame in frames]
            patches += cut_patches(planes, name, self._sampled_count * info.page_count)

        group = next((group for group in self.groups if group.form.suits(forms[0])), None)
        if group is None:
            group = NoiseGroup(forms[0])
            self.groups.append(group)
        group.names.append(name)
        if is_sampled or not group.patches:
            group.patches += patches

    def check_one_group(self, remedy: str) -> None:
        """Refuse images that one denoiser cannot serve."""
        if len(self.groups) > 1:
            one, other = (f"{group.names[0]} is {group.form}" for group in self.groups[:2])
            raise InputError(f"{one} but {other}, and one model cannot serve both; {remedy}")
