"""One pass over a movie, which chooses the events between all its frames; and what the next pass learns from that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ommatid.tracking.densities import PRIOR_EXAMPLES, fitted_odds, middle_of
from ommatid.tracking.detections import Movie
from ommatid.tracking.events import DIVISION, LINK, MERGER, SPLIT, Events, Sources, Transition
from ommatid.tracking.likelihood import PRIOR, Likelihood, Population
from ommatid.tracking.motion import Steps, fit_weights, neighbours_steps
from ommatid.tracking.packing import best_packing

Array = np.ndarray
# Where neighbours were predicted better or worse than usual, the tolerance follows within these limits.
_TOLERANCES = 0.6, 4.0
# It grows with this power of the frames that an object has been away.
_WAITING_POWER = 0.7
# The median squared miss is about this much in each dimension.
_USUAL_SQUARE = 0.83
# While divisions are favoured, the log probability of appearing is lower by this much, or at the edge by a quarter of
# it. Otherwise daughters pass for new objects, and the model of divisions is never learned.
_FAVOUR = 3.0


class Assumptions(NamedTuple):
    """A pass's ``likelihood``; the ``kinds`` of event that it allows; and the last pass's ``steps`` from each frame."""

    likelihood: Likelihood
    kinds: set[int]
    steps: Sequence[Steps | None]
    favours_divisions: bool = True


class Pass(NamedTuple):
    """The chosen ``events``, by the objects' numbers in the movie; each object's ``hints``; each frame's ``steps``."""

    events: Events
    hints: Array
    steps: list[Steps | None]


@dataclass(frozen=True, eq=False)
class Linker:
    """Links the objects of a ``movie`` whose field has these ``drifts``. Beside those, no step exceeds ``max_step``."""

    movie: Movie
    population: Population
    drifts: Array
    max_step: float

    def run(self, assumed: Assumptions, on_frame: Callable[[int], None]) -> Pass:
        """Choose the events from frame to frame."""
        movie, places, size = self.movie, self._places, self.population.size
        hints = np.zeros((len(movie), len(PRIOR.motion), places.shape[1]))
        tolerances = np.ones(len(movie))
        waiting = np.zeros(0, int)
        arrivals: Steps | None = None
        chosen, all_steps = [], []
        for time in range(1, len(movie.frames)):
            on_frame(time)
            fresh = movie.numbers(time - 1)
            numbers = np.append(fresh, waiting[movie.times[waiting] >= time - 1 - len(PRIOR.returning)])
            hints[fresh, 1], misses = neighbours_steps(arrivals, places[fresh], size)
            hints[fresh, 0] = hints[fresh, 1]
            steps = assumed.steps[time - 1]
            # Without an earlier pass, a first choice tells how the neighbours move.
            for _ in range(1 if steps else 2):
                if steps:
                    hints[fresh, 0], misses = neighbours_steps(steps, places[fresh], size)
                tolerances[fresh] = np.sqrt(misses).clip(*_TOLERANCES)
                predicted = assumed.likelihood.motion @ hints[numbers]
                events = self._choose(time, numbers, predicted, tolerances[numbers], assumed)
                steps = self._steps(events.take(self._ages(events) == 1), assumed.likelihood, tolerances)

            assert steps is not None
            chosen.append(events)
            all_steps.append(steps)
            waiting = np.setdiff1d(numbers, events.sources)
            arrivals = steps._replace(places=steps.places + steps.steps)
            taken = self._ways(events)[1] / self._ages(events)[:, None]
            for targets in events.targets.T:
                hints[targets[targets >= 0], 2] = taken[targets >= 0]
        return Pass(Events.joined(chosen), hints, [*all_steps])

    def learned(self, done: Pass) -> Likelihood:
        """Return the likelihood that suits a pass's events."""
        movie, events = self.movie, done.events
        ages, numbers = self._ages(events), np.arange(len(movie))
        links = events.take((events.kinds == LINK) & (ages == 1))
        divisions = true_divisions(events)
        goes_on = np.isin(numbers, events.sources[ages == 1])
        may_go_on, may_appear = movie.times < len(movie.frames) - 1, movie.times > 0
        ended = np.sum(may_go_on & ~np.isin(numbers, events.sources))
        returns = np.bincount(ages, minlength=len(PRIOR.returning) + 2)[2:]
        return Likelihood(
            link=PRIOR.link.fitted(links.changes, movie.moments.dimensions),
            division=PRIOR.division.fitted(divisions.changes, movie.moments, *divisions.targets.T),
            overlap=middle_of(links.changes.overlap[~links.changes.are_cut_off], PRIOR.overlap),
            ending=fitted_odds(self._leaving[may_go_on], ~goes_on[may_go_on], PRIOR.ending),
            dividing=fitted_odds(self._leaving[goes_on], np.isin(numbers, divisions.sources)[goes_on], PRIOR.dividing),
            appearing=fitted_odds(self._entering[may_appear], self._is_new(events)[may_appear], PRIOR.appearing),
            returning=(returns + PRIOR_EXAMPLES * PRIOR.returning) / (ended + PRIOR_EXAMPLES),
            motion=fit_weights(done.hints[links.sources[:, 0]], self._ways(links)[1], PRIOR.motion),
        )

    def do_objects_divide(self, events: Events) -> bool:
        """Say whether new objects come mostly from divisions, apart from those that cross the edge."""
        inside = self._is_new(events) & (self.movie.times > 0) & (self._entering[:, -1] < 0.25)
        return bool(len(true_divisions(events).gains) >= inside.sum())

    def _is_new(self, events: Events) -> Array:
        return ~np.isin(np.arange(len(self.movie)), events.targets)

    @cached_property
    def _places(self) -> Array:
        """Where each object would lie without the drift."""
        return self.movie.moments.centres - self.drifts[self.movie.times]

    @cached_property
    def _leaving(self) -> Array:
        return self._features(self.movie.times + 1)

    @cached_property
    def _entering(self) -> Array:
        return self._features(self.movie.times - 1)

    def _features(self, other_times: Array) -> Array:
        """Return those of all objects. Each is as near to the edge as in its own frame or in another."""
        moments, sides = self.movie.moments, self.movie.frames[0].field
        places = np.array([moments.centres, self._places + self.drifts.take(other_times, axis=0, mode="clip")])
        return self.population.features(moments, np.minimum(places, sides - places).min(axis=(0, 2)))

    def _choose(self, time: int, numbers: Array, steps: Array, tolerances: Array, assumed: Assumptions) -> Events:
        """Return the best events from the objects with these numbers and predicted steps to those of one frame."""
        movie = self.movie
        if len(numbers) == 0 or len(movie.frames[time]) == 0:
            return Events.joined([])
        ages = time - movie.times[numbers]
        shifts = steps * ages[:, None] + self.drifts[time] - self.drifts[movie.times[numbers]]
        sources = Sources(movie.take(numbers), ages, shifts, tolerances * ages**_WAITING_POWER, self._leaving[numbers])
        features = self._entering[movie.numbers(time)]
        log_appearing = -np.logaddexp(0, -features @ assumed.likelihood.appearing)
        log_appearing -= assumed.favours_divisions * _FAVOUR * (1 - 0.75 * features[:, -1])
        transition = Transition(sources, movie.frames[time], log_appearing, self.population, assumed.likelihood)

        parts = [transition.links.take(transition.links.gains > 0)]
        if DIVISION in assumed.kinds or SPLIT in assumed.kinds:
            parts += transition.into_two()
        if MERGER in assumed.kinds:
            parts.append(transition.mergers())
        events = Events.joined([part for part in parts if assumed.kinds.issuperset(part.kinds[:1])])
        members = np.hstack([events.sources, np.where(events.targets >= 0, events.targets + len(numbers), -1)])
        events = events._replace(
            sources=np.where(events.sources >= 0, numbers[events.sources], -1),
            targets=np.where(events.targets >= 0, events.targets + movie.starts[time], -1),
        )
        allowed = np.flatnonzero(self._longest_steps(events) <= self.max_step)
        return events.take(allowed[best_packing(members[allowed], events.gains[allowed])])

    def _ages(self, events: Events) -> Array:
        return self.movie.times[events.targets[:, 0]] - self.movie.times[events.sources[:, 0]]

    def _longest_steps(self, events: Events) -> Array:
        sources, targets = (np.where(each >= 0, each, each[:, :1]) for each in (events.sources, events.targets))
        return np.linalg.norm(self._places[targets] - self._places[sources], axis=2).max(axis=1) / self._ages(events)

    def _ways(self, events: Events) -> tuple[Array, Array]:
        """Return where each event starts, and the way from there. A pair lies at its centre of mass."""
        ends = []
        for members in (events.sources, events.targets):
            weights = (self.movie.moments.areas[members] * (members >= 0))[..., None]
            ends.append((weights * self._places[members]).sum(axis=1) / weights.sum(axis=1))
        return ends[0], ends[1] - ends[0]

    def _steps(self, events: Events, likelihood: Likelihood, tolerances: Array) -> Steps:
        link, changes = likelihood.link, events.changes
        squares = (changes.along / link.along**2 + changes.across / link.across**2) * tolerances[
            events.sources[:, 0]
        ] ** 2
        return Steps(*self._ways(events), squares / (_USUAL_SQUARE * self.movie.moments.dimensions))


def true_divisions(events: Events) -> Events:
    """Return the divisions that no merger comes right before or after, since those are faults of the segmentation."""
    mergers = events.take(events.kinds == MERGER)
    is_undone = np.isin(events.targets, mergers.sources).all(axis=1)
    undoes = np.isin(events.sources[:, 0], mergers.targets)
    return events.take((events.kinds == DIVISION) & ~is_undone & ~undoes)
