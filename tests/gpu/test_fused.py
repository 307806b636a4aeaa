import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
import twin
from scenes import as_bytes, clouds

import ommatid
from ommatid.backends import pytorch
from ommatid.network import Network, Pyramid
from ommatid.network.cell import image_cell

pytest.importorskip("triton", reason="Triton is for Linux only")
from ommatid.backends.pytorch import fused

CPU = torch.device("cpu")
MASK = Path(__file__).parents[1] / "saved" / "operator-mask.safetensors"


@pytest.fixture(autouse=True)
def few_instances(monkeypatch):
    """The interpreter is slow for each instance of a kernel, whatever its size."""
    monkeypatch.setattr(fused, "_SUMS", 2**13)


@pytest.mark.parametrize(
    ("spacings", "activation", "nodes", "planes", "half"),
    [
        ((1,), "relu", 16, 1, False),
        ((1, 1, 2, 4, 4, 2, 1, 1), "relu", 16, 3, False),
        ((1, 2, 1, 2, 1), "tanh", 32, 2, False),
        ((1, 2, 1), "relu", 64, 1, True),
        ((1, 1, 2, 4, 2, 1), "relu", 16, 1, True),
    ],
)
def test_it_matches_the_twin(spacings, activation, nodes, planes, half):
    rng = np.random.default_rng(0)
    cell = image_cell(pixels=planes, nodes=nodes, outputs=3, activation=activation)
    network = Network(cell, Pyramid(spacings=spacings, shared=nodes == 64))
    weights = network.initial_weights(rng) + rng.normal(0, 0.05, network.layout.size)
    inputs = rng.normal(size=(planes, 20, 28)).astype(np.float32)
    filters = network.program.filters(weights)
    assert fused.serves(network.program, filters, half=half)

    found = fused.FusedNetwork(network.program, filters, CPU, half=half)(torch.from_numpy(inputs))
    expected = twin.run(network, weights, inputs)
    np.testing.assert_allclose(found, expected, atol=(2e-3 if half else 1e-4) * np.ptp(expected))


def test_float16_keeps_the_labels(monkeypatch):
    def on_device(program, weights, _, *, half):
        assert half
        return pytorch.OnDevice(fused.FusedNetwork(program, program.filters(weights), CPU, half=half), CPU)

    monkeypatch.setattr(fused, "_SUMS", 2**18)
    monkeypatch.setattr(pytorch, "on_device", on_device)
    model = ommatid.load(MASK)
    image = np.dstack([as_bytes(clouds(seed, (250, 250))) for seed in range(model.standardisation.channels)])
    assert np.mean(model.apply(image, device="cuda", threads=1) == model.apply(image)) >= 0.9995


def test_it_leaves_other_cells_to_plain_pytorch():
    for cell in (
        image_cell(pixels=1, nodes=48, outputs=1),
        image_cell(pixels=1, nodes=64, outputs=1),
        replace(image_cell(pixels=1, nodes=16, outputs=1), core="gmlp"),
    ):
        network = Network(cell, Pyramid(spacings=(1, 1)))
        assert not fused.serves(network.program, network.program.filters(network.initial_weights(0)), half=False)


@pytest.mark.parametrize("error", [RuntimeError("Failed to find C compiler"), subprocess.CalledProcessError(1, "gcc")])
def test_where_triton_cannot_build_its_kernel_one_line_says_so(error, monkeypatch, caplog):
    network = Network(image_cell(pixels=1, nodes=16, outputs=1), Pyramid(spacings=(1, 2, 1)))
    arguments = network.program, network.program.filters(network.initial_weights(0)), CPU
    assert pytorch.fused_on_device(*arguments, half=False)

    monkeypatch.setattr(fused.FusedNetwork, "_update", Mock(side_effect=error))
    with caplog.at_level("INFO", "ommatid"):
        assert pytorch.fused_on_device(*arguments, half=False) is None
    assert ["C compiler" in message for message in caplog.messages] == [True]


COMPILING = """
import triton
from triton.backends.compiler import GPUTarget
from ommatid.backends.pytorch.fused import iterate

for states, absent in (("*fp16", ["state", "coarser", "readout"]), ("*fp16", ["readout"]), ("*fp32", ["coarser"])):
    constants = {"planes": 1, "nodes": 16, "outputs": 2, "cells": 128, "relu": True} | dict.fromkeys(absent)
    types = dict.fromkeys(iterate.arg_names, "*fp32") | {"height": "i32", "width": "i32"}
    types |= dict.fromkeys(["state", "coarser", "result", "state_taps"], states) | dict.fromkeys(constants, "constexpr")
    compiled = triton.compile(triton.compiler.ASTSource(iterate, types, constants), GPUTarget("cuda", 90, 32))
    print("mma.sync" in compiled.asm["ptx"] or "wgmma" in compiled.asm["ptx"])
"""


def test_it_compiles_for_a_card(tmp_path):
    """The interpreter takes code that the compiler does not. Products in float16 must reach the tensor cores."""
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-c", COMPILING], env=environment, capture_output=True, text=True, check=False
    )
    assert run.stdout.split() == ["False", "True", "False"], run.stderr
