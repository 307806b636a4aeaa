"""Pretrain the networks of objects:  python scripts/pretrain_objects.py {start,nuclei,splitter} --nuclei FOLDER

FOLDER has the nuclei of BBBC038 as KIND/train/{input,target}/NAME.png. Beside those, only generated pictures are seen.
Everything is seeded. A tenth of the fluorescence images is held out for the ready-made model's thresholds.
"""

import argparse
import pickle
from pathlib import Path
from typing import NamedTuple

import generated_objects
import numpy as np
from scipy import ndimage

from ommatid import TrainedNetwork
from ommatid.images.frame import frame_of_array
from ommatid.intensity.standardisation import Standardisation
from ommatid.io import read_image, read_labels
from ommatid.network import Network
from ommatid.network.cell import image_cell
from ommatid.operators.targets import Batch, ObjectTarget
from ommatid.operators.targets.objects import numbered
from ommatid.threads import one_blas_thread
from ommatid.trainers import BPTT, fit
from ommatid.training import augment
from ommatid.training.recipes import DEEP

TARGET = ObjectTarget()
# It gives each image the mean 0 and the deviation 1, whatever its type and its exposure.
BY_ITSELF = Standardisation(True, [0.0], [1e-9], ["uint8", "uint16", "float32"], [0, 0], 20.0, evens_shading=True)
CROP, BATCH = 96, 4
SCENES, EMPTY_FIELDS, CLUMPS = 2400, 300, 400


class Example(NamedTuple):
    """A standardised plane, the planes that the loss takes, and the deepest pixels of its objects."""

    plane: np.ndarray
    truth: np.ndarray
    landmarks: np.ndarray


class Job(NamedTuple):
    """``shares`` says how often a crop comes from each kind of example."""

    planes: int
    nodes: int
    steps: int
    rate: float
    shares: dict[str, float]


JOBS = {
    "start": Job(
        1, 16, 70_000, 0.004, {"fluorescence": 0.3, "stained": 0.12, "round": 0.14, "other": 0.42, "empty": 0.02}
    ),
    "nuclei": Job(1, 32, 50_000, 0.003, {"fluorescence": 0.88, "round": 0.08, "empty": 0.04}),
    "splitter": Job(
        2, 16, 30_000, 0.004, {"fluorescence": 0.2, "stained": 0.15, "round": 0.1, "other": 0.35, "clumps": 0.2}
    ),
}


def example(plane, labels):
    truth = TARGET.for_loss(labels, labels > 0)
    return Example(plane.astype(np.float16), truth, np.argwhere(TARGET.landmarks(truth)))


def real_pairs(folder, held_out=False):
    paths = sorted((folder / "train" / "input").iterdir())
    for path in paths[::10] if held_out else [path for number, path in enumerate(paths) if number % 10]:
        labels = read_labels(folder / "train" / "target" / path.name).pixels
        yield read_image(path).pixels, numbered(labels, path.name)


def real_examples(folder, sign):
    for pixels, labels in real_pairs(folder):
        whole = (slice(0, pixels.shape[0]), slice(0, pixels.shape[1]))
        yield example(sign * BY_ITSELF.apply(pixels, BY_ITSELF.measure(frame_of_array(pixels)), whole)[0], labels)


def all_examples(nuclei):
    rng = np.random.default_rng(2018)
    examples = {"round": [], "other": []}
    for number in range(SCENES):
        kind = generated_objects.KINDS[number % len(generated_objects.KINDS)]
        group = "round" if kind is generated_objects.round_things else "other"
        examples[group].append(example(*generated_objects.scene(rng, kind)))
    examples["empty"] = [example(*generated_objects.empty_field(rng)) for _ in range(EMPTY_FIELDS)]
    examples["clumps"] = [example(*generated_objects.scene(rng, generated_objects.clumps)) for _ in range(CLUMPS)]
    examples["fluorescence"] = list(real_examples(nuclei / "fluorescence", 1))
    examples["stained"] = list(real_examples(nuclei / "stained", -1))
    return examples


def random_crop(rng, item):
    """Return a crop at any size, angle and exposure. Some are left on the pixels' grid, with their exact outlines."""
    shape = item.plane.shape
    centre = rng.choice(item.landmarks) if len(item.landmarks) and rng.random() < 0.6 else rng.integers(shape)
    top, left = (centre - rng.integers(CROP, size=2)).clip(0, np.subtract(shape, CROP))
    tile = (slice(top, top + CROP), slice(left, left + CROP))
    if rng.random() < 0.35 or not len(item.landmarks):
        crop = Batch(
            item.plane[tile][None].astype(np.float32),
            TARGET.to_planes(item.truth[tile]),
            np.ones((1, CROP, CROP), bool),
        )
    else:
        view = augment.CropView(tile, shape, CROP, np.exp(rng.uniform(-0.45, 0.45)), rng.uniform(0, 2 * np.pi))
        planes = view.resample(item.plane[view.region][None].astype(np.float32))
        truth = TARGET.with_turned_vectors(TARGET.warp(item.truth[view.region], view.resample), view.turn)
        crop = Batch(planes, truth, view.resample_mask(np.ones(shape, bool)))
    planes = augment.jitter(crop.planes, rng, 2, 0.4, "relative")
    if rng.random() < 0.2:
        planes = augment.unevenly_lit(planes, rng)
    if rng.random() < 0.03:
        planes = augment.with_hot_pixels(planes, BY_ITSELF.limit, rng)
    return augment.turned(crop._replace(planes=planes), rng.integers(8), TARGET)


def with_rough_mask(rng, crop):
    """Add the mask that a model of pixels might give. The image may be faint or noisy, or show only the outline."""
    noise = ndimage.gaussian_filter(rng.standard_normal((CROP, CROP), np.float32), rng.uniform(1.5, 3))
    noise *= rng.choice([0, 0.1, 0.1, 0.3]) * rng.random() / noise.std()
    soft = ndimage.gaussian_filter(crop.truth[0], rng.uniform(0.3, 2))
    image = crop.planes[0]
    if rng.random() < 0.3 and crop.truth[0].any():
        # A poor model follows the brightness, and so leaves holes where an object is pale.
        smooth = ndimage.gaussian_filter(image, 1.2)
        inside = smooth[crop.truth[0] > 0]
        noise += rng.uniform(0.1, 0.35) * (smooth - inside.mean()) / (inside.std() + 0.1)
    mask = soft + noise * np.minimum(1, 5 * soft) > rng.uniform(0.25, 0.55)
    if rng.random() < 0.25:
        image = rng.uniform(1.5, 4) * (soft - soft.mean()) + rng.uniform(0, 0.6) * rng.standard_normal(mask.shape)
    image = image * rng.choice([1, 1, rng.random()]) + rng.choice([0, 0, 0.5]) * rng.standard_normal(mask.shape)
    return crop._replace(planes=np.stack([image, 2.0 * mask - 1]).astype(np.float32))


class Pretraining:
    """The problem that the trainer sees."""

    batched = True

    def __init__(self, network, examples, job, rng):
        self.layout = network.layout
        self.groups = [examples[name] for name in job.shares]
        self.job, self.rng = job, rng
        self.tape = network.tape((BATCH, job.planes, CROP, CROP))

    def next_batch(self):
        rng = self.rng
        groups = [
            self.groups[number] for number in rng.choice(len(self.groups), BATCH, p=list(self.job.shares.values()))
        ]
        crops = [random_crop(rng, group[rng.integers(len(group))]) for group in groups]
        if self.job.planes == 2:
            crops = [with_rough_mask(rng, crop) for crop in crops]
        self.batch = Batch(*map(np.stack, zip(*crops, strict=True)))

    def loss_and_gradient(self, weights):
        loss, errors = TARGET.loss(self.tape.forward(weights, self.batch.planes), self.batch)
        return loss, self.tape.backward(errors)


def pretrained(job, examples):
    rng = np.random.default_rng(2013)
    network = Network(image_cell(pixels=job.planes, nodes=job.nodes, outputs=TARGET.outputs), DEEP)
    problem = Pretraining(network, examples, job, rng)
    with one_blas_thread():
        result = fit(problem, BPTT(rate=job.rate, decay=0.02), network.initial_weights(rng), steps=job.steps)
    curve = np.array([part.mean() for part in np.array_split(result.losses, min(100, len(result.losses)))])
    print(f"{result.stop}; the loss fell from {curve[0]:.3f} to {curve[-1]:.3f}")
    return TrainedNetwork(network, result.weights.astype(np.float32), curve, result.stop)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("--nuclei", type=Path, required=True)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--cache", type=Path, help="A file that keeps the examples for the next job.")
    arguments = parser.parse_args()

    cache = arguments.cache
    examples = pickle.loads(cache.read_bytes()) if cache and cache.exists() else all_examples(arguments.nuclei)
    if cache and not cache.exists():
        cache.write_bytes(pickle.dumps(examples))
    job = JOBS[arguments.job]
    pretrained(job._replace(steps=arguments.steps or job.steps), examples).save(arguments.output)


if __name__ == "__main__":
    main()
