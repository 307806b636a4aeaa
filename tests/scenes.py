"""Generated pictures for the tests."""

import numpy as np
from scipy import ndimage
from skimage import draw


def clouds(seed, shape=(96, 96), size=2.0):
    """Smooth random grey in 0..1."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), size)
    return (0.5 + 0.18 * field / (field.std() or 1)).clip(0, 1)


def as_bytes(image):
    return np.rint(255 * np.clip(image, 0, 1)).astype(np.uint8)


def discs(seed, shape=(96, 96), count=8, radius=6):
    """Numbered discs."""
    rng, labels = np.random.default_rng(seed), np.zeros(shape, np.uint16)
    for number in range(1, count + 1):
        labels[draw.disk(rng.random(2) * shape, radius, shape=shape)] = number
    return labels


def photograph(mask, seed):
    """Bright objects on a noisy ground, in 8 bits."""
    return as_bytes(0.3 + 0.35 * (mask > 0) + np.random.default_rng(seed).normal(0, 0.06, mask.shape))


def page(seed, shape=(128, 128)):
    """A stained page with pen strokes, and its black-on-white truth."""
    rng, ink = np.random.default_rng(seed), np.abs(clouds(seed, shape, 3) - 0.5) < 0.025
    ink &= clouds(seed + 100, shape, 8) > 0.45
    paper = rng.uniform(0.6, 0.85) + 0.25 * (clouds(seed + 200, shape, 12) - 0.5)
    scan = paper * (1 - rng.uniform(0.4, 0.7) * ndimage.gaussian_filter(ink * 1.0, 0.6)) + rng.normal(0, 0.015, shape)
    return as_bytes(scan), as_bytes(~ink)


def nuclei(seed, side=128, count=14, gain=1):
    """Blurred discs in 12 bits of 16, as a fluorescence camera gives them, and their mask."""
    mask = discs(seed, (side, side), count, radius=7) > 0
    light = 300 + 600 * gain * ndimage.gaussian_filter(mask * 1.0, 1.2)
    return np.random.default_rng(seed).normal(light, 40).clip(0).astype(np.uint16), mask


def dice(result, truth):
    return 200 * np.sum((result > 0) & (truth > 0)) / (np.sum(result > 0) + np.sum(truth > 0))


def chessboard(blemishes=0, seed=0):
    """Squares of 16 pixels, with some grey marks."""
    rows, columns = np.indices((300, 300)) // 16
    board = (rows + columns) % 2 * 1.0
    for row, column in np.random.default_rng(seed).integers(50, 240, (blemishes, 2)):
        board[row : row + 7, column : column + 10] = 0.5
    return ndimage.gaussian_filter(board, 1)


def beads():
    """Two equal spots of height 1."""
    scene = np.zeros((200, 200))
    scene[[80, 120], [75, 130]] = 8 * np.pi
    return ndimage.gaussian_filter(scene, 2)


def shifted(scene, shift, side):
    """The middle of a scene, once that has moved by (x, y)."""
    top, left = (np.array(scene.shape) - side) // 2
    return ndimage.shift(scene, shift[::-1], mode="reflect")[top : top + side, left : left + side]


def strokes_on(classes, every=16):
    """The classes, from 1, along every so many rows, and 0 elsewhere. Strokes keep off the outlines."""
    is_inside = ndimage.minimum_filter(classes, 3) == ndimage.maximum_filter(classes, 3)
    on_row = np.arange(len(classes))[:, None] % every == 3
    return (classes * (is_inside & on_row)).astype(np.uint8)


def pairs_of_discs(seed, side=192):
    """Numbered discs of radius 8 that touch in pairs, one pair in each square of 40 pixels."""
    rng, labels = np.random.default_rng(seed), np.zeros((side, side), np.uint16)
    for centre in 36 + 40 * np.array(list(np.ndindex(side // 40, side // 40))):
        angle = rng.uniform(0, np.pi)
        for along in (-7, 7):
            place = centre + rng.integers(-1, 2) + along * np.array([np.sin(angle), np.cos(angle)])
            labels[draw.disk(place, 8, shape=labels.shape)] = labels.max() + 1
    return labels


def balls(centres, shape, radius=7, aspect=1):
    """Numbered balls in a volume whose planes are ``aspect`` pixels apart. Centres are in pixels."""
    places = np.moveaxis(np.indices(shape), 0, -1) * [aspect, 1, 1]
    distances = np.linalg.norm(places[..., None, :] - np.array(centres), axis=-1)
    return np.where(distances.min(axis=-1) < radius, 1 + distances.argmin(axis=-1), 0).astype(np.uint16)


def foam(seed, shape=(40, 64, 64), noise=0.12):
    """A volume with thin dark walls in all directions, and their mask."""
    walls = np.abs(clouds(seed, shape, 4) - 0.5) < 0.035
    grey = 0.6 - 0.25 * ndimage.gaussian_filter(1.0 * walls, 0.6) + np.random.default_rng(seed).normal(0, noise, shape)
    return as_bytes(grey), walls
