"""Elastic motions for the frames of a stack."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ommatid.errors import InputError
from ommatid.registration.elastic.bend import search_bend
from ommatid.registration.elastic.sheet import Sheet
from ommatid.registration.motions import mapped
from ommatid.registration.pair import finish_bend
from ommatid.registration.pairs.confidence import confidence_of
from ommatid.registration.pairs.refine import Pairing
from ommatid.registration.pairs.rivals import strong_shifts
from ommatid.registration.pairs.search import SURE
from ommatid.registration.results import FailedRegistration, Outcome, Registration
from ommatid.registration.stacks.depth import depth_shift
from ommatid.registration.stacks.movie import PreparedFrame
from ommatid.threads import Map


@dataclass(frozen=True)
class Bending:
    """Bends ``count`` frames, which ``frame`` gives and ``each`` measures in parallel."""

    frame: Callable[[int], PreparedFrame]
    voter: str
    count: int
    each: Map

    def onto(self, anchor: int) -> list[Outcome]:
        """Bend each frame to one, which may lie beyond the stack."""
        return list(self.each(lambda frame: self._between(anchor, frame), range(self.count)))

    def in_a_chain(self) -> list[Outcome]:
        """Bend each frame to the last good one."""
        steps = list(self.each(lambda frame: self._between(max(0, frame - 1), frame), range(self.count)))
        outcomes = steps[:1]
        last = 0
        for frame in range(1, self.count):
            step = steps[frame] if last == frame - 1 else self._between(last, frame)
            outcomes.append(_composed(outcomes[last], step))
            last = frame if outcomes[frame] else last
        return outcomes

    def in_a_mesh(self) -> list[Outcome]:
        """Bend each frame to the first good one or, where the scene has changed too much, to the last good one."""
        anchor = 0
        outcomes = self.onto(anchor)
        if not any(outcomes[1:]) and (anchor := self._first_that_leads_on()):
            # The first frame is often blank or out of focus, which need not spoil the rest.
            outcomes = self.onto(anchor)
        last = anchor
        for frame in range(anchor + 1, self.count):
            if last > anchor and outcomes[frame].confidence < confidence_of(SURE):
                outcomes[frame] = _composed(outcomes[last], self._between(last, frame)) or outcomes[frame]
            last = frame if outcomes[frame] else last
        return outcomes

    def _first_that_leads_on(self) -> int:
        """Return the first frame after frame 0 to which one of the next two can be bent, or 0 if there is none."""
        for frame in range(1, self.count - 1):
            if any(self._between(frame, later) for later in range(frame + 1, min(frame + 3, self.count))):
                return frame
        return 0

    def _between(self, source: int, target: int) -> Outcome:
        try:
            first, second = self.frame(source), self.frame(target)
        except InputError as error:
            return FailedRegistration(str(error))
        shape = first.picture.shape
        if source == target:
            return Registration(np.eye(3), 1.0, shape, "elastic", Sheet.flat(shape, 2), moving_shape=shape)
        pairing = Pairing(first.picture, second.picture, "affine", self.voter)
        # The smallest motion goes first, and so wins among equals.
        outcome = finish_bend(search_bend(pairing, strong_shifts(pairing)[:1]))
        if isinstance(outcome, Registration) and first.volume and second.volume:
            return replace(outcome, depth_shift=depth_shift(first.volume, second.volume, outcome.matrix))
        return outcome


def _composed(first: Outcome, then: Outcome) -> Outcome:
    """Return the motion that is one after the other, on the nodes of the second."""
    if not isinstance(then, Registration) or not then.sheet:
        return then
    if not isinstance(first, Registration):
        return first
    sheet = Sheet(np.zeros_like(then.sheet.nodes), first.shape)
    y, x = np.meshgrid(*sheet.places, indexing="ij")
    moved = then.transform(first.transform(np.column_stack([x.ravel(), y.ravel()])))
    matrix = then.matrix @ first.matrix
    bent = np.reshape(mapped(np.linalg.inv(matrix), *moved.T), sheet.nodes.shape)
    sheet = replace(sheet, nodes=bent - [x, y])
    if sheet.folds:
        return FailedRegistration("the bends up to it would fold the image over itself")
    depth = first.depth_shift + then.depth_shift
    return replace(then, matrix=matrix, shape=first.shape, sheet=sheet, depth_shift=depth)
