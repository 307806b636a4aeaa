"""Naming people from pose sweeps (section 3.6.4), beside simpler methods on the same features."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

from ommatid.compiled import imaging
from ommatid.errors import InputError
from ommatid.experiments.records import BEST, NOTHING, STATED
from ommatid.experiments.setting import Setting
from ommatid.io import read_image
from ommatid.io.listing import find_files
from ommatid.network import Cell, Graph, Network
from ommatid.sequences import enrol_faces
from ommatid.sequences.face_spaces import SIDE, FaceSpace, as_frames, features
from ommatid.sequences.faces import Scores
from ommatid.trained import train_network
from ommatid.trainers import BPTT

People = dict[str, list[np.ndarray]]


def turning_heads(person: int, rng: np.random.Generator, sweeps: int = 4) -> list[np.ndarray]:
    """Return sweeps of 13 frames around a cylinder, whose pattern is partly common to all and partly personal."""
    common, personal = (np.random.default_rng(seed).normal(size=(64, 160)) for seed in (0, person + 1))
    pattern = ndimage.gaussian_filter(common + 0.5 * personal, 2.5)
    rows, columns = np.indices((SIDE, SIDE))
    around = 80 + 25 * np.arcsin((columns - (SIDE - 1) / 2) / (SIDE / 2))

    def frame(pan: float, tilt: float) -> np.ndarray:
        view = ndimage.map_coordinates(pattern, [rows + tilt + rng.normal(), around + pan + rng.normal()], order=1)
        return (0.5 + 1.2 * view + rng.normal(0, 0.02, view.shape)).clip(0, 1)

    return [np.array([frame(pan, tilt) for pan in np.linspace(-36, 36, 13)]) for tilt in np.linspace(4, 12, sweeps)]


def _read_people(folder: Path) -> People:
    sweeps: dict[Path, list[np.ndarray]] = {}
    for path in (file.path for file in find_files(folder).images):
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
    """Name the person whose nearest frames have the least sum of distances, in 100 components of all people."""
    space = FaceSpace.of(np.concatenate([np.concatenate(sweeps) for sweeps in known]), 100)
    galleries = [space.project(np.concatenate(sweeps))[0] for sweeps in known]
    return [np.argmin([cdist(space.project(s)[0], gallery).min(axis=1).sum() for gallery in galleries]) for s in sweeps]


def _elman(known: list[list[np.ndarray]], sweeps: list[np.ndarray], seed: int) -> list[np.intp]:
    """Name the person by one Elman net on 40 components, whose output for each is summed over the sweep."""
    space = FaceSpace.of(np.concatenate([np.concatenate(sweeps) for sweeps in known]), 40)
    length = len(known[0][0])
    pairs = [(number, sweep) for number, sweeps in enumerate(known) for sweep in sweeps] * 8
    tracks = np.array([np.resize(space.project(sweep)[0], (length, len(space.components))) for _, sweep in pairs])
    unit, labels = tracks.std(), np.eye(len(known))[[number for number, _ in pairs]]
    inputs = (tracks / unit + np.random.default_rng(seed).normal(0, 0.5, tracks.shape))[..., None]
    cell = Cell(externals=tracks.shape[2], core="elman", nodes=32, outputs=len(known), readout="linear")
    targets = labels[:, None, :, None].repeat(length, axis=1)
    trainer = BPTT(rate=0.01, decay=0.5)
    model = train_network(Network(cell, Graph(1, [], 0), 1), inputs, targets, trainer=trainer, steps=400, batch=32)
    return [model.run(space.project(sweep)[0][None, ..., None] / unit).sum(axis=1).argmax() for sweep in sweeps]


def faces(setting: Setting) -> None:
    if folder := setting.data:
        train, test = _read_people(folder / "train"), _read_people(folder / "test")
    else:
        rng = np.random.default_rng(setting.seed)
        train, test = ({str(person): turning_heads(person, rng) for person in range(9)} for _ in range(2))
    if len(train) < 5 or set(test) != set(train):
        raise InputError(f"{folder} has {len(train)} people in train; give the same 5 or more in train and test")
    names, model = list(train), enrol_faces(train, seed=setting.seed)
    true = [names.index(name) for name in test for _ in test[name]]
    sweeps = [s for sweeps in test.values() for s in sweeps]

    def accuracy(named: list[np.intp]) -> float:
        return 100 * float(np.mean(np.equal(named, true)))

    scores = [list(model.scores(sweep).values()) for sweep in sweeps]

    def by_lowest(score: Callable[[Scores], float]) -> float:
        return accuracy([np.argmin(list(map(score, of_people))) for of_people in scores])

    def as_seen(describe: Callable[[np.ndarray], np.ndarray]) -> tuple[list[list[np.ndarray]], list[np.ndarray]]:
        return [list(map(describe, sweeps)) for sweeps in train.values()], list(map(describe, sweeps))

    table = setting.table("Sweeps that are named rightly, % (3.6.4, on other data; doing nothing is chance)")
    cellular = {
        STATED: by_lowest(lambda scores: scores.signature),
        BEST: by_lowest(lambda scores: scores.cost),
        NOTHING: 100 / len(names),
    }
    table.add("Cellular network", "accuracy", cellular, paper=80)
    table.add(
        "The same without the network", "accuracy_residual_alone", {BEST: by_lowest(lambda scores: scores.residual)}
    )
    pixels, described = as_seen(_pixels), as_seen(features)
    elman = {STATED: accuracy(_elman(*pixels, setting.seed)), BEST: accuracy(_elman(*described, setting.seed))}
    table.add("One Elman net", "accuracy_elman", elman, paper=67)
    nearest = {STATED: accuracy(_nearest_neighbour(*pixels)), BEST: accuracy(_nearest_neighbour(*described))}
    table.add("PCA and the nearest neighbour", "accuracy_pca_nearest", nearest, paper=51)
    setting.uses("data", people=len(names), tested_sweeps=len(sweeps))

    strangers = names[setting.seed % 3 :: 3]
    model = enrol_faces({name: sweeps for name, sweeps in train.items() if name not in strangers}, seed=setting.seed)
    answers = [(names[person], model.identify(sweep)) for person, sweep in zip(true, sweeps, strict=True)]
    accepted = [answer is not None for name, answer in answers if name in strangers]
    table = setting.table("With a third of the people not enrolled, %")
    table.add("Strangers accepted", "strangers_accepted_percent", {BEST: 100 * np.mean(accepted)})
    named = [answer == name for name, answer in answers if name not in strangers]
    table.add("Enrolled people accepted and named", "enrolled_accepted_and_named_percent", {BEST: 100 * np.mean(named)})
    setting.draw_images({"enrolled": train[names[0]][0][::2], "tested": test[names[0]][0][::2]})
