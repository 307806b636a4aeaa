"""A network's steps on a PyTorch device. Only this folder imports PyTorch and Triton."""

import logging
import subprocess
import threading
from collections.abc import Callable
from functools import lru_cache
from importlib.util import find_spec

import numpy as np
import torch

from ommatid.backends.pytorch.plain import PlainNetwork
from ommatid.errors import InputError
from ommatid.images.tiles import Tile
from ommatid.network.program import Filters, Program

# Not every device's driver may be called from two threads.
_ONE_AT_A_TIME = threading.Lock()
_this_thread = threading.local()
_log = logging.getLogger(__name__)


@lru_cache
def open_device(name: str) -> torch.device:
    """Return the device of this name, once a number has been there and back."""
    try:
        device = torch.device(name.lower())
    except RuntimeError:
        raise InputError(f"{name!r} is no device; give cpu, cuda, cuda:1, mps or another that PyTorch knows") from None
    try:
        torch.zeros(1, device=device).cpu()
    except (AssertionError, ImportError, RuntimeError) as error:
        raise InputError(
            f"PyTorch {torch.__version__} finds no device {name!r}; install its driver and a PyTorch that is "
            "built for it, or use 'cpu'"
        ) from error
    return device


class OnDevice:
    """Takes tiles to a ``network`` on a ``device``, and its outputs back."""

    def __init__(self, network: Callable[[torch.Tensor], torch.Tensor], device: torch.device) -> None:
        self._network = network
        self._device = device

    def __call__(self, planes: np.ndarray, wanted: Tile) -> np.ndarray:
        """Do as a `Runner` does, but raise `MemoryError` if the tile is too large."""
        run = self._on_own_stream if self._device.type == "cuda" else self._in_turn
        try:
            with torch.inference_mode():
                return run(torch.from_numpy(planes), wanted).numpy()
        except RuntimeError as error:
            # Only CUDA has a class of error for this.
            if "out of memory" in str(error):
                raise MemoryError from error
            raise

    def _in_turn(self, planes: torch.Tensor, wanted: Tile) -> torch.Tensor:
        with _ONE_AT_A_TIME:
            return self._network(planes.to(self._device))[:, *wanted].cpu()

    def _on_own_stream(self, planes: torch.Tensor, wanted: Tile) -> torch.Tensor:
        """Run on this thread's own stream, so that one tile is read or copied while another is computed."""
        streams = vars(_this_thread)
        if str(self._device) not in streams:
            streams[str(self._device)] = torch.cuda.Stream(self._device)
        stream = streams[str(self._device)]

        # Triton launches on the current device.
        with torch.cuda.device(self._device), torch.cuda.stream(stream):
            outputs = self._network(planes.pin_memory().to(self._device, non_blocking=True))[:, *wanted]
            on_host = torch.empty(outputs.shape, dtype=outputs.dtype, pin_memory=True)
            on_host.copy_(outputs, non_blocking=True)
        stream.synchronize()
        return on_host


def on_device(program: Program, weights: np.ndarray, name: str, *, half: bool) -> OnDevice:
    """Return a network that is ready to run. The last few stay on their devices."""
    with _ONE_AT_A_TIME:
        return _load(program, weights.astype(np.float32).tobytes(), name, half)


@lru_cache(maxsize=8)
def _load(program: Program, weights: bytes, name: str, half: bool) -> OnDevice:
    device = open_device(name)
    filters = program.filters(np.frombuffer(weights, np.float32))
    has_triton = device.type == "cuda" and find_spec("triton")
    fused = fused_on_device(program, filters, device, half=half) if has_triton else None
    return fused or OnDevice(PlainNetwork(program, filters, device), device)


def fused_on_device(program: Program, filters: Filters, device: torch.device, *, half: bool) -> OnDevice | None:
    """Return the network as Triton's kernels, or None if they do not suit it or cannot be built on this machine."""
    from ommatid.backends.pytorch import fused

    if not fused.serves(program, filters, half=half):
        return None
    network = OnDevice(fused.FusedNetwork(program, filters, device, half=half), device)
    try:
        network(np.zeros((program.cell.inputs, program.alignment, program.alignment), np.float32), np.s_[:, :])
    except (RuntimeError, OSError, subprocess.CalledProcessError):
        _log.info("Triton cannot build its kernel, which needs a C compiler and Python.h, so plain PyTorch is used.")
        return None
    return network
