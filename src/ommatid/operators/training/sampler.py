"""Random crops of the training pairs."""

from collections.abc import Sequence

import numpy as np

from ommatid.operators.model import Operator
from ommatid.operators.targets import Batch
from ommatid.operators.training import augment
from ommatid.operators.training.dataset import Dataset
from ommatid.operators.training.noise import WhiteNoise
from ommatid.operators.training.recipes import Recipe
from ommatid.tiles import Tile, round_up

# One crop in this many lies around a pixel of a random class, so that rare classes are seen.
_SEEK_ONE_IN = 4
# The share of crops that show a blank image. Standardised by itself, it is unlike any other crop.
_BLANK_SHARE = 1 / 40


class CropSampler:
    """Draws batches for a model. It reads the dataset anew for each, and so follows changes of the labels.

    Each crop is shown under one of the ``symmetries``. With ``jitter``, the crops of a model that
    standardises each image by itself also vary in exposure, focus and noise.

    Attributes
    ----------
    shape : tuple of int
        Of a batch's standardised inputs.
    """

    def __init__(
        self,
        dataset: Dataset,
        model: Operator,
        recipe: Recipe,
        symmetries: Sequence[int],
        rng: np.random.Generator,
        *,
        jitter: bool = True,
    ) -> None:
        self._dataset = dataset
        self._target = model.target
        self._standardisation = model.standardisation
        self._symmetries = symmetries
        self._rng = rng
        self._jitter = jitter and model.standardisation.relative
        self._varied = self._jitter and recipe.varied

        channels = model.standardisation.channels
        self._statistics = [model.standardisation.statistics(moments) for moments in dataset.moments(channels)]
        longest = max(max(pair.image.shape[:2]) for pair in dataset.pairs)
        self._side = round_up(min(recipe.crop, longest), model.network.program.alignment)
        self.shape = (recipe.batch, channels, self._side, self._side)

    def draw(self) -> Batch:
        """A new batch."""
        crops = []
        for number in range(self.shape[0]):
            # With few strokes, a crop anywhere would mostly have nothing to learn from.
            seek = number % _SEEK_ONE_IN == 0 or self._target.sparse
            crops.append(self._crop(*self._place(seek)))
        planes, truth, counted = zip(*crops, strict=True)
        return Batch(np.stack(planes), np.stack(truth), np.stack(counted))

    def _place(self, seek: bool) -> tuple[int, Tile]:
        """An image's number, and a square in it. It reaches past an image that is smaller than a crop."""
        rng = self._rng
        side = self._side
        class_pixels = self._dataset.class_pixels
        if seek and class_pixels:
            pixels = class_pixels[rng.integers(len(class_pixels))]
            index, *pixel = pixels[rng.integers(len(pixels))]
            corner = pixel - rng.integers(side // 8, side - side // 8, 2)
            shape = self._dataset.train_mask[index].shape
        else:
            shares = self._dataset.cumulative_shares
            index = np.searchsorted(shares, rng.random() * shares[-1])
            shape = self._dataset.train_mask[index].shape
            # Reaching past the border, and then moving inside, shows the border pixels often enough.
            corner = rng.random(2) * np.subtract(shape, side / 2) - side / 4
        top = max(0, min(int(corner[0]), shape[0] - side))
        left = max(0, min(int(corner[1]), shape[1] - side))
        return index, (slice(top, top + side), slice(left, left + side))

    def _crop(self, index: int, tile: Tile) -> Batch:
        noise = self._dataset.noise
        if noise and self._standardisation.channels == self._dataset.channels:
            crop = self._with_fresh_noise(noise, index, tile)
        elif self._varied and self._rng.random() < 0.5:
            crop = self._zoomed(index, tile)
        else:
            crop = self._plain(index, tile)
        if self._jitter:
            crop = self._jittered(crop)
        symmetry = self._symmetries[int(self._rng.integers(len(self._symmetries)))]
        return Batch(*(augment.apply_symmetry(part, symmetry) for part in crop))

    def _standardised(self, index: int, tile: Tile) -> np.ndarray:
        return self._standardisation.apply(self._dataset.pairs[index].image[tile], self._statistics[index])

    def _plain(self, index: int, tile: Tile) -> Batch:
        planes = self._standardised(index, tile)
        truth = self._target.to_planes(self._dataset.encoded[index][tile])
        counted = self._dataset.train_mask[index][tile][None]
        _, rows, columns = planes.shape
        if rows == columns == self._side:
            return Batch(planes, truth, counted)
        # A small image is mirrored as in `apply`, and the margin does not count.
        margin = [(0, 0), (0, self._side - rows), (0, self._side - columns)]
        return Batch(np.pad(planes, margin, "symmetric"), np.pad(truth, margin), np.pad(counted, margin))

    def _zoomed(self, index: int, tile: Tile) -> Batch:
        train_mask = self._dataset.train_mask[index]
        view = augment.View(tile, train_mask.shape, self._side, augment.random_zoom(self._rng))
        planes = view.resample(self._standardised(index, view.region))
        truth = self._target.warp(self._dataset.encoded[index][view.region], view.resample)
        return Batch(planes, truth, view.resample_mask(train_mask))

    def _with_fresh_noise(self, noise: WhiteNoise, index: int, tile: Tile) -> Batch:
        """Any view of a truth then makes a pair, so half are zoomed and, if direction does not matter, rotated."""
        zoom = 1.0
        angle = 0.0
        if self._rng.random() < 0.5:
            zoom = augment.random_zoom(self._rng)
            any_direction = len(self._symmetries) == len(augment.ALL_SYMMETRIES)
            angle = self._rng.uniform(0, 2 * np.pi if any_direction else 0)

        train_mask = self._dataset.train_mask[index]
        view = augment.View(tile, train_mask.shape, self._side, zoom, angle)
        clean = self._target.warp(self._dataset.encoded[index][view.region], view.resample)
        statistics = self._statistics[index]
        planes = (noise.added(clean, self._rng) - statistics.offset) / statistics.scale
        return Batch(planes, clean, view.resample_mask(train_mask))

    def _jittered(self, crop: Batch) -> Batch:
        rng = self._rng
        blank_class = self._dataset.blank_class
        if blank_class is not None and rng.random() < _BLANK_SHARE:
            return Batch(augment.blank(crop.planes.shape, rng), np.full_like(crop.truth, blank_class), crop.counted)
        planes = augment.jitter(crop.planes, rng, self._target.class_count)
        if self._varied and rng.random() < 0.5:
            planes = augment.unevenly_lit(planes, rng)
        return crop._replace(planes=planes)
