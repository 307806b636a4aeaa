"""A network in training, which sees a few mixtures of an image's channels, and the pretrained one that it starts as."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ommatid.network import Network
from ommatid.operators.targets.classes import UNLABELLED
from ommatid.training.start import pretrained_network, with_mixed_inputs
from ommatid.training.strokes.painted import PaintedPatch

# The image is sampled at every eighth row and column.
_GRID_STEP = 8
_MOST_PIXELS_A_CLASS = 3000


@dataclass(frozen=True, eq=False)
class Student:
    """A ``network`` with its ``weights``. Its inputs are the ``mixing`` (planes, channels) of standardised channels."""

    network: Network
    weights: np.ndarray
    mixing: np.ndarray

    @property
    def readout(self) -> np.ndarray:
        """Of shape (outputs, nodes + 1)."""
        return self.network.layout.split(self.weights)["readout"]

    def with_readout(self, readout: np.ndarray) -> "Student":
        """Return the student with another read-out, which may have another number of outputs."""
        network = replace(self.network, cell=replace(self.network.cell, outputs=len(readout)))
        matrices = self.network.layout.split(self.weights) | {"readout": readout}
        return Student(network, network.layout.join(matrices), self.mixing)

    def mixed(self, planes: np.ndarray) -> np.ndarray:
        """Return the network's inputs, from standardised channels."""
        return np.tensordot(self.mixing.astype(np.float32), planes, 1)

    def states(self, planes: np.ndarray) -> np.ndarray:
        """Return the cells' last states, as (nodes, rows, columns), from standardised channels."""
        return self._probe.network.run(self._probe.weights, self.mixed(planes)[None])[0]

    def classes(self, planes: np.ndarray) -> np.ndarray:
        """Return each pixel's likeliest class, from standardised channels."""
        return self.network.run(self.weights, self.mixed(planes)[None])[0].argmax(axis=0)

    def sample(self, patches: Sequence[PaintedPatch], class_count: int) -> "Sample":
        """Return a sample of its states."""
        return Sample.of((self.states(patch.planes) for patch in patches), patches, class_count)

    @cached_property
    def _probe(self) -> "Student":
        nodes = self.network.cell.size
        return self.with_readout(np.eye(nodes, nodes + 1))

    def unmixed(self) -> tuple[Network, np.ndarray]:
        """A network and weights that give the same from the channels themselves. A cell is linear in its inputs."""
        return with_mixed_inputs(self.network, self.weights, self.mixing)


def pretrained(mixing: np.ndarray) -> Student:
    """Return the shipped cell on these mixtures of the channels."""
    return Student(*pretrained_network(len(mixing)), mixing)


class Sample(NamedTuple):
    """Values as (planes, pixels).

    Attributes
    ----------
    by_class, new_by_class : list of ndarray
        Under each class's strokes, in the order of their places; and under its new ones alone.
    everywhere : ndarray
        All over the images.
    numbers_by_class : list of ndarray
        The stroke that each pixel of ``by_class`` belongs to.
    """

    by_class: list[np.ndarray]
    new_by_class: list[np.ndarray]
    everywhere: np.ndarray
    numbers_by_class: Sequence[np.ndarray] = ()

    @classmethod
    def of(cls, values: Iterable[np.ndarray], patches: Sequence[PaintedPatch], class_count: int) -> "Sample":
        """Sample each patch's ``values``, which are (planes, rows, columns)."""
        painted, labels, is_new, everywhere = [], [], [], []
        for planes, patch in zip(values, patches, strict=True):
            planes = planes[:, *patch.square]
            own_labels = patch.labels[patch.square]
            is_painted = own_labels != UNLABELLED
            painted.append(planes[:, is_painted])
            labels.append(own_labels[is_painted])
            is_new.append(patch.is_new[patch.square][is_painted])
            if patch.is_typical:
                everywhere.append(planes[:, ::_GRID_STEP, ::_GRID_STEP].reshape(len(planes), -1))

        all_painted, all_labels = np.hstack(painted), np.concatenate(labels)

        def by_class(is_wanted: np.ndarray | bool) -> list[np.ndarray]:
            places = (np.flatnonzero((all_labels == label) & is_wanted) for label in range(class_count))
            return [of_class[:: 1 + len(of_class) // _MOST_PIXELS_A_CLASS] for of_class in places]

        numbers = np.concatenate([patch.numbers for patch in patches])
        return cls(
            [all_painted[:, places].astype(float) for places in by_class(True)],
            [all_painted[:, places].astype(float) for places in by_class(np.concatenate(is_new))],
            np.hstack(everywhere).astype(float),
            [numbers[places] for places in by_class(True)],
        )
