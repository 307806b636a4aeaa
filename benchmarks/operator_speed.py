"""The standard membranes model on a 4096x4096 image, beside its peers in the same run."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
from measuring import fastest, read_pairs, timed
from threadpoolctl import threadpool_limits

import ommatid
from ommatid.io import write_image
from ommatid.operators.crops import ALL_TURNS, CropProblem
from ommatid.operators.examples import Examples, pairs_from_arrays
from ommatid.operators.recipes import Design, find_recipe
from ommatid.tiles import tiles, with_halo

SIDE = 4096
MEGAPIXELS = SIDE**2 / 1e6


def operations_a_pixel(network):
    nodes, inputs = network.cell.nodes, network.cell.input_columns
    return sum(2 * nodes * (inputs + 9 * nodes * (t > 0)) / spacing**2 for t, spacing in enumerate(network.spacings))


def best_tiled_seconds(predict, halo, image):
    """A peer's time for the whole image, at the tile size that was fastest on a quarter of it."""

    def apply(image, side):
        result = np.empty(image.shape, np.uint8)
        for tile in tiles(image.shape, (side, side)):
            outer, inner = with_halo(tile, halo, image.shape)
            result[tile] = predict(image[outer])[inner]

    quarter = image[: SIDE // 2, : SIDE // 2]
    side = min((256, 416, 688, 1024), key=lambda side: fastest(apply, quarter, side, repeats=1))
    return fastest(apply, image, side, repeats=2)


def peer_seconds(model, image, pairs, folder):
    import onnxruntime
    import torch
    from learned_peers import train_forest
    from torch_peers import Cellular, UNet, fold_batch_norm

    constants = model.standardisation.constants_for(image, "the image")

    def in_torch(module):
        module = module.to(memory_format=torch.channels_last)

        @torch.inference_mode()
        def predict(pixels):
            outputs = module(torch.from_numpy(model.standardisation.apply(pixels, constants)[None]))[0].numpy()
            return model.coding.decode(outputs, None)[..., 0]

        return predict

    def in_onnx(pixels):
        return session.run(["result"], {"image": pixels[None, None] / np.float32(255)})[0][0, 0]

    same = Cellular(model.network, model.weights)
    sample = np.float32(image[None, None, :64, :64]) / 255
    np.testing.assert_allclose(
        same(torch.from_numpy(sample)).detach(), model.network.run(model.weights, sample), atol=1e-3
    )
    model.export(folder / "model.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    forest = train_forest(*pairs)[1]
    return {
        "U-Net in PyTorch": best_tiled_seconds(in_torch(fold_batch_norm(UNet(1, 2))), 24, image),
        "The same network in PyTorch": best_tiled_seconds(in_torch(same), model.network.halo, image),
        "The same network in ONNX Runtime": best_tiled_seconds(in_onnx, model.network.halo, image),
        "Random forest (timed on a sixteenth)": 16 * fastest(forest, image[:1024, :1024], repeats=1),
    }


def training_step_seconds(model, pairs):
    """A whole ommatid step, and a PyTorch step on the same crops with the same loss and plain Adam."""
    import torch
    from torch_peers import Cellular

    rng = np.random.default_rng(0)
    recipe = replace(find_recipe("standard", True, Design()), steps=100)
    crops = CropProblem(Examples(pairs_from_arrays(*pairs), model.coding, rng), model, recipe, ALL_TURNS, rng, map)
    module = Cellular(model.network, model.weights).to(memory_format=torch.channels_last)
    optimiser = torch.optim.Adam(module.parameters(), 1e-4)

    def in_torch():
        for _ in range(recipe.steps):
            crops.next_batch()
            outputs = module(torch.from_numpy(crops.batch.planes))
            optimiser.zero_grad()
            outputs.backward(
                torch.from_numpy(model.coding.loss(outputs.detach().contiguous().numpy(), *crops.batch)[1])
            )
            optimiser.step()

    ours = fastest(ommatid.trainers.fit, crops, recipe.trainer, model.weights, steps=recipe.steps)
    return ours / recipe.steps, fastest(in_torch, repeats=2) / recipe.steps


def python(code, *arguments, **variables):
    """What ``code`` prints in a new process, and that process's wall-clock seconds."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return timed(subprocess.check_output, command, env=os.environ | variables, text=True, clock=time.perf_counter)


def start_up_rows(folder):
    command, model = "from ommatid.cli import main; main()", folder / "model"
    write_image(folder / "small.png", np.eye(256, dtype=np.uint8) * 255)
    small = ("apply", model, folder / "small.png", "-o", folder / "out.png")
    both_passes = (
        "import sys, numpy, ommatid; m = ommatid.load(sys.argv[1]); t = m.network.tape((1, 1, 8, 8));"
        "t.backward(t.forward(m.weights, numpy.zeros((1, 1, 8, 8))))"
    )
    avx2 = (
        "import sys, time, numpy, ommatid; m = ommatid.load(sys.argv[1]); x = numpy.load(sys.argv[2]); "
        "m.apply(x[:64, :64]);"
        "t = time.perf_counter(); m.apply(x, threads=1); print(time.perf_counter() - t)"
    )
    # Numba keeps the host's features, AVX-512 among them, unless they are cleared too.
    without = python(
        avx2,
        model,
        folder / "image.npy",
        NUMBA_CPU_NAME="haswell",
        NUMBA_CPU_FEATURES="",
        NUMBA_CACHE_DIR=str(folder / "a"),
    )
    return [
        ["Without AVX-512", f"{MEGAPIXELS / float(without[0]):.1f} MP/s", ""],
        ["`--help`", f"{min(python(command, '--help')[1] for _ in range(3)):.2f} s", ""],
        ["`apply` to a 256x256 file", f"{min(python(command, *small)[1] for _ in range(3)):.2f} s", ""],
        [
            "First compilation of both passes",
            f"{python(both_passes, model, NUMBA_CACHE_DIR=str(folder / 'b'))[1]:.0f} s",
            "",
        ],
    ]


def compare(data):
    pairs = read_pairs(data, "membranes", "train")
    model, image = ommatid.train(*pairs), np.tile(pairs[0][0], (SIDE // 512, SIDE // 512))
    with threadpool_limits(1), tempfile.TemporaryDirectory() as name:
        folder, square = Path(name), np.ones((2048, 2048), np.float32)
        model.save(folder / "model")
        np.save(folder / "image.npy", image)
        one, two, tenth = (
            fastest(model.apply, x, threads=n) for x, n in ((image, 1), (image, 2), (image[:1296, :1296], 1))
        )
        tracemalloc.start()
        model.apply(image, threads=2)
        memory = tracemalloc.get_traced_memory()[1] - image.nbytes
        tracemalloc.stop()
        rate = operations_a_pixel(model.network) * SIDE**2 / one / 1e9
        sgemm = 2 * 2048**3 / fastest(np.dot, square, square.T.copy()) / 1e9
        step, torch_step = training_step_seconds(model, pairs)
        peers = peer_seconds(model, image, pairs, folder)
        return [
            ["One thread unless stated", "Measured", "ommatid's lead"],
            ["ommatid", f"{MEGAPIXELS / one:.1f} MP/s, {rate:.0f} GFLOP/s (`sgemm`: {sgemm:.0f})", ""],
            *([peer, f"{MEGAPIXELS / seconds:.2f} MP/s", f"{seconds / one:.1f}x"] for peer, seconds in peers.items()),
            [
                "A training step, and the same in PyTorch",
                f"{1000 * step:.1f} ms, {1000 * torch_step:.1f} ms",
                f"{torch_step / step:.1f}x",
            ],
            ["Two threads", f"{one / two:.2f} times as fast", ""],
            ["Ten times the pixels", f"{one / tenth:.1f} times as long", ""],
            ["Memory beyond input and output, two threads", f"{memory / 1e6:.0f} MB", ""],
            *start_up_rows(folder),
        ]
