"""A slow, obvious network in NumPy, written from the equations. Every kernel is compared with it."""

import numpy as np

from ommatid.network.lattice import OFFSETS, Chain, Grid, Tiles

ACTIVATIONS = {"tanh": np.tanh, "relu": lambda net: np.maximum(net, 0), "saturate": lambda net: net.clip(-1, 1)}


def shifted(planes, offset):
    """Each cell's neighbour at ``offset``, and zero beyond the border."""
    rows, columns = planes.shape[1:]
    padded = np.pad(planes, ((0, 0), (1, 1), (1, 1)))
    return padded[:, 1 + offset[0] : 1 + offset[0] + rows, 1 + offset[1] : 1 + offset[1] + columns]


def averaged(planes, side):
    count, rows, columns = planes.shape
    return planes.reshape(count, rows // side, side, columns // side, side).mean(axis=(2, 4))


def neighbours_of(lattice, planes):
    """What each cell sees of ``planes`` through each of its neighbour inputs."""
    if isinstance(lattice, Tiles) and not lattice.joined:
        tile = weight_sets(lattice, planes.shape[1:])[None]
        return [shifted(planes, step) * (shifted(tile, step) == tile) for step in OFFSETS[lattice.neighbours]]
    if isinstance(lattice, Grid):
        return [shifted(planes, step) for step in OFFSETS[lattice.neighbours]]
    if isinstance(lattice, Chain):
        return [shifted(planes[:, None], (0, step))[:, 0] for step in (-1, 1)]
    seen = np.zeros((lattice.neighbours, *planes.shape))
    for cell in range(lattice.cells):
        joined = sorted(a + b - cell for a, b in lattice.edges if cell in (a, b))
        for slot in range(min(lattice.neighbours, len(joined))):
            seen[slot, :, cell] = planes[:, joined[slot :: lattice.neighbours]].mean(axis=1)
    return list(seen)


def weight_sets(lattice, shape):
    if isinstance(lattice, Tiles):
        tiles = np.arange(lattice.weight_sets).reshape(-(-shape[0] // lattice.side), -1)
        return tiles.repeat(lattice.side, 0).repeat(lattice.side, 1)[: shape[0], : shape[1]]
    return np.arange(shape[0]) if lattice.weight_sets > 1 else 0


def run(network, weights, inputs):
    """The outputs for one batch item: (planes, cells...), or (time, planes, cells...)."""
    cells = inputs.shape[-network.lattice.axes :]
    state = np.full((network.cell.size, *cells), network.initial_state, float)
    if inputs.ndim == len(cells) + 1:
        return advance(network, weights, inputs, state)[0]
    outputs = []
    for now in inputs:
        output, state = advance(network, weights, now, state)
        outputs.append(output)
    return np.array(outputs)


def advance(network, weights, image, state):
    cell, lattice = network.cell, network.lattice
    sets = weight_sets(lattice, image.shape[1:])
    own = {name: m.reshape(-1, *m.shape[-2:])[sets] for name, m in network.layout.split(weights).items()}
    activation = ACTIVATIONS[cell.activation]
    saved, before = {}, 1
    for iteration, spacing in enumerate(network.spacings):
        if spacing > before:
            saved[before], state = state, averaged(state, 2)
        elif spacing < before:
            state = 0.7 * (state.repeat(2, axis=1).repeat(2, axis=2) + saved[spacing])
        before, inputs = spacing, averaged(image, spacing) if spacing > 1 else image
        seen = [shifted(inputs[[plane]], step) for plane in range(cell.pixels) for step in cell.window_offsets]
        seen += [inputs[cell.pixels :]]
        z = np.concatenate(
            [
                *seen,
                *neighbours_of(lattice, state[cell.first_connector :][: cell.connectors]),
                state,
                np.zeros_like(state),
            ]
        )
        state, t = z[-cell.size :], iteration if cell.per_iteration else 0
        for node in range(cell.size):
            net = np.einsum("...c,c...->...", own["cell"][..., node, :], z) + own["bias"][..., node, t]
            state[node] = (own["gain"][..., node, t] if cell.per_iteration else 1) * activation(net)
    z = np.concatenate([*(seen if cell.shortcut else []), state, np.ones_like(state[:1])])
    return np.einsum("...oc,c...->o...", own["readout"], z), state


def derivative(function, weights, index, step=1e-6):
    """The central difference of ``function`` by one weight."""
    change = np.zeros_like(weights)
    change[index] = step
    return (function(weights + change) - function(weights - change)) / (2 * step)
