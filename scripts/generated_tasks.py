"""Generated pictures with their classes, and strokes as a person might paint on them. Nothing here reads an image."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

SIDE = 128
SHAPE = (SIDE, SIDE)
GRID = np.indices(SHAPE).astype(np.float32)


class Scene(NamedTuple):
    """Each pixel's class, with 0 for the ground; its object's number; and for thin structures, its tone."""

    classes: np.ndarray
    objects: np.ndarray
    tone: np.ndarray | None = None


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def clouds(rng, sigma, angle=None):
    """Filtered noise of deviation 1. Two sigmas stretch it, by default along a random direction."""
    along, across = np.broadcast_to(sigma, 2)
    angle = rng.uniform(0, np.pi) if angle is None else angle
    down, right = np.fft.fftfreq(SIDE)[:, None], np.fft.rfftfreq(SIDE)
    u = along * (np.cos(angle) * right + np.sin(angle) * down)
    v = across * (np.cos(angle) * down - np.sin(angle) * right)
    spectrum = np.fft.rfft2(rng.standard_normal(SHAPE)) * np.exp(-2 * np.pi**2 * (u**2 + v**2))
    spectrum[0, 0] = 0
    field = np.fft.irfft2(spectrum)
    return (field / field.std()).astype(np.float32)


def warped_grid(rng, strength):
    return GRID + strength * np.array([clouds(rng, rng.uniform(5, 12)) for _ in range(2)])


def voronoi(rng, count):
    """Each pixel's nearest seed, in wavy cells of uneven size."""
    seeds = rng.uniform(-10, SIDE + 10, (count, 2))
    crowd = rng.uniform(0, SIDE, 2) + rng.normal(0, 20, (rng.integers(count // 2 + 1), 2))
    points = warped_grid(rng, rng.uniform(1, 4)).reshape(2, -1).T
    return KDTree(np.vstack([seeds, crowd])).query(points)[1].reshape(SHAPE)


def regions(rng):
    objects = voronoi(rng, rng.integers(5, 25))
    class_count = rng.choice([2, 2, 3, 4])
    return Scene(rng.integers(class_count, size=objects.max() + 1)[objects], objects)


def ellipses(rng, count, radius, core=0.0):
    """Numbered wavy ellipses, later ones on top; and where a core, that share of their size, lies in them."""
    objects = np.zeros(SHAPE, int)
    cores = np.zeros(SHAPE, bool)
    down, right = warped_grid(rng, radius * rng.uniform(0, 0.15))
    longest = rng.choice([0.15, 0.3, 0.8])
    for number in range(1, count + 1):
        row, column = rng.uniform(0, SIDE, 2)
        angle = rng.uniform(0, np.pi)
        size = radius * np.exp(rng.normal(0, 0.2))
        stretch = np.exp(rng.uniform(0, longest))
        u = (np.cos(angle) * (right - column) + np.sin(angle) * (down - row)) / (size * stretch)
        v = (np.cos(angle) * (down - row) - np.sin(angle) * (right - column)) / (size / stretch)
        inside = u**2 + v**2 < 1
        objects[inside] = number
        if core:
            off_u, off_v = rng.uniform(-0.6, 0.6, 2) * (1 - core)
            cores[inside] = (np.hypot(u - off_u, v - off_v) < core * rng.uniform(0.8, 1.15))[inside]
    return objects, cores


def blobs(rng):
    radius = log_uniform(rng, 3.5, 22)
    cover = log_uniform(rng, 0.05, 0.55)
    objects, _ = ellipses(rng, int(np.clip(cover * SIDE**2 / (np.pi * radius**2), 2, 90)), radius)
    return Scene((objects > 0).astype(int), objects)


def bodies_with_cores(rng):
    radius = rng.uniform(11, 34)
    count = max(2, int(rng.uniform(0.2, 0.55) * SIDE**2 / (np.pi * radius**2)))
    objects, cores = ellipses(rng, count, radius, core=rng.uniform(0.45, 0.78))
    return Scene((objects > 0).astype(int) + cores, objects)


def curves(rng, count, length, wiggle):
    """A mask of smooth lines, one pixel wide."""
    lines = np.zeros(SHAPE, bool)
    for _ in range(count):
        turning = ndimage.gaussian_filter1d(rng.normal(size=2 * length), 10) * 3 * wiggle
        heading = rng.uniform(0, 2 * np.pi) + np.cumsum(turning)
        path = np.cumsum([np.sin(heading), np.cos(heading)], axis=1) / 2
        rows, columns = np.rint(path - path.mean(axis=1, keepdims=True) + rng.uniform(0, SIDE, (2, 1))).astype(int)
        inside = (rows >= 0) & (rows < SIDE) & (columns >= 0) & (columns < SIDE)
        lines[rows[inside], columns[inside]] = True
    return lines


def thickened(rng, lines, width):
    """How much of each pixel lines of about that width cover."""
    radius = width / 2 * np.exp(rng.uniform(0, 0.3) * clouds(rng, 6))
    return np.clip(radius - ndimage.distance_transform_edt(~lines) + 0.3, 0, 1)


def thin_scene(rng, lines, look_alikes, objects):
    """Lines of tone 1, which fade here and there, among fainter ones and specks."""
    width = rng.uniform(2, 7)
    cover = thickened(rng, lines, width)
    # People often outline a line a little wider than it looks.
    seen = cover if rng.random() < 0.5 else ndimage.grey_erosion(cover, 2) * 0.7 + 0.3 * cover
    tone = seen * np.exp(rng.uniform(0, 0.3) * clouds(rng, rng.uniform(3, 12))).clip(0.3, 1.4)
    faint = ndimage.gaussian_filter(thickened(rng, look_alikes, width * rng.uniform(0.4, 1.1)), rng.uniform(0, 1.5))
    tone = np.maximum(tone, rng.uniform(0.05, 0.6) * faint)
    if rng.random() < 0.6:
        specks, _ = ellipses(rng, int(log_uniform(rng, 3, 120)), log_uniform(rng, 1.2, 3))
        tone = np.maximum(tone, rng.uniform(0.2, 0.8) * ndimage.gaussian_filter(1.0 * (specks > 0), 0.7))
    if rng.random() < 0.4:
        stains, _ = ellipses(rng, rng.integers(1, 4), rng.uniform(6, 18))
        tone = np.maximum(tone, rng.uniform(0.2, 0.7) * ndimage.gaussian_filter(1.0 * (stains > 0), rng.uniform(1, 4)))
    return Scene((cover > 0.5).astype(int), objects, tone)


def walls(rng):
    objects = voronoi(rng, rng.integers(4, 26))
    lines = ndimage.grey_dilation(objects, 2) != objects
    return thin_scene(rng, lines, curves(rng, rng.integers(3, 30), rng.integers(6, 25), 0.15), objects)


def long_curves(rng):
    wiggle = rng.uniform(0.005, 0.05)
    lines, look_alikes = (curves(rng, rng.integers(2, 8), rng.integers(60, 200), wiggle) for _ in range(2))
    return thin_scene(rng, lines, look_alikes, np.zeros(SHAPE, int))


def handwriting(rng):
    wiggle = rng.uniform(0.06, 0.2)
    lines, look_alikes = (curves(rng, rng.integers(3, 14), rng.integers(25, 80), wiggle) for _ in range(2))
    return thin_scene(rng, lines, look_alikes, np.zeros(SHAPE, int))


KINDS = (regions, blobs, bodies_with_cores, walls, long_curves, handwriting)


def texture(rng, strength):
    sigma = log_uniform(rng, 0.4, 4)
    field = clouds(rng, (sigma * rng.uniform(2, 5), sigma / 1.5) if rng.random() < 0.2 else sigma)
    if rng.random() < 0.3:
        field = rng.choice([-1, 1]) * (np.maximum(field - rng.uniform(0, 1), 0) * 2 - 0.4)  # Grains.
    return strength * field


def luminance(rng, scene):
    classes = scene.classes
    class_count = classes.max() + 1
    by_texture = scene.tone is None and rng.random() < 0.17
    tone = scene.tone
    if by_texture:
        tone = rng.normal(0, 0.04, class_count)[classes]
    elif tone is None and rng.random() < 0.6:
        tone = np.array([0, 1, rng.uniform(1.5, 3), rng.uniform(-1.5, -0.6)])[classes]
    elif tone is None:
        tone = rng.permutation(np.cumsum(rng.uniform(0.5, 1.3, class_count)))[classes]

    own_tones = rng.normal(0, rng.uniform(0, 0.1 if by_texture else 0.25), (scene.objects.max() + 1, class_count))
    picture = tone + own_tones[scene.objects, classes] * (1 if scene.tone is None else 0.5)
    by_direction = by_texture and rng.random() < 0.25
    grain, angle = log_uniform(rng, 0.5, 1.5), rng.uniform(0, np.pi)
    for label in range(class_count):
        if by_direction:
            field = 0.4 * clouds(rng, (4 * grain, grain), angle + np.pi * label / class_count)
        else:
            field = texture(rng, log_uniform(rng, 0.12, 0.6) if by_texture else log_uniform(rng, 0.03, 0.42))
        picture = picture + field * (classes == label)
    if scene.tone is None and not by_texture and rng.random() < 0.4:
        # Fainter things lie about on the ground.
        debris, _ = ellipses(rng, rng.integers(2, 20), log_uniform(rng, 2, 14))
        picture += rng.uniform(0.1, 0.45) * (debris > 0) * (classes == 0)
    return picture


def colour(rng, scene, brightness):
    """A plane of colour. It differs between materials and objects, drifts, and partly follows the brightness."""
    class_count = scene.classes.max() + 1
    plane = rng.uniform(0, 1) * rng.normal(size=class_count)[scene.classes] + rng.normal(0, 0.6) * brightness
    plane += rng.normal(0, rng.uniform(0, 0.4), scene.objects.max() + 1)[scene.objects]
    plane += rng.uniform(0, 0.7) * clouds(rng, rng.uniform(10, 30)) + texture(rng, rng.uniform(0, 0.2))
    return plane / plane.std()


def photograph(rng, scene):
    """Luminance and two planes of colour, centred, and divided by the deviation of luminance."""
    brightness = luminance(rng, scene)
    planes = np.zeros((3, *SHAPE), np.float32)
    planes[0] = brightness + 0.3 * rng.random() ** 2 * clouds(rng, rng.uniform(15, 40))
    if rng.random() < 0.55:
        strength = log_uniform(rng, 0.05, 0.7) * brightness.std()
        planes[1:] = [strength * rng.uniform(0.3, 1) * colour(rng, scene, brightness / brightness.std()) for _ in "uv"]
    planes = ndimage.gaussian_filter(planes, rng.uniform(0.3, 1.4), axes=(1, 2))
    noise = (0.8 if rng.random() < 0.1 else 0.3) * rng.random() ** 2 * rng.standard_normal(planes.shape)
    planes += noise * np.where(planes.any(axis=(1, 2)), [1, 0.3, 0.3], 0)[:, None, None]
    planes -= planes.mean(axis=(1, 2), keepdims=True)
    return planes / planes[0].std()


def stroke(rng, allowed, length):
    """The flat places of a wandering line, one pixel wide, that bends to stay on the ``allowed`` pixels."""
    place = np.array(np.unravel_index(rng.choice(np.flatnonzero(allowed)), allowed.shape), float)
    heading, bend = rng.uniform(0, 2 * np.pi), rng.normal(0, 0.04)
    path = [place]
    for _ in range(length):
        for turn in (0, 0.4, -0.4, 0.8, -0.8):
            ahead = place + np.array([np.sin(heading + turn), np.cos(heading + turn)])
            row, column = round(ahead[0]), round(ahead[1])
            if 0 <= row < allowed.shape[0] and 0 <= column < allowed.shape[1] and allowed[row, column]:
                place, heading = ahead, heading + turn + bend
                path.append(place)
                break
        else:
            break
    return np.ravel_multi_index(np.rint(path).astype(int).T, allowed.shape)


def well_inside(mask):
    """Where a careful person would paint: off the edge, if that leaves enough."""
    inner = ndimage.binary_erosion(mask)
    return inner if inner.sum() > 0.15 * mask.sum() else mask


class Task(NamedTuple):
    """Planes of shape (3, SIDE, SIDE), their classes, and for each class some strokes as flat places."""

    planes: np.ndarray
    classes: np.ndarray
    strokes: list[list[np.ndarray]]


def task(rng, kind, strokes_a_class=8):
    while True:
        scene = kind(rng)
        counts = np.bincount(scene.classes.ravel())
        if len(counts) > 1 and counts.min() > 0.015 * SIDE**2:
            break
    strokes = []
    for label in range(len(counts)):
        allowed = well_inside(scene.classes == label)
        strokes.append([stroke(rng, allowed, rng.integers(8, 40)) for _ in range(strokes_a_class)])
    return Task(photograph(rng, scene).astype(np.float16), scene.classes.astype(np.int8), strokes)
