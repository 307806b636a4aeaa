"""PyTorch's "cpu:0" stands for a GPU."""

import pickle
from dataclasses import replace
from pathlib import Path

import dask.array
import numpy as np
import pytest
import tifffile
import torch
import twin
from scenes import as_bytes, clouds

import ommatid
from ommatid.backends.device import DeviceRunner
from ommatid.backends.pytorch.plain import PlainNetwork
from ommatid.images.frame import frame_of_array
from ommatid.operators.model import make_engine
from ommatid.operators.predict import predict_plane
from ommatid.training.recipes import Design, find_recipe

SAVED = Path(__file__).parents[1] / "saved"
MASK = SAVED / "operator-mask.safetensors"
DEVICE = "cpu:0"


def picture(model, shape):
    return np.dstack([as_bytes(clouds(seed, shape)) for seed in range(model.standardisation.channels)]).squeeze()


def deep_model(design=None):
    """With random weights, whose far cells matter more than trained ones do."""
    model = ommatid.load(MASK)
    network = find_recipe("standard", model.target, design or Design()).network(model.standardisation.channels, 2)
    weights = network.initial_weights(0) + np.random.default_rng(0).normal(0, 0.03, network.layout.size)
    return replace(model, network=network, weights=weights)


@pytest.mark.parametrize(
    "design",
    [
        Design(),
        Design(core="gmlp", nodes=5, connectors=1, neighbours=4, window=4),
        Design(core="elman-feedback", nodes=4, connectors=2, neighbours=0, window=0, iterations=3),
    ],
)
def test_every_design_matches_the_twin(design):
    model = deep_model(design)
    planes = np.random.default_rng(1).normal(size=(model.standardisation.channels, 32, 48)).astype(np.float32)
    runner = DeviceRunner(model.network.program, model.weights, DEVICE, half=False)
    expected = twin.run(model.network, model.weights, planes)
    np.testing.assert_allclose(runner(planes, (slice(0, 32), slice(0, 48))), expected, atol=1e-4 * np.ptp(expected))


@pytest.mark.parametrize("path", sorted(SAVED.glob("operator-*.safetensors")), ids=lambda path: path.stem)
def test_every_kind_of_target_agrees_with_the_cpu(path):
    model = replace(ommatid.load(path), channels=None)
    image = picture(model, (301, 277))
    if model.summary.noise:
        image = np.tile(np.load(path.with_suffix(".npz"))["input"], (3, 2))
    elif model.standardisation.levels[1] < 0.1:
        image //= 16
    expected = model.apply(image)
    assert len(np.unique(expected)) > 1
    for options in ({}, {"tile": 64, "threads": 2}):
        assert np.mean(model.apply(image, device=DEVICE, **options) == expected) >= 0.9995


def test_dask_arrays_and_other_processes():
    model = ommatid.load(MASK)
    image = picture(model, (150, 200))
    lazy = model.probabilities(dask.array.from_array(image, 70), device=torch.device(DEVICE), tile=64)
    np.testing.assert_allclose(lazy.compute(), model.probabilities(image), atol=1e-4)
    engine = make_engine(model, device=DEVICE)
    expected = predict_plane(engine, frame_of_array(image))
    np.testing.assert_array_equal(predict_plane(pickle.loads(pickle.dumps(engine)), frame_of_array(image)), expected)


def limit_memory(monkeypatch, most_pixels):
    """Returns the sizes that were refused."""
    refused = []
    unlimited = PlainNetwork.__call__

    def limited(self, planes):
        if planes[0].numel() > most_pixels:
            refused.append(planes.shape)
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
        return unlimited(self, planes)

    monkeypatch.setattr(PlainNetwork, "__call__", limited)
    return refused


def test_too_little_memory_makes_the_tiles_smaller(monkeypatch):
    model = deep_model()
    image = picture(model, (403, 389))
    refused = limit_memory(monkeypatch, 260**2)
    found = model.probabilities(image, device=DEVICE, threads=1)
    assert len(refused) > 2
    np.testing.assert_allclose(found, model.probabilities(image), atol=1e-4)


def test_no_memory_at_all_is_one_line(monkeypatch):
    model = ommatid.load(MASK)
    limit_memory(monkeypatch, 0)
    with pytest.raises(ommatid.InputError, match="no memory for the smallest tile"):
        model.apply(picture(model, (200, 200)), device=DEVICE)


def test_the_command_streams_a_folder_and_resumes_only_its_own(ommatid_command, monkeypatch):
    model = ommatid.load(MASK)
    image = picture(model, (200, 1100))
    Path("in").mkdir()
    tifffile.imwrite("in/tiled.tif", image, tile=(64, 64))
    ommatid.io.write_image("in/plain.png", image)
    arguments = ("apply", MASK, "in", "-o", "out", "--resume")
    assert not ommatid_command(*arguments).status

    calls = []
    unwatched = PlainNetwork.__call__
    monkeypatch.setattr(PlainNetwork, "__call__", lambda *given: calls.append(1) or unwatched(*given))
    assert "Wrote 2 images" in ommatid_command(*arguments, "--device", DEVICE).out
    assert len(calls) >= 2
    assert np.mean(tifffile.imread("out/tiled.tif") == model.apply(image)) >= 0.9995
    assert "Skipped 2" in ommatid_command(*arguments, "--device", DEVICE).out


@pytest.mark.parametrize(("device", "cause"), [("cuda:99", "finds no device"), ("graphics", "is no device")])
def test_a_missing_device_is_one_line(ommatid_command, device, cause):
    ommatid.io.write_image("image.png", as_bytes(clouds(0, (20, 20))))
    outcome = ommatid_command("apply", MASK, "image.png", "-o", "out.png", "--device", device)
    assert outcome.status
    assert cause in outcome.err
    assert len(outcome.err.splitlines()) == 1
    assert not Path("out.png").exists()


def test_convolutions_never_round_to_tf32_and_the_callers_switch_stays(monkeypatch):
    seen = []
    convolve = torch.nn.functional.conv2d

    def watched(*arguments, **options):
        seen.append(torch.backends.cudnn.allow_tf32)
        return convolve(*arguments, **options)

    monkeypatch.setattr(torch.nn.functional, "conv2d", watched)
    ommatid.pretrained("nuclei").apply(np.eye(32), device="cpu:0", scale=1)
    assert (set(seen), torch.backends.cudnn.allow_tf32) == ({False}, True)
