"""How objects move, change, divide, end and appear in one movie. Lengths are in the sizes of its typical object."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ommatid.tracking.densities import Spread, log_mixture, scale_of, student
from ommatid.tracking.detections import ObjectMoments

Array = np.ndarray
# So large a share of all steps is a jump, which misses its prediction on this scale.
_JUMP_SHARE, _JUMP_SCALE = 0.05, 0.4
# The centre of an object that the image's edge cuts off is less certain by this much.
_CUT_OFF_MISS = 0.1
# The scales on which the log area and the shape change when an outline jumps; and the same at the edge.
_BROAD_GROWTH, _BROAD_RESHAPING = 0.25, 0.15
_CUT_OFF_GROWTH, _CUT_OFF_RESHAPING = 0.65, 0.35
# No form is taken for rarer than this, lest two odd objects be linked from afar only for being odd.
_LEAST_LOG_DENSITY, _LEAST_LOG_DENSITY_CUT_OFF = -6.0, -3.0


class Changes(NamedTuple):
    """What becomes of objects in some events.

    Attributes
    ----------
    along, across : ndarray
        The squared miss of the predicted place, along and across the object's axis, over its tolerance.
    growth, reshaping : ndarray
        The change of the log area, and the squared change of the shape.
    overlap : ndarray
        The intersection over the union, after the predicted step.
    are_cut_off : ndarray
        Whether the object reaches the image's edge, before or after.
    """

    along: Array
    across: Array
    growth: Array
    reshaping: Array
    overlap: Array
    are_cut_off: Array

    def take(self, rows: Array) -> "Changes":
        """Return those of some events."""
        return Changes(*(values[rows] for values in self))


def shape_dimensions(dimensions: int) -> int:
    """Return how many numbers of a shape are free."""
    return dimensions * (dimensions + 1) // 2 - 1


class ChangeModel(NamedTuple):
    """The scales of the `Changes` in one kind of event."""

    along: float
    across: float
    growth: Spread
    reshaping: float

    def fitted(self, changes: Changes, dimensions: int) -> "ChangeModel":
        """Return that of these events, with this one for the prior."""
        whole = changes.take(~changes.are_cut_off)
        return ChangeModel(
            scale_of(whole.along, 1, self.along),
            scale_of(whole.across, dimensions - 1, self.across),
            self.growth.fitted(whole.growth),
            scale_of(whole.reshaping, shape_dimensions(dimensions), self.reshaping),
        )

    def log_density_of_place(self, changes: Changes, dimensions: int) -> Array:
        """Return the log density of each miss."""
        along, across = (np.hypot(scale, _CUT_OFF_MISS * changes.are_cut_off) for scale in (self.along, self.across))
        squares = changes.along / along**2 + changes.across / across**2
        wider = np.maximum(1, _JUMP_SCALE / along)
        usual, jump = student(squares, dimensions), student(squares / wider**2, dimensions) / wider**dimensions
        return np.log(((1 - _JUMP_SHARE) * usual + _JUMP_SHARE * jump) / (along * across ** (dimensions - 1)))

    def log_density_of_form(self, growth: Array, reshaping: Array, are_cut_off: Array, dimensions: int) -> Array:
        """Return the log density of each change of area and shape."""
        count = shape_dimensions(dimensions)

        def density(of_growth: Array | float, of_shape: Array | float) -> Array:
            squares = ((growth - self.growth.middle) / of_growth) ** 2 + reshaping / of_shape**2
            return student(squares, 1 + count) / (of_growth * of_shape**count)

        broad_growth = np.where(are_cut_off, _CUT_OFF_GROWTH, _BROAD_GROWTH).clip(2 * self.growth.scale)
        broad_shape = np.where(are_cut_off, _CUT_OFF_RESHAPING, _BROAD_RESHAPING).clip(2 * self.reshaping)
        return log_mixture(density(self.growth.scale, self.reshaping), density(broad_growth, broad_shape), are_cut_off)


@dataclass(frozen=True)
class Population:
    """The ``size`` of a movie's typical object, and how the areas and the shapes of all its objects are spread."""

    size: float
    log_area: Spread
    elongation: Spread
    shape_scale: float

    @classmethod
    def of(cls, moments: ObjectMoments) -> "Population":
        """Measure the objects of all frames."""
        log_areas = np.log(moments.areas)
        middle = float(np.median(log_areas)) if len(moments) else 0.0
        return cls(
            float(np.exp(middle / moments.dimensions)),
            Spread(middle, 0.3).fitted(log_areas),
            Spread(0.2, 0.2).fitted(moments.elongations),
            scale_of(moments.elongations**2, shape_dimensions(moments.dimensions), 0.2),
        )

    @property
    def roundness(self) -> float:
        """The usual ratio of the short axis to the long one."""
        return float(np.exp(-2 * self.elongation.middle))

    def log_density(self, moments: ObjectMoments) -> Array:
        """Return the log density of each area and shape, for an object that comes from nowhere."""
        model = ChangeModel(1, 1, self.log_area, self.shape_scale)
        densities = model.log_density_of_form(
            np.log(moments.areas), moments.elongations**2, moments.are_cut_off, moments.dimensions
        )
        return densities.clip(np.where(moments.are_cut_off, _LEAST_LOG_DENSITY_CUT_OFF, _LEAST_LOG_DENSITY))

    def features(self, moments: ObjectMoments, clearances: Array) -> Array:
        """Return what an object's fate depends on: a 1, its area, its elongation, and its nearness to the edge."""
        areas = (np.log(moments.areas) - self.log_area.middle) / max(0.2, self.log_area.scale)
        elongations = (moments.elongations - self.elongation.middle) / max(0.1, self.elongation.scale)
        forms = np.column_stack([areas, elongations]).clip(-4, 4) * ~moments.are_cut_off[:, None]
        nearness = np.maximum(np.exp(-(clearances / self.size).clip(-0.3)), moments.are_cut_off)
        return np.column_stack([np.ones(len(moments)), forms, nearness])


class DivisionModel(NamedTuple):
    """What a division looks like.

    Attributes
    ----------
    change : ChangeModel
        From the mother to her daughters, which are taken as one object.
    separation, inequality : Spread
        The log of the daughters' distance in the size of the two together, and the log of their areas' ratio.
    shape_scale : float
        That of their shape together, whatever the mother's is.
    """

    change: ChangeModel
    separation: Spread
    inequality: Spread
    shape_scale: float

    def fitted(self, changes: Changes, moments: ObjectMoments, left: Array, right: Array) -> "DivisionModel":
        """Return that of the divisions into these pairs, with this one for the prior."""
        elongations = moments.pooled(left, right).elongations
        ratios = moments.inequalities(left, right)
        return DivisionModel(
            self.change.fitted(changes, moments.dimensions),
            self.separation.fitted(moments.separations(left, right)),
            self.inequality.fitted(np.append(ratios, -ratios)),
            max(0.1, scale_of(elongations**2, shape_dimensions(moments.dimensions), self.shape_scale)),
        )


class Likelihood(NamedTuple):
    """All that one pass over a movie assumes.

    Attributes
    ----------
    link, division : ChangeModel, DivisionModel
        What becomes of an object that goes on, and of one that divides.
    overlap : float
        The usual overlap in a link.
    ending, dividing, appearing : ndarray
        Weights of `Population.features`, which give the log odds of each fate.
    returning : ndarray
        The odds that an object which has gone is back after one frame, and after two.
    motion : ndarray
        The weights of three hints of a step: the neighbours' steps, their last steps, and the object's own last one.
    """

    link: ChangeModel
    division: DivisionModel
    overlap: float
    ending: Array
    dividing: Array
    appearing: Array
    returning: Array
    motion: Array


# The first pass assumes this, and it is the prior of all that is learned.
PRIOR = Likelihood(
    link=ChangeModel(0.3, 0.3, Spread(0, 0.15), 0.12),
    division=DivisionModel(ChangeModel(0.3, 0.3, Spread(0.15, 0.3), 0.35), Spread(0, 0.4), Spread(0, 0.25), 0.35),
    overlap=0.4,
    ending=np.array([-3.5, 0, 0, 3]),
    dividing=np.array([-3, 0.5, 0, 0]),
    appearing=np.array([-3.5, 0, 0, 3]),
    returning=np.array([0.3, 0.09]),
    motion=np.array([0.5, 0.3, 0.3]),
)
