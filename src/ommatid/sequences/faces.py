"""Naming people from pose sequences (Anderson 2013, section 3.6.4): a face space and a chain of cells for each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ommatid.errors import check_at_least
from ommatid.io.model_file import ModelFile
from ommatid.io.paths import PathLike
from ommatid.network import Cell, Chain, Network
from ommatid.sequences.face_spaces import COMPONENTS, FaceSpace, as_frames, features, jittered
from ommatid.threads import one_blas_thread
from ommatid.trained import TrainedNetwork, network_from_file, network_to_file, train_network
from ommatid.trainers import BPTT

_NETWORK = Network(Cell(externals=1), Chain(COMPONENTS, shared=False), 2)
_COPIES, _INPUT_NOISE = 4, 0.5
# A stranger's coefficients are small, and so easy to predict. At full weight the error would favour strangers.
_ERROR_WEIGHT = 0.25
_STRANGERS_ACCEPTED = 0.05


class Scores(NamedTuple):
    """How badly a sequence fits a person, as means over its frames. Lower is better.

    ``signature`` compares the lengths of successive changes in the predictions and in the frames. ``error`` is
    the squared error of the predictions, and ``residual`` the squared distance from the face space.
    """

    signature: float
    error: float
    residual: float

    @property
    def cost(self) -> float:
        """Prediction error plus residual, by which people are named."""
        return _ERROR_WEIGHT * self.error + self.residual


@dataclass(frozen=True, eq=False)
class _Person:
    """The ``chain`` predicts the next frame's coefficients in the ``space``, in multiples of ``unit``."""

    space: FaceSpace
    unit: float
    chain: TrainedNetwork

    @classmethod
    def learn(cls, sequences: Sequence[np.ndarray], rng: np.random.Generator) -> "_Person":
        space = FaceSpace.of(np.concatenate(sequences))
        tracks = np.full((len(sequences), max(map(len, sequences)), 1, COMPONENTS), np.nan)
        for track, points in zip(tracks, sequences, strict=True):
            track[: len(points), 0] = space.project(points)[0]
        unit = float(np.nanstd(tracks)) or 1.0
        inputs = np.nan_to_num(tracks[:, :-1] / unit) + rng.normal(0, _INPUT_NOISE, tracks[:, 1:].shape)
        chain = train_network(_NETWORK, inputs, tracks[:, 1:] / unit, trainer=BPTT(rate=0.03), steps=100, batch=32)
        if chain.stop == "interrupted":
            raise KeyboardInterrupt
        return cls(space, unit, chain)

    def scores(self, points: np.ndarray) -> Scores:
        track, residuals = self.space.project(points)
        predicted = self.chain.run(track[None, :-1, None] / self.unit)[0, :, 0] * self.unit
        foreseen, true = (np.linalg.norm(np.diff(part, axis=0), axis=1) for part in (predicted, track[1:]))
        signature = np.abs(foreseen - true).sum() / max(true.sum(), 1e-9)
        return Scores(
            float(signature), float(((predicted - track[1:]) ** 2).sum(axis=1).mean()), float(residuals.mean())
        )


def _doubt(costs: Sequence[float]) -> float:
    """Return the lowest cost over the mean of the others. A poor recording raises all costs, but not this ratio."""
    best, *others = sorted(costs)
    return best / max(float(np.mean(others)), 1e-9)


@dataclass(frozen=True, eq=False)
class FaceRecogniser:
    """A model that names people from pose sequences. `ommatid.enrol_faces` makes one, and `ommatid.load` opens it.

    Parameters
    ----------
    people : mapping
        Each person's face space and chain of cells, by name.
    threshold : float
        The best cost, over the mean of the others, must be below this for a person to be named.
    """

    people: Mapping[str, _Person]
    threshold: float

    def scores(self, sequence: Any) -> dict[str, Scores]:
        """Measure how badly a sequence fits each person.

        Parameters
        ----------
        sequence : sequence of array_like
            At least 3 crops of a face, grey or RGB and of any size, in the order of their poses.

        Returns
        -------
        dict
            By name, the ``signature``, the prediction ``error``, the ``residual`` and their ``cost``. Lower is better.

        Raises
        ------
        InputError
            If there are too few frames, or one is no grey or RGB picture.
        """
        points = features(as_frames(sequence, "the sequence"))
        return {name: person.scores(points) for name, person in self.people.items()}

    def identify(self, sequence: Any) -> str | None:
        """Name the person in a sequence.

        Parameters
        ----------
        sequence : sequence of array_like
            At least 3 crops of a face, grey or RGB and of any size, in the order of their poses.

        Returns
        -------
        str or None
            None if it is no one known.

        Raises
        ------
        InputError
            If there are too few frames, or one is no grey or RGB picture.
        """
        costs = {name: scores.cost for name, scores in self.scores(sequence).items()}
        return min(costs, key=costs.__getitem__) if _doubt(list(costs.values())) < self.threshold else None

    def describe(self) -> dict[str, str]:
        """Sum the model up in words.

        Returns
        -------
        dict
            The facts that ``ommatid info`` prints, under their headings.
        """
        network = next(iter(self.people.values())).chain.network
        return {"Kind": "face recogniser", "People": ", ".join(self.people), "Network of each": str(network)}

    def save(self, path: PathLike) -> None:
        """Write the model as one safetensors file, which `ommatid.load` opens.

        It holds each person's name and mean features.

        Parameters
        ----------
        path : str or path-like
            Any name. The file appears whole or not at all.

        Raises
        ------
        InputError
            If the file cannot be written.
        """
        units = [person.unit for person in self.people.values()]
        settings = {"names": list(self.people), "units": units, "threshold": self.threshold}
        arrays: dict[str, np.ndarray] = {}
        for number, person in enumerate(self.people.values()):
            chain = network_to_file(person.chain, f"{number}.")
            settings |= chain.settings
            arrays |= chain.arrays
            arrays[f"{number}.mean"] = person.space.mean
            arrays[f"{number}.components"] = person.space.components
        ModelFile("faces", settings, arrays).write(path)


def recogniser_from_file(file: ModelFile) -> FaceRecogniser:
    """Make a recogniser from the file that `FaceRecogniser.save` has written."""
    people = {}
    for number, (name, unit) in enumerate(zip(file.settings["names"], file.settings["units"], strict=True)):
        space = FaceSpace(file.arrays[f"{number}.mean"], file.arrays[f"{number}.components"])
        people[name] = _Person(space, unit, network_from_file(file, f"{number}."))
    return FaceRecogniser(people, file.settings["threshold"])


def enrol_faces(people: Mapping[str, Sequence[Any]], *, seed: int = 0) -> FaceRecogniser:
    """Learn to tell people apart from sequences in which they turn their heads.

    Parameters
    ----------
    people : mapping of str to list of sequences
        A sequence is a list of at least 3 crops of the face, grey or colour, of any size. At least 3 people
        are needed: each stands in as a stranger to the others, which sets the threshold for "no one known".
    seed : int
        The same data and seed give the same model.

    Returns
    -------
    FaceRecogniser
        For these people.

    Raises
    ------
    InputError
        If there are too few people or frames, or a frame is no grey or RGB picture.
    """
    check_at_least("seed", seed, 0)
    check_at_least("the number of people", len(people), 3)
    frames = {}
    for name, sequences in people.items():
        check_at_least(f"the number of sequences of {name}", len(sequences), 1)
        frames[str(name)] = [
            as_frames(sequence, f"sequence {number} of {name}") for number, sequence in enumerate(sequences)
        ]
    rng, enrolled, points = np.random.default_rng(seed), {}, {}
    with one_blas_thread():
        for name, of_person in frames.items():
            points[name] = list(map(features, of_person))
            copies = [features(jittered(sequence, rng)) for sequence in of_person * (_COPIES - 1)]
            enrolled[name] = _Person.learn(points[name] + copies, rng)
        doubts = [
            _doubt([person.scores(sequence).cost for other, person in enrolled.items() if other != name])
            for name, of_person in points.items()
            for sequence in of_person
        ]
    return FaceRecogniser(enrolled, float(np.quantile(doubts, _STRANGERS_ACCEPTED)))
