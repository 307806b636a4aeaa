"""Models in format 1, with what they gave when they were saved. These files never change."""

from pathlib import Path

import numpy as np
import pytest

import ommatid

SAVED = Path(__file__).parent / "saved"
RESULTS = {
    "detector": lambda model, image: np.array(sorted(model.apply(image).boxes.round(2).tolist())),
    "forecaster": lambda model, series: model.apply(series),
    "faces": lambda model, frames: np.array(list(model.scores(frames).values())),
    "network": lambda model, inputs: model.run(inputs),
    "warp": lambda model, parameter: model.movements(float(parameter)),
}


@pytest.mark.parametrize("name", ["operator-mask", "operator-image"])
def test_operators(name):
    expected = np.load(SAVED / f"{name}.npz")
    result = ommatid.load(SAVED / f"{name}.safetensors").apply(expected["input"])
    assert result.dtype == expected["output"].dtype
    assert np.mean(result != expected["output"]) < 0.002  # Processors round differently.


@pytest.mark.parametrize("name", [*RESULTS, "detector-paper"])
def test_the_other_kinds(name, ommatid_command):
    expected = np.load(SAVED / f"{name}.npz")
    result = RESULTS[name.split("-")[0]](ommatid.load(SAVED / f"{name}.safetensors"), expected["input"])
    np.testing.assert_allclose(result, expected["output"], rtol=2e-3, atol=2e-3)
    assert ommatid_command("info", SAVED / f"{name}.safetensors").out.startswith("Kind")
