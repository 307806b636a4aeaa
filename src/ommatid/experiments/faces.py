"""Naming people from pose sweeps (section 3.6.4), beside simpler methods on the same features."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

from ommatid.compiled import imaging
from ommatid.errors import InputError
from ommatid.experiments.setting import Measure, Setting
from ommatid.io import read_image
from ommatid.io.folders import find_images
from ommatid.network import Cell, Graph, Network
from ommatid.sequences import enrol_faces
from ommatid.sequences.face_spaces import SIDE, FaceSpace, as_frames, features
from ommatid.sequences.faces import Scores
from ommatid.trained import train_network
from ommatid.trainers import BPTT

People = dict[str, list[np.ndarray]]
_SCORES: dict[str, tuple[Callable[[Scores], float], float | None]] = {
    "signature": (lambda scores: scores.signature, 80),
    "error_and_residual": (lambda scores: scores.cost, None),
    "error_and_residual_unweighted": (lambda scores: scores.error + scores.residual, None),
    "residual_alone": (lambda scores: scores.residual, None),
}


def turning_heads(person: int, rng: np.random.Generator, sweeps: int = 4) -> list[np.ndarray]:
    """Sweeps of 13 frames around a cylinder whose pattern is partly common to all, and partly the person's own."""
    common, own = (np.random.default_rng(seed).normal(size=(64, 160)) for seed in (0, person + 1))
    pattern = ndimage.gaussian_filter(common + 0.5 * own, 2.5)
    rows, columns = np.indices((SIDE, SIDE))
    around = 80 + 25 * np.arcsin((columns - (SIDE - 1) / 2) / (SIDE / 2))

    def frame(pan: float, tilt: float) -> np.ndarray:
        view = ndimage.map_coordinates(pattern, [rows + tilt + rng.normal(), around + pan + rng.normal()], order=1)
        return (0.5 + 1.2 * view + rng.normal(0, 0.02, view.shape)).clip(0, 1)

    return [np.array([frame(pan, tilt) for pan in np.linspace(-36, 36, 13)]) for tilt in np.linspace(4, 12, sweeps)]


def _read_people(folder: Path) -> People:
    sweeps: dict[Path, list[np.ndarray]] = {}
    for path in find_images(folder).images:
        if len(path.relative_to(folder).parts) != 3:
            raise InputError(f"{path} is out of place; put each frame in {folder}/PERSON/SWEEP/")
        sweeps.setdefault(path.parent, []).append(read_image(path).pixels)
    people: People = {}
    for sweep, frames in sweeps.items():
        people.setdefault(sweep.parent.name, []).append(as_frames(frames, str(sweep)))
    return people


def _pixels(frames: np.ndarray) -> np.ndarray:
    small = imaging.resize(frames, (SIDE // 2, SIDE // 2)).reshape(len(frames), -1)
    return (small - small.mean(axis=1, keepdims=True)) / (small.std(axis=1, keepdims=True) + 1e-6)


def _nearest_neighbour(known: list[list[np.ndarray]], sweeps: list[np.ndarray]) -> list[np.intp]:
    """In 100 components of all people: the person with the least sum of distances to their nearest frames."""
    space = FaceSpace.of(np.concatenate([np.concatenate(own) for own in known]), 100)
    galleries = [space.project(np.concatenate(own))[0] for own in known]
    return [np.argmin([cdist(space.project(s)[0], own).min(axis=1).sum() for own in galleries]) for s in sweeps]


def _elman(known: list[list[np.ndarray]], sweeps: list[np.ndarray], seed: int) -> list[np.intp]:
    """One Elman net on 40 components, with an output for each person, summed over the sweep."""
    space = FaceSpace.of(np.concatenate([np.concatenate(own) for own in known]), 40)
    length = len(known[0][0])
    pairs = [(number, sweep) for number, own in enumerate(known) for sweep in own] * 8
    tracks = np.array([np.resize(space.project(sweep)[0], (length, len(space.components))) for _, sweep in pairs])
    unit, labels = tracks.std(), np.eye(len(known))[[number for number, _ in pairs]]
    inputs = (tracks / unit + np.random.default_rng(seed).normal(0, 0.5, tracks.shape))[..., None]
    cell = Cell(externals=tracks.shape[2], core="elman", nodes=32, outputs=len(known), readout="linear")
    targets = labels[:, None, :, None].repeat(length, axis=1)
    trainer = BPTT(rate=0.01, decay=0.5)
    model = train_network(Network(cell, Graph(1, [], 0), 1), inputs, targets, trainer=trainer, steps=400, batch=32)
    return [model.run(space.project(sweep)[0][None, ..., None] / unit).sum(axis=1).argmax() for sweep in sweeps]


def faces(setting: Setting) -> Iterator[Measure]:
    if folder := setting.data_with("train/", "test/"):
        train, test = _read_people(folder / "train"), _read_people(folder / "test")
    else:
        rng = np.random.default_rng(setting.seed)
        train, test = ({str(person): turning_heads(person, rng) for person in range(9)} for _ in range(2))
    if len(train) < 5 or set(test) != set(train):
        raise InputError(f"{folder} has {len(train)} people in train; give the same 5 or more in train and test")
    names, model = list(train), enrol_faces(train, seed=setting.seed)
    true = [names.index(name) for name in test for _ in test[name]]
    sweeps = [s for own in test.values() for s in own]

    def accuracy(named: list[np.intp]) -> float:
        return 100 * float(np.mean(np.equal(named, true)))

    scores, found = [list(model.scores(sweep).values()) for sweep in sweeps], {}
    for name, (score, paper) in _SCORES.items():
        found[name] = accuracy([np.argmin(list(map(score, own))) for own in scores])
        yield Measure(f"accuracy_{name}", found[name], paper)
    yield Measure("network_gain", found["error_and_residual"] - found["residual_alone"])
    for name, describe, paper in (("pixels", _pixels, 51), ("features", features, None)):
        known = [list(map(describe, own)) for own in train.values()]
        unknown = list(map(describe, sweeps))
        yield Measure(f"accuracy_pca_nearest_{name}", accuracy(_nearest_neighbour(known, unknown)), paper)
    yield Measure("accuracy_elman", accuracy(_elman(known, unknown, setting.seed)), 67)

    strangers = names[setting.seed % 3 :: 3]
    model = enrol_faces({name: own for name, own in train.items() if name not in strangers}, seed=setting.seed)
    answers = [(names[person], model.identify(sweep)) for person, sweep in zip(true, sweeps, strict=True)]
    accepted = [answer is not None for name, answer in answers if name in strangers]
    yield Measure("strangers_accepted_percent", 100 * float(np.mean(accepted)))
    named = [answer == name for name, answer in answers if name not in strangers]
    yield Measure("enrolled_accepted_and_named_percent", 100 * float(np.mean(named)))
    setting.draw_images({"enrolled": train[names[0]][0][::2], "tested": test[names[0]][0][::2]})
