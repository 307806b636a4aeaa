"""Train the cell that votes in registration:  python scripts/train_voting_cell.py

It is seeded, takes about a CPU-minute, and uses none of the benchmark's pictures.
"""

from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage import data, draw

from ommatid import TrainedNetwork
from ommatid.compiled import imaging
from ommatid.experiments.subjects import grey
from ommatid.network import Network, Pyramid
from ommatid.network.cell import image_cell
from ommatid.registration.pairs import votes
from ommatid.registration.pairs.comparison import ViewPairs
from ommatid.registration.pairs.pyramid import ImagePyramid
from ommatid.trainers import BPTT, fit

NETWORK = Network(image_cell(pixels=7, nodes=16, outputs=5), Pyramid(spacings=(1, 2, 2, 1)))
SIDE, PATCHES, BATCH, STEPS = 24, 16_000, 16, 5000


def pictures(rng):
    photographs = [grey(getattr(data, name)()) for name in ("chelsea", "coins", "grass", "rocket", "text", "page")]
    drawn = [
        grey(draw.random_shapes((400, 400), 80, min_shapes=20, max_size=120, allow_overlap=True, rng=rng)[0])
        for _ in range(3)
    ]
    clouds = [ndimage.gaussian_filter(rng.normal(size=(400, 400)), sigma) for sigma in (3, 9)]
    return [ImagePyramid(picture) for picture in photographs + drawn + clouds]


def patch_pair(sources, rng):
    """Two views that differ by an affine error of 0.15 to 3 pixels, and in looks; and the true votes."""
    source, middle = sources[rng.integers(len(sources))], imaging.centre_of((SIDE, SIDE))
    scale = 2 ** rng.uniform(0.8, np.log2(min(source.shape) / SIDE))
    place = imaging.similarity(scale, rng.uniform(0, 2 * np.pi), middle, source.centre * rng.uniform(0.6, 1.4, 2))
    error = np.exp(rng.uniform(np.log(0.15), np.log(3))) * rng.normal(size=(2, 3)) * [0.04, 0.04, 0.7]
    error[:, 2] -= error[:, :2] @ middle
    move = np.eye(3) + np.vstack([error, np.zeros(3)])
    (a, b), inside = source.sample(np.array([place, place @ np.linalg.inv(move)]), (SIDE, SIDE))
    a, b = ((view - a.mean()) / (a.std() + 1e-3) for view in (a, b))
    if rng.random() < 0.3:
        b = np.interp(b, np.linspace(-2, 2, 4), rng.normal(size=4))
    b = b * rng.choice([-1, 1]) * np.exp(rng.normal(0, 0.02) * np.arange(SIDE))
    if rng.random() < 0.3:
        top, left = rng.integers(-4, SIDE - 4, 2)
        b[max(0, top) : top + 11, max(0, left) : left + 11] = (
            np.rot90(a)[max(0, top) : top + 11, max(0, left) : left + 11] + rng.normal()
        )
    a, b = (view + view.std() * rng.normal(0, 0.6 * rng.random() ** 2, view.shape) for view in (a, b))
    return (a, b, inside.all(axis=0), np.tensordot(error, [*np.indices((SIDE, SIDE))[::-1], np.ones((SIDE, SIDE))], 1))


class Voting:
    """The negative log-likelihood of the true vote under a Student's t with the cell's mean and confidence."""

    batched, layout = True, NETWORK.layout

    def __init__(self, rng):
        sources = pictures(rng)
        a, b, inside, truth = map(np.array, zip(*(patch_pair(sources, rng) for _ in range(PATCHES)), strict=True))
        views = ViewPairs.of(a.astype(np.float32), b.astype(np.float32), inside)
        self.all = (votes.cell_inputs(views), truth.astype(np.float32), views.voting)
        self.rng = rng
        self.tape = NETWORK.tape((BATCH, 7, SIDE, SIDE))

    def next_batch(self):
        chosen = self.rng.integers(PATCHES, size=BATCH)
        self.inputs, self.truth, self.voting = (part[chosen] for part in self.all)

    def loss_and_gradient(self, weights):
        outputs = self.tape.forward(weights, self.inputs)
        (dx, dy), second = (outputs[:, :2] - self.truth).swapaxes(0, 1), outputs[:, 3]
        log_first, log_third = (outputs[:, i].clip(*votes.LOG_RANGE) for i in (2, 4))
        first, third = np.exp(log_first), np.exp(log_third)
        p, q = first * dx + second * dy, third * dy
        spread = 1 + (p * p + q * q) / 4
        by_p = 1.5 * p / spread
        by_q = 1.5 * q / spread
        share = self.voting / np.float32(self.voting.sum())
        errors = np.stack(
            [by_p * first, by_p * second + by_q * third, by_p * first * dx - 1, by_p * dy, by_q * q - 1], axis=1
        )
        errors[:, 2::2] *= outputs[:, 2::2] < votes.LOG_RANGE[1]
        # The loop also needs every cell's best guess, however unsure it is.
        miss = np.sqrt(dx * dx + dy * dy + 0.01)
        errors[:, :2] += np.stack([dx, dy], axis=1) / miss[:, None]
        loss = ((3 * np.log(spread) - log_first - log_third + miss + 8) * share).sum()  # The 8 keeps it positive.
        return float(loss), self.tape.backward(errors * share[:, None])


if __name__ == "__main__":
    rng = np.random.default_rng(2013)
    result = fit(Voting(rng), BPTT(rate=0.01), NETWORK.initial_weights(rng), steps=STEPS)
    curve = result.losses.reshape(100, -1).mean(axis=1)
    TrainedNetwork(NETWORK, result.weights.astype(np.float32), curve, result.stop).save(
        Path(votes.__file__).with_name("voting_cell.safetensors")
    )
    print(f"{result.stop}; the loss fell from {curve[0]:.3f} to {curve[-1]:.3f}")
