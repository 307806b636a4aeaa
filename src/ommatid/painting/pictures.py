"""A project's images. Each is read when it is first wanted, and the last few stay in memory."""

import threading
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from ommatid.errors import InputError
from ommatid.images.frame import Frame
from ommatid.images.info import ImageInfo
from ommatid.io.folders import name_key
from ommatid.io.listing import Listing
from ommatid.io.open import AxisOptions, load_frames, open_stack
from ommatid.io.paths import change_stamp
from ommatid.io.sources import Source, printable_name, whole_stem
from ommatid.objects.patch_files import pixels_digest
from ommatid.objects.patches import FramePlace
from ommatid.painting.contrast import Contrast

_CACHE_BYTES = 2**30


@dataclass(frozen=True, eq=False)
class Picture:
    """One file's planes and volumes, which are ``frames`` in memory. ``stamp`` tells when its files have changed."""

    path: Path
    frames: list[Frame]
    stamp: str

    @cached_property
    def planes(self) -> list[Frame]:
        """Each time and depth of each page, with its channels."""
        return [plane for frame in self.frames for plane in frame.planes()]

    @property
    def pages(self) -> list[ImageInfo]:
        """The description of each page. Most files have one, which may be a stack."""
        return [frame.info for frame in self.frames if frame.info.first_plane == 0]

    @cached_property
    def places(self) -> list[FramePlace]:
        """Where each of the frames lies among the planes."""
        firsts = accumulate((frame.shape[0] for frame in self.frames), initial=0)
        return [FramePlace(frame.shape[:3], first) for frame, first in zip(self.frames, firsts, strict=False)]

    def plane(self, number: int) -> Frame:
        """Return one of its planes. Refuse a number that it does not have."""
        if not 0 <= number < len(self.planes):
            raise InputError(f"{self.path} has no plane {number}; reload the page")
        return self.planes[number]

    def frame_number(self, plane: int) -> int:
        """Return the number of the frame that a plane belongs to."""
        self.plane(plane)
        return sum(place.first_plane <= plane for place in self.places) - 1

    def contrast(self, plane: Frame) -> Contrast:
        """Return the range in which a plane is shown. All planes of a stack share it."""
        return self._contrasts[plane.info.page]

    @cached_property
    def _contrasts(self) -> dict[int, Contrast]:
        pages: dict[int, list[Frame]] = {}
        for plane in self.planes:
            pages.setdefault(plane.info.page, []).append(plane)
        return {page: Contrast(planes) for page, planes in pages.items()}

    @cached_property
    def digest(self) -> str:
        """A hash of its pixels."""
        return pixels_digest(self.frames)

    @cached_property
    def size_in_bytes(self) -> int:
        """The memory that its pixels take."""
        return sum(page.nbytes for page in self.pages)


class Pictures:
    """The images by their numbers, which stay the same when files come and go. Any thread may ask for one.

    Attributes
    ----------
    names, stems : list of str
        Each one's path below the listing's root, and what the files of its marks are called.
    problems : dict
        By number, why an image that has been asked for cannot be used.
    """

    def __init__(self, options: AxisOptions) -> None:
        self.names: list[str] = []
        self.stems: list[str] = []
        self.numbers: dict[str, int] = {}
        self.problems: dict[int, str] = {}
        self._options = options
        self._sources: list[Source] = []
        self._cache: OrderedDict[int, Picture] = OrderedDict()
        self._cache_lock = threading.Lock()
        self._reading_locks: list[threading.Lock] = []

    def take_up(self, listing: Listing, known_stems: Mapping[str, str]) -> None:
        """Add a listing's new images. Of two files such as ``a.png`` and ``a.tif``, the later keeps its suffix."""
        taken = {name_key(Path(stem)) for stem in (*self.stems, *known_stems.values())}
        for source in listing.images:
            name = printable_name(source)
            if name in self.numbers:
                self._sources[self.numbers[name]] = source
                continue
            plain = source.stem if name_key(source.stem) not in taken else whole_stem(source)
            stem = known_stems.get(name, plain.as_posix())
            taken.add(name_key(Path(stem)))
            self._sources.append(source)
            self._reading_locks.append(threading.Lock())
            self.stems.append(stem)
            self.numbers[name] = len(self.names)
            self.names.append(name)

    def __len__(self) -> int:
        return len(self.names)

    def stamp(self, number: int) -> str:
        """Return a value that changes when an image's files do."""
        return "".join(change_stamp(file)[:16] for file in self._sources[number].files)

    def current(self, number: int) -> Picture:
        """Return an image as its files are now."""
        with self._cache_lock:
            if number in self._cache and self._cache[number].stamp != self.stamp(number):
                del self._cache[number]
        return self[number]

    def __getitem__(self, number: int) -> Picture:
        if not 0 <= number < len(self):
            raise InputError(f"there is no image {number}; reload the page")
        with self._reading_locks[number]:
            with self._cache_lock:
                picture = self._cache.get(number)
            try:
                picture = picture or self._read(number)
            except InputError as error:
                self.problems[number] = str(error)
                raise
            self.problems.pop(number, None)
            self._remember(number, picture)
        return picture

    def _read(self, number: int) -> Picture:
        source, stamp = self._sources[number], self.stamp(number)
        return Picture(source.path, load_frames(open_stack(source, self._options)), stamp)

    def _remember(self, number: int, picture: Picture) -> None:
        with self._cache_lock:
            is_new = number not in self._cache
            self._cache[number] = picture
            self._cache.move_to_end(number)
            while (
                is_new
                and len(self._cache) > 2
                and sum(kept.size_in_bytes for kept in self._cache.values()) > _CACHE_BYTES
            ):
                self._cache.popitem(last=False)
