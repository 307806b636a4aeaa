"""Models of every format, with what they gave when they were saved. These files never change."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors

import ommatid
from ommatid.io import model_file

SAVED = Path(__file__).parent / "saved"
OPERATORS = [
    "operator-mask",
    "operator-image",
    "operator-objects",
    "operator-scribbles",
    "operator-palette",
    "operator-nuclei",
    "operator-channels",
    "operator-instances",
    "operator-volume",
    "operator-denoiser",
    "operator-reduced",
]
RESULTS = {
    "detector": lambda model, image: np.array(sorted(model.apply(image).boxes.round(2).tolist())),
    "forecaster": lambda model, series: model.apply(series),
    "faces": lambda model, frames: np.array(list(model.scores(frames).values())),
    "network": lambda model, inputs: model.run(inputs),
    "registration": lambda model, image: model.estimate(image),
    "warp": lambda model, parameter: model.movements(float(parameter)),
}
OTHERS = [
    *RESULTS,
    "detector-paper",
    "detector-format-2",
    "detector-format-3",
    "forecaster-format-3",
    "network-tiles",
    "network-own",
    "detector-classical",
    "detector-channels",
]


def stored(path):
    """The file's entry as it is written, without any upgrade."""
    with safetensors.safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["ommatid"])


def is_within(old, new):
    """Whether all of the old settings stand in the new ones, which may have more keys."""
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


def content(path):
    with model_file.opened(path) as file:
        return file


@pytest.mark.parametrize("name", OPERATORS)
def test_operators(name):
    expected = np.load(SAVED / f"{name}.npz")
    result = ommatid.load(SAVED / f"{name}.safetensors").apply(
        expected["input"], axes="ZYX" if "volume" in name else None
    )
    assert result.dtype == expected["output"].dtype
    assert np.mean(result != expected["output"]) < 0.002  # Processors round differently.


@pytest.mark.parametrize("name", OTHERS)
def test_the_other_kinds(name, ommatid_command):
    expected = np.load(SAVED / f"{name}.npz")
    result = RESULTS[name.split("-")[0]](ommatid.load(SAVED / f"{name}.safetensors"), expected["input"])
    np.testing.assert_allclose(result, expected["output"], rtol=2e-3, atol=2e-3)
    assert ommatid_command("info", SAVED / f"{name}.safetensors").out.startswith("Kind")


@pytest.mark.parametrize("name", OPERATORS + OTHERS)
def test_saving_again_loses_no_key_and_renames_none(name, tmp_path):
    ommatid.load(SAVED / f"{name}.safetensors").save(tmp_path / "again")
    original, again = stored(SAVED / f"{name}.safetensors"), stored(tmp_path / "again")
    assert again["format"] == model_file.FORMAT_VERSION
    assert is_within(original["settings"], again["settings"])
    assert content(tmp_path / "again").checksum() == content(SAVED / f"{name}.safetensors").checksum()


def test_a_forecaster_without_intervals_says_so_after_it_is_saved_again(tmp_path):
    series = np.load(SAVED / "forecaster.npz")["input"]
    ommatid.load(SAVED / "forecaster.safetensors").save(tmp_path / "again")
    model = ommatid.load(tmp_path / "again")
    assert "coverage" not in model.score(series)
    with pytest.raises(ommatid.InputError, match="intervals; train it again"):
        model.bounds(series)


def test_an_unknown_kind_of_target_is_refused(tmp_path):
    file = content(SAVED / "operator-mask.safetensors")
    settings = file.settings | {"coding": file.settings["coding"] | {"kind": "holograms"}}
    replace(file, settings=settings).write(tmp_path / "model")
    with pytest.raises(ommatid.InputError, match=r"kind 'holograms'.*upgrade ommatid"):
        ommatid.load(tmp_path / "model")


@pytest.mark.parametrize("name", ["detector-format-3", "detector-paper", "forecaster-format-3", "network"])
def test_an_array_of_the_wrong_shape_is_refused(name, tmp_path):
    file = content(SAVED / f"{name}.safetensors")
    for key in file.arrays.keys() - {"losses", "validation_losses"}:
        replace(file, arrays=file.arrays | {key: np.repeat(file.arrays[key], 2, axis=-1)}).write(tmp_path / "model")
        with pytest.raises(ommatid.InputError, match="damaged"):
            ommatid.load(tmp_path / "model")
