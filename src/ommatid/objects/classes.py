"""The classes that a model gives its objects: their names, which are counted, and a classifier by their measures."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from ommatid.errors import InputError

if TYPE_CHECKING:
    from ommatid.objects.label_frame import LabelFrame
    from ommatid.objects.patches import Corrected

Array = np.ndarray
# The class of objects that have no other.
PLAIN_CLASS = "object"
# A measure counts up to so many of its spreads from its median.
_LIMIT = 6.0


class ObjectClass(msgspec.Struct, frozen=True):
    """A class has a ``value`` from 1, by which corrections and the classifier know it."""

    value: int
    name: str
    is_counted: bool = True


class Classifier(msgspec.Struct, frozen=True):
    """A logistic regression on the objects' measures.

    Attributes
    ----------
    columns : tuple of str
        The measures that it takes.
    centres, spreads : tuple of float
        The median of each, and its robust standard deviation.
    values : tuple of int
        The classes that it gives.
    weights : tuple of tuple of float
        A row for each of those, with a weight for each of the `features`.
    """

    columns: tuple[str, ...]
    centres: tuple[float, ...]
    spreads: tuple[float, ...]
    values: tuple[int, ...]
    weights: tuple[tuple[float, ...], ...] = ()

    def features(self, table: Mapping[str, Array], given: Array) -> Array:
        """Return each object's standardised measures, their magnitudes, the class that it was ``given``, and a 1."""
        for name in self.columns:
            if name not in table:
                remedy = "give --pixel-size" if "_um" in name else "give images with the channels that it was taught on"
                raise InputError(f"the model tells its classes of objects by {name}, which this image lacks; {remedy}")
        measures = np.column_stack([table[name] for name in self.columns])
        # The inverse hyperbolic sine tames the long tails of sizes and intensities.
        standard = np.nan_to_num(np.arcsinh((measures - self.centres) / self.spreads)).clip(-_LIMIT, _LIMIT)
        return np.column_stack([standard, np.abs(standard) / 2, given[:, None] == self.values, np.ones(len(given))])

    def predict(self, table: Mapping[str, Array], given: Array) -> Array:
        """Return each object's class."""
        return np.take(self.values, (self.features(table, given) @ np.transpose(self.weights)).argmax(axis=1))


class ObjectClasses(msgspec.Struct, frozen=True):
    """All the ``classes``; the value that each class ``of_the_network`` stands for; and any ``classifier``.

    The methods take the network's ``ground``, which is the index of its class that holds no objects.
    """

    classes: tuple[ObjectClass, ...]
    of_the_network: tuple[int, ...]
    classifier: Classifier | None = None

    def of_objects(self, ground: int) -> list[int]:
        """Return the classes that the network can give an object."""
        return [value for index, value in enumerate(self.of_the_network) if index != ground]

    def counted_names(self, ground: int) -> dict[int, str]:
        """Return the name of each class that objects can have, and that is counted."""
        possible = {*self.of_objects(ground), *(self.classifier.values if self.classifier else ())}
        names = {each.value: each.name for each in self.classes if each.value in possible and each.is_counted}
        is_plain = [name.casefold() for name in names.values()] == [PLAIN_CLASS]
        return dict.fromkeys(names, PLAIN_CLASS) if is_plain else names

    def given(self, found: "LabelFrame", objects: "Corrected", ground: int) -> tuple[Array, Array]:
        """Return each corrected object's class before any classifier; and that of each example, or else 0."""
        of_objects = self.of_objects(ground)
        by_network = np.full(len(found.labels) + 1, of_objects[0])
        if len(of_objects) > 1:
            by_network[:-1] = np.take(self.of_the_network, found.kinds - 1)
        values = by_network[np.searchsorted(found.labels, objects.frame.labels)]
        examples = np.zeros_like(values)
        for label, patch in objects.patches.items():
            row = np.searchsorted(objects.frame.labels, label)
            if patch.is_example:
                examples[row] = patch.value
            elif patch.value in of_objects:
                values[row] = patch.value
        return values, examples

    def decided(self, table: Mapping[str, Array], given: Array, examples: Array) -> Array:
        """Return each object's class: an example's own, or the classifier's, or else the one that it was given."""
        return np.where(examples > 0, examples, self.classifier.predict(table, given) if self.classifier else given)

    def describe(self, ground: int) -> str:
        """Name the counted classes in words."""
        way = ", told apart by their measures" if self.classifier else ""
        return (", ".join(self.counted_names(ground).values()) or "none is counted") + way
