"""A slow, obvious network in NumPy, written from the equations. Every kernel is compared with it."""

import numpy as np

from ommatid.network.lattice import OFFSETS


def shifted(planes, offset):
    """Each cell's neighbour at ``offset``, and zero beyond the border."""
    rows, columns = planes.shape[1:]
    padded = np.pad(planes, ((0, 0), (1, 1), (1, 1)))
    return padded[:, 1 + offset[0] : 1 + offset[0] + rows, 1 + offset[1] : 1 + offset[1] + columns]


def averaged(planes, side):
    count, rows, columns = planes.shape
    return planes.reshape(count, rows // side, side, columns // side, side).mean(axis=(2, 4))


def run(network, weights, image):
    """Outputs (outputs, rows, columns) for one image (planes, rows, columns)."""
    cell = network.cell
    matrices = network.layout.split(weights)
    activation = {"tanh": np.tanh, "relu": lambda net: np.maximum(net, 0)}[cell.activation]
    state, saved, before = np.zeros((cell.size, *image.shape[1:])), {}, 1
    for iteration, spacing in enumerate(network.spacings):
        if spacing > before:
            saved[before], state = state, averaged(state, 2)
        elif spacing < before:
            state = 0.7 * (state.repeat(2, axis=1).repeat(2, axis=2) + saved[spacing])
        before, inputs = spacing, averaged(image.astype(float), spacing)
        seen = [shifted(inputs[[plane]], offset) for plane in range(cell.pixels) for offset in cell.window_offsets]
        seen += [inputs[cell.pixels :]]
        seen += [shifted(state[: cell.connectors], offset) for offset in OFFSETS[network.lattice.neighbours]]
        z = np.concatenate([*seen, state, np.zeros_like(state)])
        state = z[-cell.size :]
        own = iteration if cell.per_iteration else 0
        for node in range(cell.size):
            net = np.tensordot(matrices["cell"][node], z, 1) + matrices["bias"][node, own]
            state[node] = (matrices["gain"][node, own] if cell.per_iteration else 1) * activation(net)
    return np.tensordot(matrices["readout"], np.concatenate([state, np.ones_like(state[:1])]), 1)


def derivative(function, weights, index, step=1e-6):
    """The central difference of ``function`` by one weight."""
    change = np.zeros_like(weights)
    change[index] = step
    return (function(weights + change) - function(weights - change)) / (2 * step)
