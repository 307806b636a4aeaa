"""Random crops of the training pairs."""

from collections.abc import Sequence

import numpy as np

from ommatid.images.tiles import Tile, round_up
from ommatid.intensity.measurement import Measurement
from ommatid.intensity.moments import robust_moments
from ommatid.intensity.planes import to_planes
from ommatid.intensity.standardisation import Statistics
from ommatid.operators.model import Operator
from ommatid.operators.targets import Batch
from ommatid.training import augment
from ommatid.training.pairs.dataset import Dataset
from ommatid.training.pairs.noise import WhiteNoise
from ommatid.training.recipes import Recipe

# One crop in this many lies around a pixel of a random class, so that rare classes are seen.
_SEEK_ONE_IN = 4
# One in this many lies around a landmark: an object, or a stroke that corrects an earlier model.
_LANDMARK_ONE_IN = 2
# The shares of crops that show a blank image, and a part without objects that is standardised by itself.
# Both are unlike any other crop.
_BLANK_SHARE = 1 / 40
_EMPTY_SHARE = 1 / 8
_TRIES_FOR_EMPTY = 12
_CROWDED_SHARE = 1 / 40
# The shares of crops with hot pixels, with a blanked canvas, and at another exposure.
_HOT_SHARE = 0.1
_CANVAS_SHARE = 0.1
_EXPOSED_SHARE = 0.3
# Where exact shapes are learned, the shares of spoilt crops are smaller by this factor.
_SPOILING_OF_SHAPES = 0.25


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
        self._statistics = dataset.statistics(model.standardisation)
        self._symmetries = symmetries
        self._rng = rng
        self._jitter = jitter and model.standardisation.relative
        self._varied = self._jitter and recipe.varied
        self._zooms = self._varied or (jitter and recipe.mishaps and model.target.is_geometric)
        self._mishaps = recipe.mishaps
        self._spoiling = _SPOILING_OF_SHAPES if model.target.is_geometric else 1.0

        longest = max(max(pair.image.shape[:2]) for pair in dataset.pairs)
        self._side = round_up(min(recipe.crop, longest), model.network.program.alignment)
        self.shape = (recipe.batch, model.standardisation.channels, self._side, self._side)

    def draw(self) -> Batch:
        """Return a new batch."""
        crops = [self._crop(number) for number in range(self.shape[0])]
        planes, truth, counted = zip(*crops, strict=True)
        return Batch(np.stack(planes), np.stack(truth), np.stack(counted))

    def _crop(self, number: int) -> Batch:
        seek = number % _SEEK_ONE_IN == 0 or self._dataset.is_sparse or self._is_on_landmark(number)
        index, tile = self._place(self._sought(number) if seek else None)
        noise = self._dataset.noise
        if noise and self._standardisation.channels == self._dataset.channels:
            crop = self._with_fresh_noise(noise, index, tile)
        elif self._jitter and self._mishaps and not seek and (empty := self._empty_crop()):
            crop = empty
        elif self._jitter and self._mishaps and seek and (crowded := self._crowded_crop(index, tile)):
            crop = crowded
        elif self._zooms and self._rng.random() < 0.5:
            crop = self._zoomed(index, tile)
        else:
            crop = self._plain(index, tile, self._statistics[index])
            if self._mishaps and self._dataset.keeps_tones and self._rng.random() < _EXPOSED_SHARE:
                crop = self._reexposed(crop, self._statistics[index])

        if self._jitter:
            crop = self._jittered(crop)
        if self._jitter and self._mishaps:
            crop = self._with_mishaps(crop)
        symmetry = self._symmetries[int(self._rng.integers(len(self._symmetries)))]
        return augment.turned(crop, symmetry, self._target)

    def _is_on_landmark(self, number: int) -> bool:
        return number % _LANDMARK_ONE_IN == 1 and len(self._dataset.landmarks) > 0

    def _sought(self, number: int) -> np.ndarray | None:
        """Return the pixels around one of which this crop of a batch should lie."""
        if self._is_on_landmark(number):
            return self._dataset.landmarks
        class_pixels = self._dataset.class_pixels
        return class_pixels[self._rng.integers(len(class_pixels))] if class_pixels else None

    def _place(self, pixels: np.ndarray | None) -> tuple[int, Tile]:
        """Return an image's number, and a square in it around one of the ``pixels``, or else anywhere.

        It reaches past an image that is smaller than a crop.
        """
        rng = self._rng
        side = self._side
        if pixels is not None:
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

    def _plain(self, index: int, tile: Tile, statistics: Statistics) -> Batch:
        planes = self._standardisation.apply(self._dataset.pairs[index].image[tile], statistics, tile)
        truth = self._target.to_planes(self._dataset.for_loss[index][tile])
        counted = self._dataset.train_mask[index][tile][None]
        _, rows, columns = planes.shape
        if rows == columns == self._side:
            return Batch(planes, truth, counted)
        # A small image is mirrored as in `apply`, and the margin does not count.
        margin = [(0, 0), (0, self._side - rows), (0, self._side - columns)]
        return Batch(np.pad(planes, margin, "symmetric"), np.pad(truth, margin), np.pad(counted, margin))

    def _empty_crop(self) -> Batch | None:
        """Now and then a part without objects, as it looks when it is cut out and applied alone."""
        blank_class = self._dataset.blank_class
        if blank_class is None or self._rng.random() >= self._spoiling * _EMPTY_SHARE * _SEEK_ONE_IN / (
            _SEEK_ONE_IN - 1
        ):
            return None
        for _ in range(_TRIES_FOR_EMPTY):
            index, tile = self._place(None)
            canvas = self._statistics[index].canvas
            if (self._dataset.encoded[index][tile] == blank_class).all() and not (
                canvas and canvas.covers(*tile).any()
            ):
                planes = to_planes(self._dataset.pairs[index].image[tile], self._standardisation.channels)
                alone = Measurement(robust_moments(planes, self._standardisation.limit))
                return self._plain(index, tile, self._standardisation.statistics(alone))
        return None

    def _crowded_crop(self, index: int, tile: Tile) -> Batch | None:
        """Now and then a part full of objects, as it looks when a whole image is like that."""
        crowding = self._standardisation.crowding
        background = self._dataset.blank_class
        if background is None or not (crowding and any(crowding.polarity)):
            return None
        if self._rng.random() >= self._spoiling * _CROWDED_SHARE * _SEEK_ONE_IN:
            return None
        statistics = self._statistics[index]
        crop = augment.crowded(self._plain(index, tile, statistics), background, self._rng)
        # A crowded image may or may not show enough of its background to be matched.
        if self._standardisation.rule == "matched" and self._rng.random() < 0.5:
            return crop
        values = crop.planes * statistics.scale + statistics.offset
        alone = self._standardisation.statistics(Measurement(robust_moments(values, self._standardisation.limit)))
        return crop._replace(planes=(values - alone.offset) / alone.scale)

    def _zoomed(self, index: int, tile: Tile) -> Batch:
        train_mask = self._dataset.train_mask[index]
        zoom = augment.random_zoom(self._rng)
        rotates = self._target.is_geometric and len(self._symmetries) == len(augment.ALL_SYMMETRIES)
        view = augment.CropView(
            tile, train_mask.shape, self._side, zoom, self._rng.uniform(0, 2 * np.pi) if rotates else 0
        )
        pixels = self._dataset.pairs[index].image[view.region]
        planes = view.resample(self._standardisation.apply(pixels, self._statistics[index], view.region))
        truth = self._target.warp(self._dataset.for_loss[index][view.region], view.resample)
        return Batch(planes, self._target.with_turned_vectors(truth, view.turn), view.resample_mask(train_mask))

    def _with_fresh_noise(self, noise: WhiteNoise, index: int, tile: Tile) -> Batch:
        """Make a pair from any view of a truth. Half are zoomed and, if direction does not matter, rotated."""
        rng = self._rng
        zoom = 1.0
        angle = 0.0
        if rng.random() < 0.5:
            zoom = augment.random_zoom(rng)
            any_direction = len(self._symmetries) == len(augment.ALL_SYMMETRIES)
            angle = rng.uniform(0, 2 * np.pi if any_direction else 0)

        train_mask = self._dataset.train_mask[index]
        view = augment.CropView(tile, train_mask.shape, self._side, zoom, angle)
        clean = self._target.warp(self._dataset.encoded[index][view.region], view.resample)
        if self._mishaps and rng.random() < _EXPOSED_SHARE:
            clean = clean * augment.random_exposure(clean, self._dataset.saturation, rng)
        noisy = np.minimum(noise.added(clean, rng), np.float32(self._dataset.saturation))
        statistics = self._statistics[index]
        return Batch((noisy - statistics.offset) / statistics.scale, clean, view.resample_mask(train_mask))

    def _reexposed(self, crop: Batch, statistics: Statistics) -> Batch:
        """Return both sides of a pair that keeps its tones, as a brighter or dimmer sample would give them."""
        values = crop.planes * statistics.scale + statistics.offset
        gain = augment.random_exposure(values, self._dataset.saturation, self._rng)
        return Batch((gain * values - statistics.offset) / statistics.scale, gain * crop.truth, crop.counted)

    def _jittered(self, crop: Batch) -> Batch:
        rng = self._rng
        rule = self._standardisation.rule
        blank_class = self._dataset.blank_class
        if blank_class is not None and rng.random() < _BLANK_SHARE:
            return Batch(augment.blank(crop.planes.shape, rng), np.full_like(crop.truth, blank_class), crop.counted)
        planes = augment.jitter(crop.planes, rng, self._target.outputs, self._spoiling, rule)
        if self._varied and rule != "fixed" and rng.random() < 0.5:
            planes = augment.unevenly_lit(planes, rng)
        return crop._replace(planes=planes)

    def _with_mishaps(self, crop: Batch) -> Batch:
        """Now and then with what the standardisation leaves of hot pixels, or of a canvas."""
        planes, truth, counted = crop
        if self._rng.random() < self._spoiling * _HOT_SHARE:
            planes = augment.with_hot_pixels(planes, self._standardisation.limit, self._rng)
        if self._rng.random() < self._spoiling * _CANVAS_SHARE:
            strip = augment.random_strip(self._side, self._rng)
            planes = np.where(strip, np.float32(0), planes)
            counted = counted & ~strip
        return Batch(planes, truth, counted)
