import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from scenes import as_bytes, clouds

import ommatid
from ommatid.training.recipes import Design, find_recipe

SAVED = Path(__file__).parents[1] / "saved"


def run(path, image):
    onnx.checker.check_model(path, full_check=True)
    planes = np.moveaxis(np.atleast_3d(image), 2, 0)[None] / np.float32(255)
    return [
        np.moveaxis(own[0], 0, 2)
        for own in pytest.importorskip("onnxruntime").InferenceSession(path).run(None, {"image": planes})
    ]


@pytest.mark.parametrize("shape", [(1, 1), (3, 64), (101, 77)])
def test_the_command(ommatid_command, shape):
    for name in ("mask", "image"):
        model = ommatid.load(SAVED / f"operator-{name}.safetensors")
        image = np.dstack([as_bytes(clouds(seed, shape)) for seed in range(model.standardisation.channels)])
        assert not ommatid_command("export", SAVED / f"operator-{name}.safetensors", "-o", "model.onnx").status
        result, *probabilities = run("model.onnx", image)
        assert np.mean(result == np.atleast_3d(model.apply(image))) > 0.995
        if name == "mask":
            np.testing.assert_allclose(probabilities[0], model.probabilities(image), atol=1e-4)


@pytest.mark.parametrize(
    "design",
    [
        Design(),
        Design(core="gmlp", nodes=5, connectors=1, neighbours=4, window=4),
        Design(core="elman-feedback", nodes=4, connectors=2, neighbours=0, window=0, iterations=3),
    ],
)
@pytest.mark.parametrize("relative", [True, False])
def test_every_design(design, relative, tmp_path):
    model = ommatid.load(SAVED / "operator-mask.safetensors")
    network = find_recipe("quick", model.target, design).network(3, 2)
    standard = replace(model.standardisation, relative=relative, mean=[0.4, 0.5, 0.6], deviation=[0.1, 0.3, 0.2])
    weights = network.initial_weights(0, scale=10) + np.random.default_rng(0).normal(0, 0.03, network.layout.size)
    model = replace(model, network=network, weights=weights, standardisation=standard)
    model.export(tmp_path / "model.onnx")
    image = np.dstack([as_bytes(clouds(seed, (45, 50))) for seed in range(3)])
    assert model.probabilities(image)[..., 0].std() > 0.01
    np.testing.assert_allclose(run(tmp_path / "model.onnx", image)[1], model.probabilities(image), atol=1e-4)


def test_a_missing_extra_is_named(ommatid_command, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "ommatid[onnx]" in ommatid_command("export", SAVED / "operator-mask.safetensors", "-o", "model.onnx").err
