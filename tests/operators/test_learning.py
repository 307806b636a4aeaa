"""What the default settings must learn."""

import numpy as np
import pytest
from scenes import as_bytes, clouds, discs, page, photograph
from scipy import ndimage

import ommatid


def quick(pairs, **options):
    inputs, targets = zip(*pairs, strict=True)
    return ommatid.train(inputs, targets, effort="quick", **options)


@pytest.mark.slow
def test_a_page_model_reads_faint_pages_and_leaves_blank_ones_alone():
    model = quick(page(seed) for seed in range(4))
    scan, truth = page(9)
    assert model.score(scan, truth)["dice"] > 90
    assert model.score(as_bytes(0.45 + scan / 510), truth)["dice"] > 88
    for noise in (2, 5):
        blank = np.random.default_rng(0).normal(200, noise, (200, 200)).astype(np.uint8)
        assert np.mean(model.apply(blank) == 0) < 0.005


@pytest.mark.slow
def test_absolute_brightness():
    images = [as_bytes(clouds(seed) * exposure) for seed, exposure in enumerate((0.7, 0.9, 1.2, 0.8, 1.1))]
    model = quick((image, image > 0.4 * 255) for image in images[:3])
    for image in images[3:]:
        assert np.mean(model.apply(image) == (image > 0.4 * 255)) > 0.99


@pytest.mark.slow
def test_a_filter_with_a_direction():
    def pair(seed):
        image = as_bytes(clouds(seed, size=1.2))
        return image, as_bytes(0.5 + ndimage.correlate(image / 255, [[-1, -0.5, 0], [-0.5, 0, 0.5], [0, 0.5, 1]]))

    model = quick(map(pair, range(3)))
    assert model.score(*pair(9))["psnr"] > 35
    assert set(model.summary.symmetries) <= {0, 4}  # It is its own transpose.


@pytest.mark.slow
def test_a_class_on_one_percent_of_the_pixels():
    def pair(seed):
        labels = (discs(seed, (160, 160), 12, 12) > 0).astype(np.uint8)
        labels[discs(seed + 50, (160, 160), 6, 3.7) > 0] = 2
        noise = np.random.default_rng(seed).normal(0, 0.08, labels.shape)
        return as_bytes(np.array([0.3, 0.7, 0.5])[labels] + noise), labels

    model, (image, labels) = quick(map(pair, range(3))), pair(9)
    found, true = model.apply(image) == 2, labels == 2
    assert true.mean() < 0.011
    assert 2 * (found & true).sum() / (found.sum() + true.sum()) > 0.85
    assert len(model.summary.symmetries) == 8


@pytest.mark.slow
def test_colour_is_used_where_it_matters():
    def pair(seed):
        red, green = discs(seed) > 0, discs(seed + 50) > 0
        colours = np.array([[90, 90, 90], [200, 100, 100], [70, 165, 100]])[np.where(red, 1, 2 * green)]
        return as_bytes(colours / 255 + np.random.default_rng(seed).normal(0, 0.04, colours.shape)), red

    grey = photograph(np.zeros((40, 40)), 0), np.zeros((40, 40), bool)
    assert quick([*map(pair, range(3)), grey]).score(*pair(9))["dice"] > 95


@pytest.mark.slow
def test_scribbles_and_going_on_with_a_new_class():
    def scene(seed):
        labels = np.where(discs(seed + 50, count=4) > 0, 3, 1 + (discs(seed) > 0)).astype(np.uint8)
        image = as_bytes(
            np.array([0, 0.5, 0.8, 0.2])[labels] + np.random.default_rng(seed).normal(0, 0.06, labels.shape)
        )
        return image, labels, labels * (np.arange(96) % 16 == 3)[:, None]

    scenes, (image, labels, _) = list(map(scene, range(3))), scene(9)
    first = quick(((image, strokes * (strokes < 3)) for image, _, strokes in scenes), kind="scribbles")
    assert set(np.unique(first.apply(image))) == {1, 2}
    second = quick(((image, strokes) for image, _, strokes in scenes), start=first)
    assert second.score(image, labels)["dice"] > 93


@pytest.mark.slow
@pytest.mark.parametrize(
    "design",
    [{"core": "gmlp", "nodes": 6}, {"core": "elman-feedback", "trainer": "ekf", "iterations": 2, "neighbours": 4}],
    ids=["gmlp", "ekf"],
)
def test_other_cores_and_trainers(brief, design):
    model = quick(
        ((photograph(discs(seed), seed), discs(seed) > 0) for seed in range(2)), design=ommatid.Design(**design)
    )
    assert model.network.cell.core == design["core"]
    assert model.score(photograph(discs(9), 9), discs(9) > 0)["dice"] > 90
