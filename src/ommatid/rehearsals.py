"""Calls on a few pixels that compile a job's kernels, for `ommatid.compiled.ahead`. Its arguments name them."""

import sys

import numpy as np


def measuring() -> None:
    """Compile the measures of objects."""
    from ommatid.objects.shapes import measure_shapes

    measure_shapes(np.ones((1, 1), np.uint32), np.array([1]), np.array([[0, 0, 1, 1]]), 1.0)


def labelling() -> None:
    """Compile the steps from pixels to objects."""
    from ommatid.objects.contacts import with_contacts
    from ommatid.objects.fragments import Window, join_pixels

    inside, whole = np.ones((2, 2), np.uint8), (slice(0, 2), slice(0, 2))
    window = Window(whole, whole, 2)
    fragments = join_pixels(window, inside, inside, np.zeros((2, 2), np.int32), inside)
    with_contacts(fragments, window, inside, np.ones((2, 2), np.float32))


def training() -> None:
    """Compile the backward pass of the network, without waiting for the forward one."""
    from ommatid.network import Grid, Network
    from ommatid.network.cell import image_cell
    from ommatid.network.kernels.image import ImageTape

    network = Network(image_cell(pixels=1, nodes=16, outputs=1), Grid(), 2)
    tape = ImageTape(network.program, (1, 1, 4, 4), map)
    tape.use(network.initial_weights(0))
    tape.backward(np.zeros((1, 1, 4, 4)))


if __name__ == "__main__":
    for name in sys.argv[1:]:
        {"measuring": measuring, "labelling": labelling, "training": training}[name]()
