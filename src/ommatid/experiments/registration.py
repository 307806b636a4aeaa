"""Registration three ways, on chapter 6's images: as it stands, as 9.4.2 proposes, and as the product does it."""

from collections.abc import Iterator

import numpy as np

from ommatid.compiled import imaging
from ommatid.experiments.affine import ROTATION, TRANSLATION, Family, subjects
from ommatid.experiments.pooled import train_pooled
from ommatid.experiments.setting import Measure, Setting
from ommatid.network import Cell, Grid, Network
from ommatid.registration import Registration, register_stack
from ommatid.trained import train_network
from ommatid.warps import movements, resample
from ommatid.warps.exact import centred_positions
from ommatid.warps.learned import PAPER_NETWORK


class _Case:
    """A picture, its distorted copies, and the movements that each method finds to undo them."""

    def __init__(self, picture: np.ndarray, family: Family, seed: int) -> None:
        self.picture, self.family, self.seed = picture, family, seed
        self.tested = family.unseen[::2]
        self.seen, self.unseen = (np.array([self._distorted(p) for p in own]) for own in (family.trained, self.tested))
        self.radius = (len(picture) - 1) / 2

    def _distorted(self, parameter: float) -> np.ndarray:
        """Interpolated, so that every parameter gives another picture."""
        angle, shift = (np.radians(parameter), 0) if self.family.kind == "rotation" else (0, parameter)
        centre = imaging.centre_of(self.picture.shape)
        (samples,), (inside,) = imaging.warp(
            self.picture,
            imaging.similarity(1, -angle, centre, centre + np.array([shift, 0]))[None],
            self.picture.shape,
            imaging.LINEAR,
        )
        return samples * inside

    def _inputs(self, pictures: np.ndarray) -> np.ndarray:
        return np.array([[*centred_positions(picture.shape) / self.radius, 2 * picture - 1] for picture in pictures])

    def exact(self, parameters: np.ndarray) -> np.ndarray:
        return np.array([movements(self.family.kind, p, self.picture.shape) for p in parameters])

    def one_stage(self) -> np.ndarray:
        """Chapter 6: cells see their place and their pixel, and give their movement."""
        targets = self.exact(np.array(self.family.trained))
        axes = [
            train_network(
                PAPER_NETWORK, self._inputs(self.seen), targets[:, [axis]], steps=20, tolerance=1e-4, seed=self.seed
            )
            for axis in (0, 1)
        ]
        return np.concatenate([axis.run(self._inputs(self.unseen)) for axis in axes], axis=1)

    def two_stages(self) -> np.ndarray:
        """9.4.2: the mean of one network's outputs is the parameter, and chapter 5's warp applies it."""
        low, high = min(self.family.trained), max(self.family.trained)
        wanted = (2 * np.array(self.family.trained) - low - high) / (high - low)
        estimator = train_pooled(Network(Cell(externals=3), Grid(4), 3), self._inputs(self.seen), wanted, self.seed)
        estimates = estimator.run(self._inputs(self.unseen)).mean(axis=(1, 2, 3)).clip(-1, 1).astype(float)
        warp = self.family.learn(len(self.picture), seed=self.seed, precision=0.02)[0]
        return np.array([warp.movements(((high - low) * estimate + low + high) / 2) for estimate in estimates])

    def votes(self) -> np.ndarray:
        """A failure leaves the picture where it is. The margin brings the smaller picture up to the least size."""
        y, x = np.indices(self.picture.shape) + 5
        motion = "rigid" if self.family.kind == "rotation" else "translation"
        # A cross fits in four ways, of which a stack takes the smallest.
        pairs = [[np.pad(self.picture, 5), np.pad(moving, 5)] for moving in self.unseen]
        outcomes = [register_stack(pair, motion, reference="first", threads=1)[1] for pair in pairs]
        matrices = [outcome.matrix if isinstance(outcome, Registration) else np.eye(3) for outcome in outcomes]
        return np.array([np.tensordot((matrix - np.eye(3))[:2], [x, y, np.ones_like(x)], 1) for matrix in matrices])


def registration(setting: Setting) -> Iterator[Measure]:
    rows = {}
    for label, picture in subjects(setting).items():
        for family in (TRANSLATION, ROTATION):
            # The large cross would be shifted out of the picture.
            small = (label, family.kind) == ("binary", "translation")
            case = _Case(np.pad(picture[3:12:2, 3:12:2], [(5, 5), (0, 10)]) if small else picture, family, setting.seed)
            exact, name = case.exact(case.tested), f"{family.kind}_{label}"
            found = {"chapter_6": case.one_stage(), "two_stage": case.two_stages(), "ommatid": case.votes()}
            for method, moves in found.items():
                yield Measure(f"error_px_{method}_{name}", float(np.hypot(*(moves - exact).swapaxes(0, 1)).mean()))
            # 0 if the movements are the same whatever the input (the collapse to mid-range); 1 if they follow it.
            true = exact - exact.mean(axis=0)
            given = found["chapter_6"] - found["chapter_6"].mean(axis=0)
            yield Measure(f"response_chapter_6_{name}", float((true * given).sum() / (true * true).sum()), 0)
            rows = {"input": case.unseen} | {
                method: np.array(list(map(resample, case.unseen, moves))) for method, moves in found.items()
            }
    setting.draw_images(rows, [f"{-angle:.1f}°" for angle in case.tested])
