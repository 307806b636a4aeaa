"""The events that may lead from some objects to those of the next frame, and the gain of each.

A gain is the log likelihood of the event, over that of its objects ending and appearing by chance.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ommatid.tracking.densities import student
from ommatid.tracking.detections import FrameObjects, ObjectMoments, shares_covered
from ommatid.tracking.likelihood import ChangeModel, Changes, Likelihood, Population, shape_dimensions

Array = np.ndarray
# An object goes on; it divides; it falls into two pieces that together look like it; or two objects become one.
LINK, DIVISION, SPLIT, MERGER = range(4)
_SUCCESSORS = 8
# The overlap has this weight for round objects, less for rods, and none for those whose outlines never change, where
# it says nothing that the place does not. It gains if it exceeds this share of the usual.
_OVERLAP_WEIGHT = 20
_LIVELY_RESHAPING = 0.08
_NEUTRAL_OVERLAP = 0.7
# The log odds that a segmentation takes two objects for one, and one for two.
_FALSE_MERGER, _FALSE_SPLIT = -5.3, -6.3
# A merger changes the log area by less than this.
_MOST_MERGER_GROWTH = 0.7
_LEAST_LOG_DENSITY_OF_AREA = -3


class Events(NamedTuple):
    """For each event: its ``kinds``; two ``sources`` and two ``targets``, with -1 for none; its gain; its changes."""

    kinds: Array
    sources: Array
    targets: Array
    gains: Array
    changes: Changes

    @classmethod
    def of(cls, kind: int, sources: list[Array], targets: list[Array], gains: Array, changes: Changes) -> "Events":
        """Make events of one kind. Each list has one array or two."""
        nobody = np.full(len(gains), -1)
        before, after = (np.column_stack([*members, nobody][:2]) for members in (sources, targets))
        return cls(np.full(len(gains), kind), before, after, gains, changes)

    @classmethod
    def joined(cls, parts: list["Events"]) -> "Events":
        """Put any number of sets together."""
        nobody, nothing = np.zeros(0, int), np.zeros(0)
        no_changes = Changes(nothing, nothing, nothing, nothing, nothing, nothing > 0)
        *columns, changes = zip(cls.of(LINK, [nobody], [nobody], nothing, no_changes), *parts, strict=True)
        kinds, sources, targets, gains = map(np.concatenate, columns)
        return cls(kinds, sources, targets, gains, Changes(*map(np.concatenate, zip(*changes, strict=True))))

    def take(self, rows: Array) -> "Events":
        """Return some of them."""
        return Events(
            self.kinds[rows], self.sources[rows], self.targets[rows], self.gains[rows], self.changes.take(rows)
        )


class Sources(NamedTuple):
    """The objects that may have a successor in a frame. Some have waited for one since an earlier frame.

    Attributes
    ----------
    ages : ndarray
        How many frames back each lies, from 1.
    shifts, tolerances : ndarray
        Its predicted way since then, and the factor on the usual miss of that.
    features : ndarray
        See `Population.features`.
    """

    detections: FrameObjects
    ages: Array
    shifts: Array
    tolerances: Array
    features: Array


class _Pairs(NamedTuple):
    """Each source with each of the targets that lie nearest to it, and the area that the two would share."""

    sources: Array
    targets: Array
    shared: Array


@dataclass(frozen=True, eq=False)
class Transition:
    """The way from some ``sources`` to the ``targets`` of one frame.

    ``log_appearing`` is the log probability that each target comes from nowhere.
    """

    sources: Sources
    targets: FrameObjects
    log_appearing: Array
    population: Population
    likelihood: Likelihood

    @cached_property
    def links(self) -> Events:
        """Each source's links to its nearest targets."""
        ones, others, shared = self._pairs
        tolerances = self.sources.tolerances[ones]
        changes = self._changes(self._before, ones, self.targets.moments.take(others), tolerances, shared)
        not_dividing = -np.logaddexp(0, self.sources.features @ self.likelihood.dividing)
        gains = self._log_likelihood(self.likelihood.link, changes, tolerances)
        gains += (self._going_on + not_dividing)[ones] - self._from_nowhere[others]
        return Events.of(LINK, [ones], [others], gains, changes)

    def into_two(self) -> tuple[Events, Events]:
        """Return the divisions of each source into any two of its nearest targets, and its splits."""
        ones, others, shared = self._pairs
        count = len(ones) // len(self._before)
        first, second = ((np.arange(0, len(ones), count)[:, None] + each).ravel() for each in np.triu_indices(count, 1))
        ones, left, right = ones[first], others[first], others[second]
        moments, model = self.targets.moments, self.likelihood.division
        after, tolerances = moments.pooled(left, right), self.sources.tolerances[ones]
        changes = self._changes(self._before, ones, after, tolerances, shared[first] + shared[second])

        # The second daughter lies anywhere on a sphere around the first, and the two may be swapped.
        dimensions, separations = after.dimensions, moments.separations(left, right)
        log_distances = separations + np.log(after.areas) / dimensions - np.log(self.population.size)
        of_direction = -np.log((dimensions - 1) * np.pi) - dimensions * log_distances
        # Their shape together counts only as far as the mother's has foretold it.
        free = shape_dimensions(dimensions)
        of_any_shape = np.log(student((after.elongations / model.shape_scale) ** 2, free) / model.shape_scale**free)
        of_areas = self.population.log_area.log_density(np.log(moments.areas), moments.are_cut_off)
        from_nowhere = self._appearing_there + of_areas.clip(_LEAST_LOG_DENSITY_OF_AREA)
        common = of_direction - of_any_shape + self._going_on[ones] - from_nowhere[left] - from_nowhere[right]

        dividing = common + self._log_likelihood(model.change, changes, tolerances)
        dividing += model.separation.log_density(separations, changes.are_cut_off)
        dividing += model.inequality.log_density(moments.inequalities(left, right), changes.are_cut_off)
        dividing -= np.logaddexp(0, -self.sources.features @ self.likelihood.dividing)[ones]
        splitting = common + self._log_likelihood(self.likelihood.link, changes, tolerances) + _FALSE_SPLIT
        least = self._gain_to_beat(first, second)
        divisions = Events.of(DIVISION, [ones], [left, right], dividing, changes).take(np.flatnonzero(dividing > least))
        splits = Events.of(SPLIT, [ones], [left, right], splitting, changes).take(np.flatnonzero(splitting > least))
        return divisions, splits.take(moments.touch(*splits.targets.T))

    def mergers(self) -> Events:
        """Return the mergers of two sources that touch into a target that is near both."""
        ones, others, shared = self._pairs
        order = np.argsort(others, kind="stable")
        order = order[self.sources.ages[ones[order]] == 1]
        places, apart = np.divmod(np.arange(len(order) * 2 * _SUCCESSORS), 2 * _SUCCESSORS)
        is_inside = places + apart + 1 < len(order)
        first, second = order[places[is_inside]], order[(places + apart + 1)[is_inside]]
        before, moments = self._before, self.targets.moments
        growths = np.log(moments.areas[others[first]] / (before.areas[ones[first]] + before.areas[ones[second]]))
        likely = np.flatnonzero((others[first] == others[second]) & (np.abs(growths) < _MOST_MERGER_GROWTH))
        likely = likely[self.sources.detections.moments.touch(ones[first[likely]], ones[second[likely]])]
        first, second = first[likely], second[likely]

        left, right, targets = ones[first], ones[second], others[first]
        pooled, tolerances = before.pooled(left, right), self.sources.tolerances[left]
        changes = self._changes(
            pooled, np.arange(len(left)), moments.take(targets), tolerances, shared[first] + shared[second]
        )
        gains = self._log_likelihood(self.likelihood.link, changes, tolerances) + _FALSE_MERGER
        gains += self._going_on[left] + self._going_on[right] - self._from_nowhere[targets]
        return Events.of(MERGER, [left, right], [targets], gains, changes).take(
            gains > self._gain_to_beat(first, second)
        )

    def _gain_to_beat(self, first: Array, second: Array) -> Array:
        """Return the better gain of two links. An event of three objects is never chosen if such a link gains more."""
        return np.maximum(self.links.gains[first], self.links.gains[second]).clip(0)

    @cached_property
    def _before(self) -> ObjectMoments:
        """The sources at their predicted places."""
        moments = self.sources.detections.moments
        return replace(moments, centres=moments.centres + self.sources.shifts)

    @cached_property
    def _pairs(self) -> _Pairs:
        """Nearness is measured in the source's own shape, so a rod looks further along its axis."""
        before, after = self._before, self.targets.moments
        _, near = KDTree(after.centres).query(before.centres, 1 + np.arange(min(2 * _SUCCESSORS, len(after))))
        misses = after.centres[near] - before.centres[:, None]
        spread = before.covariances + np.eye(before.dimensions) * (0.2 * self.population.size) ** 2
        distances = ((misses @ np.linalg.inv(spread)) * misses).sum(axis=2)
        nearest = np.take_along_axis(near, distances.argsort(axis=1, kind="stable")[:, :_SUCCESSORS], axis=1)

        ones, others = np.repeat(np.arange(len(before)), nearest.shape[1]), nearest.ravel()
        shares = shares_covered(self.sources.detections, ones, self.sources.shifts[ones], self.targets, others)
        return _Pairs(ones, others, np.minimum(shares * before.areas[ones], after.areas[others]))

    @cached_property
    def _going_on(self) -> Array:
        """For each source, the log odds of having a successor in this frame over having none."""
        ages = self.sources.ages
        returning = np.log(np.append(1, self.likelihood.returning))[ages - 1]
        return np.where(ages == 1, -self.sources.features @ self.likelihood.ending, returning)

    @cached_property
    def _appearing_there(self) -> Array:
        """For each target, the log density of objects that come from nowhere at its place."""
        density = len(self.targets) * self.population.size**self._before.dimensions / self.targets.field.prod()
        return self.log_appearing + np.log(density)

    @cached_property
    def _from_nowhere(self) -> Array:
        """The same, for objects of its area and shape."""
        return self._appearing_there + self.population.log_density(self.targets.moments)

    def _changes(
        self, before: ObjectMoments, rows: Array, after: ObjectMoments, tolerances: Array, shared: Array
    ) -> Changes:
        misses = (after.centres - before.centres[rows]) / (self.population.size * tolerances[:, None])
        along = (misses * before.axes[rows]).sum(axis=1) ** 2
        return Changes(
            along,
            ((misses**2).sum(axis=1) - along).clip(0),
            np.log(after.areas / before.areas[rows]),
            ((after.shapes - before.shapes[rows]) ** 2).sum(axis=1),
            (shared / (before.areas[rows] + after.areas - shared).clip(1e-9)).clip(0, 1),
            before.are_cut_off[rows] | after.are_cut_off,
        )

    def _log_likelihood(self, model: ChangeModel, changes: Changes, tolerances: Array) -> Array:
        dimensions, likelihood = self._before.dimensions, self.likelihood
        of_place = model.log_density_of_place(changes, dimensions) - dimensions * np.log(tolerances)
        of_form = model.log_density_of_form(changes.growth, changes.reshaping, changes.are_cut_off, dimensions)
        liveliness = min(1, likelihood.link.reshaping / _LIVELY_RESHAPING)
        weight = _OVERLAP_WEIGHT * (self.population.roundness * liveliness) ** 2
        return of_place + of_form + weight * (changes.overlap - _NEUTRAL_OVERLAP * likelihood.overlap)
