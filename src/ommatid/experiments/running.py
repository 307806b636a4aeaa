"""Running experiments, here or in a process for each core. Their kernels are too short for threads to help."""

import multiprocessing
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from pkgutil import resolve_name

import numpy as np

from ommatid.errors import InputError
from ommatid.experiments.setting import Setting
from ommatid.network import Cell, Network
from ommatid.threads import one_blas_thread
from ommatid.trainers.loop import all_or_nothing

# Each name is a function of a Setting in this module.
EXPERIMENTS = {
    "threshold": "filters",
    "average": "filters",
    "edges": "filters",
    "templates": "filters",
    "load": "load",
    "translation": "affine",
    "rotation": "affine",
    "scaling": "affine",
    "changes": "changes",
    "large": "affine",
    "registration": "registration",
    "subimage": "registration",
    "cores": "comparisons",
    "trainers": "comparisons",
    "maze": "maze",
    "pads": "pads",
    "connectedness": "connectedness",
    "voltage": "voltage",
    "faces": "faces",
}


def run(setting: Setting) -> Setting:
    """Fill a setting's record. Ctrl-C passes through, so that no half-trained model is scored."""
    experiment = resolve_name(f"ommatid.experiments.{EXPERIMENTS[setting.name]}:{setting.name}")
    _compile()
    with one_blas_thread(), all_or_nothing():
        experiment(setting)
    return setting


def run_all(settings: Sequence[Setting], processes: int) -> Iterator[Setting]:
    """Yield each `run` as it ends."""
    processes = min(processes, len(settings))
    if processes <= 1:
        yield from map(run, settings)
        return
    # Compiling here first fills the cache for all the workers.
    _compile()
    others = set(multiprocessing.active_children())
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(processes, context, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN))
    try:
        for future in as_completed([pool.submit(run, setting) for setting in settings]):
            yield future.result()
    except BrokenProcessPool:
        raise InputError("a worker was ended, perhaps for lack of memory; run again with fewer threads") from None
    finally:
        # A run may take minutes, which nobody wants to wait for after Ctrl-C.
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()
        pool.shutdown(cancel_futures=True)


@cache
def _compile() -> None:
    """Keep compilation out of the training times."""
    network = Network(Cell(externals=1))
    inputs = np.zeros((1, 1, 1, 1))
    weights = network.initial_weights(0)
    tape = network.tape(inputs.shape)
    tape.backward(tape.forward(weights, inputs))
    network.jacobian(weights, inputs)
