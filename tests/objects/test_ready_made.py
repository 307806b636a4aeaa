"""The ready-made model of nuclei, and the weights that come with the package."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scenes import balls, pairs_of_discs
from scipy import ndimage
from skimage import segmentation

import ommatid
from ommatid import InputError
from ommatid.images.calibration import Calibration
from ommatid.io import Image, read_labels, write_image

LABELS = pairs_of_discs(0)


def glowing(labels, scale=1, seed=0):
    """Return nuclei with some texture at a magnification, in 16 bits."""
    rng = np.random.default_rng(seed)
    levels = np.append(0, rng.uniform(500, 900, labels.max()))
    texture = 1 + ndimage.gaussian_filter(rng.normal(0, 0.4, labels.shape), 1.2)
    texture[segmentation.find_boundaries(labels, mode="inner")] *= 0.6
    light = ndimage.zoom(ndimage.gaussian_filter(levels[labels] * texture, 0.8), scale, order=1)
    return rng.poisson(200 + light).astype(np.uint16)


@pytest.mark.parametrize("scale", [0.5, 1, 3, 6])
def test_it_finds_the_size_and_says_so(scale, caplog):
    with caplog.at_level("INFO"):
        scores = ommatid.pretrained("nuclei").score(glowing(LABELS, scale), ndimage.zoom(LABELS, scale, order=0))
    assert scores["f1"] > 90
    printed = float(caplog.text.split("--scale ")[1].strip(".\n"))
    assert printed == pytest.approx(scale, rel=0.3)
    model, image = ommatid.pretrained("nuclei"), glowing(LABELS, scale)
    np.testing.assert_array_equal(model.apply(image), model.apply(image, scale=printed))


def test_the_size_is_found_once_for_a_run_and_may_be_overruled(caplog):
    model = ommatid.pretrained("Nuclei")
    images = [glowing(0 * LABELS, 3), glowing(LABELS, 3)]
    with caplog.at_level("INFO"):
        assert [len(objects) for objects in model.find_objects(images)] == [0, LABELS.max()]
        assert model.score(images[1], ndimage.zoom(LABELS, 3, order=0), scale=20)["f1"] < 50
    assert caplog.text.count("--scale") == 1


def test_types_and_exposures_change_no_count():
    image = glowing(LABELS)
    forms = [image, 16 * image, (image // 8).astype(np.uint8), image / 7.0, image.astype(np.int32)]
    assert {int(labels.max()) for labels in ommatid.pretrained("nuclei").apply(forms)} == {LABELS.max()}


def test_an_empty_field_has_no_nuclei():
    for image in (glowing(0 * LABELS), np.zeros((50, 50), np.uint8), np.ones((1, 1), np.uint8)):
        assert not ommatid.pretrained("nuclei").apply(image).any()


def test_movies_and_volumes():
    model = ommatid.pretrained("nuclei")
    movie = np.stack([glowing(0 * LABELS, 2), glowing(LABELS, 2), glowing(LABELS, 2, 1)])
    assert model.apply(movie, axes="TYX").max(axis=(1, 2)).tolist() == [0, LABELS.max(), LABELS.max()]
    volume = balls([(14, 20, 20), (16, 50, 60), (34, 25, 60)], (24, 80, 90), 9, aspect=2)
    assert len(model.find_objects(glowing(volume), spacing=(2, 1, 1))) == 3


def test_every_frame_of_a_short_movie_tells_the_size(caplog):
    movie = np.stack([np.zeros_like(glowing(LABELS, 3)), glowing(LABELS, 3), glowing(LABELS, 3, 1)])
    with caplog.at_level("INFO"):
        ommatid.pretrained("nuclei").apply(movie, axes="TYX")
    assert float(caplog.messages[0].split("--scale ")[1].strip(".")) == pytest.approx(3, rel=0.3)


def test_commands_take_the_name_unless_a_file_has_it(ommatid_command):
    write_image("nuclei/a.tif", glowing(LABELS, 3))
    Path("nuclei/broken.tif").write_bytes(b"II*")
    done = ommatid_command("apply", "nuclei", "nuclei", "-o", "out", "--table", "t.csv")
    assert done.status == 1
    assert done.err.count("--scale") == done.err.count("broken.tif") == 1
    assert len(pd.read_csv("t.csv")) == read_labels("out/a.tif").pixels.max() == LABELS.max()
    described = ommatid_command("info", "nuclei").out
    assert "BBBC038" in described
    assert "not for" in described
    with pytest.raises(InputError, match="choose from nuclei"):
        ommatid.pretrained("cells")


def test_a_file_goes_before_the_name_and_a_saved_copy_still_finds_the_size(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ommatid.load("nuclei").save("copy")
    assert ommatid.load("copy").apply(glowing(LABELS, 4)).max() == LABELS.max()
    Path("nuclei").write_text("notes")
    with pytest.raises(InputError, match="not an ommatid model"):
        ommatid.load("nuclei")


def test_files_that_state_other_pixel_sizes_share_one_true_size(caplog):

    images = [
        Image(glowing(LABELS, scale), "YX", calibration=Calibration().with_microns(dict.fromkeys("XY", 0.8 / scale)))
        for scale in (1, 1, 4)
    ]
    model = ommatid.pretrained("nuclei")
    with caplog.at_level("INFO"):
        found = model.apply(images)
    printed = float(caplog.messages[0].split("--scale ")[1].strip("."))
    assert [labels.max() for labels in found] == [LABELS.max()] * 3
    np.testing.assert_array_equal(found[2], model.apply(images[2], scale=4 * printed))


def test_a_file_that_states_an_absurd_size_fails_alone(ommatid_command):
    for name, side in (("a", 0.5), ("b", 0.5), ("c", 500)):
        calibration = Calibration().with_microns({"X": side, "Y": side})
        write_image(f"in/{name}.tif", Image(glowing(LABELS), "YX", calibration=calibration))
    assert "c.tif states pixels" in ommatid_command("apply", "nuclei", "in", "-o", "out").err
    assert sorted(path.name for path in Path("out").glob("*.tif")) == ["a.tif", "b.tif"]


@pytest.mark.slow
def test_training_goes_on_from_it_at_the_size_of_the_labels():
    labels = ndimage.zoom(LABELS, 3, order=0)
    model = ommatid.train(glowing(LABELS, 3), labels, start="nuclei", effort="instant")
    assert (model.magnification.finds_scale, model.summary.about) == (False, "")
    assert model.score(glowing(LABELS, 3, 1), labels)["f1"] > 95


def test_all_shipped_weights_are_under_a_megabyte():
    sizes = [path.stat().st_size for path in Path(ommatid.__file__).parent.rglob("*.safetensors")]
    assert len(sizes) == 5
    assert sum(sizes) < 10**6
