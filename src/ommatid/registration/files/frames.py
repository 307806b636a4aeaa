"""The frames that the command is given: the files of a folder, those along a stack's time axis, or one image."""

import numpy as np

from ommatid.images.channels import Wanted
from ommatid.images.frame import Frame
from ommatid.io.folders import Listing
from ommatid.io.open import AxisOptions, Values, open_stack
from ommatid.io.outputs.atomic import InputStamps
from ommatid.registration.inputs import frames_in_time, measured_planes, movies_of


class MovingFrames:
    """The frames to align, which are read when they are needed. With ``indices``, a palette's indices are kept.

    Each file of a folder is one frame, even if it has several planes.

    Attributes
    ----------
    names : list of str
        The name of each frame's file.
    stamps : list of InputStamps
        The state of each file before any of them was read.
    """

    def __init__(self, listing: Listing, channel: Wanted | None, options: AxisOptions, indices: bool) -> None:
        self.listing = listing
        self.stamps = [InputStamps.of(path) for path in self.listing.images]
        self._channel = channel
        self._options = options
        self._values: Values = "indexed copy" if indices else "copy"
        self._of_one_file: list[Frame] = []
        if self.listing.is_folder:
            self.names = [self.listing.name(path) for path in self.listing.images]
        else:
            self._of_one_file = frames_in_time(open_stack(listing.root, options, values=self._values))
            self.names = [listing.root.name] * len(self._of_one_file)

    def __len__(self) -> int:
        return len(self.names)

    @property
    def is_stack(self) -> bool:
        """Whether there are several frames, and all are in one file."""
        return len(self._of_one_file) > 1

    @property
    def movies(self) -> list[range]:
        """The runs of frames that show one scene."""
        return movies_of(self._of_one_file) if self.is_stack else [range(len(self))]

    def stored(self, number: int) -> list[Frame]:
        """Return all the planes or volumes that move as one frame, with all their channels."""
        if not self.listing.is_folder:
            return [self._of_one_file[number]]
        return list(open_stack(self.listing.images[number], self._options, values=self._values).frames(volumes=True))

    def measured(self, number: int) -> list[np.ndarray]:
        """Return a frame's planes as registration looks at them."""
        return measured_planes(self.stored(number), self._channel)

    def describe(self, number: int) -> str:
        """Name a frame for a message."""
        return f"frame {number} of {self.listing.root}" if self.is_stack else str(self.listing.images[number])
