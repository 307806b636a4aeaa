"""Which frames of a stack are linked to which, and the results that follow for motions that a matrix can hold."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ommatid.errors import InputError
from ommatid.images.tiles import round_up
from ommatid.registration.motions import MOTIONS, with_unit_depth
from ommatid.registration.pairs.confidence import confidence_of
from ommatid.registration.results import FailedRegistration, Outcome, Registration
from ommatid.registration.stacks.graph import Place, adjusted, chained, first_of_largest_group
from ommatid.registration.stacks.links import FrameLinker, Link
from ommatid.threads import Map

# Beyond this many links, it takes two to bear out a freer motion.
_FEW_LINKS = 8
# Every so many frames is a key frame, which gets far links.
_KEY_STEP = 4
# A scene stays the same while a link to the first frame is at most so many times as uncertain as a near one.
_STAYING = 2.0


@dataclass
class Linking:
    """The links among ``count`` frames, which ``each`` measures in parallel."""

    linker: FrameLinker
    count: int
    each: Map
    _links: list[Link] = field(default_factory=list)
    _failures: dict[int, FailedRegistration] = field(default_factory=dict)

    def onto(self, anchor: int) -> list[Outcome]:
        """Link each frame to one, which may lie beyond the stack."""
        others = [frame for frame in range(self.count) if frame != anchor]
        found = self.each(lambda frame: self.linker.find(anchor, frame), others)
        for frame, link in zip(others, found, strict=True):
            self._keep(frame, link)
        return self._outcomes(anchor)

    def in_a_chain(self) -> list[Outcome]:
        """Link each frame to the last good one."""
        self._link_neighbours(persistent=False)
        return self._outcomes(0)

    def in_a_mesh(self) -> list[Outcome]:
        """Link neighbours, and then frames further apart where they still agree. That stops a chain's drift."""
        self._link_neighbours(persistent=True)
        anchor = 0
        if len(chained(self._links, 0)) == 1 and self._links:
            # The first frame is often blank or out of focus, which need not spoil the rest.
            anchor = first_of_largest_group(self._links)
            self._failures.setdefault(0, self._failures.get(anchor, _STRAY))
        places = chained(self._links, anchor)
        motion = _freest([link.motion for link in self._links])

        def confirm(pair: tuple[int, int]) -> Link | None:
            source, target = pair
            guess = places[target].matrix @ np.linalg.inv(places[source].matrix)
            guess = with_unit_depth(guess, self.linker.frame(source).picture.shape, motion)
            return self.linker.confirm(source, target, guess, motion)

        def add(pairs: Iterable[tuple[int, int]]) -> None:
            known = {(link.source, link.target) for link in self._links}
            self._links += filter(None, self.each(confirm, [pair for pair in pairs if pair not in known]))

        near_links, frames = list(self._links), sorted(places)
        add(_far_pairs(frames))
        add((frames[0], frame) for frame in _like_the_first(frames, near_links, self._links[len(near_links) :]))
        return self._outcomes(anchor, len(near_links))

    def _link_neighbours(self, *, persistent: bool) -> None:
        """Step over a bad frame. If ``persistent``, try other ways back too."""
        steps = list(self.each(lambda frame: self.linker.find(frame - 1, frame), range(1, self.count)))
        placed = {0}
        last = 0
        for frame, step in enumerate(steps, 1):
            sources = [frame - 1, last, max(0, frame - 2), 0] if persistent else [last]
            for source in dict.fromkeys(sources):
                link = step if source == frame - 1 else self.linker.find(source, frame)
                if self._keep(frame, link) and source in placed:
                    placed.add(frame)
                    last = frame
                    break
                if isinstance(link, Link) and last == 0 and source > 0 and frame > 3:
                    # The first frame has had its chances.
                    break

    def _keep(self, frame: int, link: Link | FailedRegistration) -> bool:
        if isinstance(link, FailedRegistration):
            self._failures[frame] = link
            return False
        self._links.append(link)
        return True

    def _outcomes(self, anchor: int, near_links: int | None = None) -> list[Outcome]:
        """Place all frames. The first ``near_links`` give the places from which all links are then weighed."""
        motion = self.linker.motion or self._borne_out()
        fixed = replace(self.linker, motion=motion)
        links = self._links
        if any(link.motion != motion for link in links):
            links = list(self.each(lambda link: link if link.motion == motion else fixed.refitted(link), links))

        try:
            shape = self.linker.frame(anchor).picture.shape
        except InputError as error:
            return [self._failures.get(frame, FailedRegistration(str(error))) for frame in range(self.count)]
        places = adjusted(chained(links[:near_links], anchor), links, shape, motion)
        evidence = dict.fromkeys(places, 0.0) | {anchor: np.inf}
        shapes = {anchor: shape}
        for link in links:
            shapes[link.target] = link.target_shape
            for frame in {link.source, link.target} & places.keys():
                evidence[frame] = max(evidence[frame], link.evidence)

        def outcome(frame: int, place: Place | None) -> Outcome:
            if place is None:
                return self._failures.get(frame, _STRAY)
            own_shape = shapes.get(frame) or self.linker.frame(frame).picture.shape
            confidence = confidence_of(evidence[frame])
            return Registration(place.matrix, confidence, shape, motion, None, place.depth_shift, own_shape)

        return [outcome(frame, places.get(frame)) for frame in range(self.count)]

    def _borne_out(self) -> str:
        motions = sorted((link.motion for link in self._links), key=MOTIONS.index)
        return _freest(motions[:-1] if len(motions) > _FEW_LINKS else motions)


_STRAY = FailedRegistration("it agrees with none of the aligned frames")


def _freest(motions: list[str]) -> str:
    return max(motions, key=MOTIONS.index, default="translation")


def _far_pairs(frames: list[int]) -> Iterator[tuple[int, int]]:
    """Pair each key frame and the last frame with the first, and each key frame with those 4, 8 or more before it."""
    for number, frame in enumerate(frames[1:], 1):
        lags = {2**power for power in range(number.bit_length()) if number % 2**power == 0 and 2**power >= _KEY_STEP}
        if lags or number == len(frames) - 1:
            yield from ((frames[number - lag], frame) for lag in sorted(lags | {number}))


def _like_the_first(frames: list[int], near_links: Sequence[Link], far_links: Sequence[Link]) -> list[int]:
    """Return the frames whose next key frame still shows the first frame's scene, so that a link to that one pays."""
    if not far_links:
        return []
    limit = _STAYING * np.median([link.uncertainty for link in near_links])
    staying = {link.target for link in far_links if link.source == frames[0] and link.uncertainty <= limit}
    keys = [frames[min(round_up(number, _KEY_STEP), len(frames) - 1)] for number in range(len(frames))]
    return [frame for frame, key in zip(frames[1:], keys[1:], strict=True) if key in staying]
