import numpy as np
import pytest

import ommatid
from ommatid import metrics
from ommatid.warps import learn_registration, learn_warp, movements, resample

PICTURE = np.arange(1, 50).reshape(7, 7)


@pytest.mark.parametrize("mapping", ["inverse", "forward"])
def test_exact_transforms(mapping):
    def moved(kind, parameter):
        return resample(PICTURE, movements(kind, parameter, (7, 7), mapping), mapping)

    np.testing.assert_array_equal(moved("rotation", 90), np.rot90(PICTURE))
    np.testing.assert_array_equal(moved("translation", 2), np.pad(PICTURE, [(0, 0), (2, 0)])[:, :7])
    np.testing.assert_array_equal(moved("scaling", 3)[::3, ::3], PICTURE[2:5, 2:5])
    assert (moved("scaling", 3) == 0).any() == (mapping == "forward")


@pytest.mark.parametrize(("encoding", "mapping"), [("movement", "inverse"), ("position", "forward")])
def test_a_learned_rotation_serves_unseen_angles_and_saves(encoding, mapping, tmp_path):
    learn_warp("rotation", range(0, 21, 4), (9, 9), encoding=encoding, mapping=mapping).save(tmp_path / "warp")
    warp = ommatid.load(tmp_path / "warp")
    np.testing.assert_allclose(warp.movements(13), movements("rotation", 13, (9, 9), mapping), atol=0.05)
    assert (
        metrics.accuracy(
            warp.apply(PICTURE, 13, padding=1),
            resample(np.pad(PICTURE, 1), movements("rotation", 13, (9, 9), mapping), mapping),
        )
        > 95
    )
    with pytest.raises(ommatid.InputError, match=r"from 0\.0 to 20"):
        warp.movements(45)
    with pytest.raises(ommatid.InputError, match="learned for"):
        warp.apply(PICTURE, 10)


def test_rounded_targets_are_whole_pixels():
    options = {"steps": 60, "precision": 0.01}
    assert learn_warp("translation", [0.3], (1, 5), rounded=True, **options).movements(0.3)[0].mean() == pytest.approx(
        0, abs=0.05
    )
    assert learn_warp("translation", [0.3], (1, 5), **options).movements(0.3)[0].mean() == pytest.approx(-0.3, abs=0.05)


def test_registration_in_two_stages(tmp_path):
    y, x = np.indices((9, 15))

    def blob(shift):
        return np.exp(-((y - 4) ** 2 + (x - 3 - shift) ** 2) / 4)

    shifts = np.arange(8)
    learn_registration("translation", list(map(blob, shifts)), -shifts).save(tmp_path / "model")
    model = ommatid.load(tmp_path / "model")
    assert [model.estimate(blob(shift)) for shift in (1.5, 5.5)] == pytest.approx([-1.5, -5.5], abs=0.3)
    np.testing.assert_allclose(model.apply(blob(4)), blob(0), atol=0.01)
    with pytest.raises(ommatid.InputError, match=r"scale them to 0\.\.1"):
        model.apply(255 * blob(4))
