import numpy as np
import pytest
import twin
from hypothesis import given, settings
from hypothesis import strategies as st

from ommatid.backends.cpu import CpuRunner
from ommatid.images.tiles import tiles, with_halo
from ommatid.network import Network, Pyramid
from ommatid.network.cell import image_cell
from ommatid.threads import thread_map


def image_network(spacings, activation="relu", nodes=16, planes=1, outputs=2, shared=True):
    cell = image_cell(pixels=planes, nodes=nodes, outputs=outputs, activation=activation)
    return Network(cell, Pyramid(spacings=spacings, shared=shared))


def random_weights(network, rng):
    return network.initial_weights(rng) + rng.normal(0, 0.05, network.layout.size)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    spacings=st.sampled_from(
        [(1,), (1, 1, 1), (1, 2, 1, 2, 2, 1), (1, 1, 2, 4, 8, 4, 2, 1), (1, 2, 4, 2, 4, 4, 2, 1, 1)]
    ),
    activation=st.sampled_from(["relu", "tanh"]),
    nodes=st.sampled_from([16, 32, 64]),
    planes=st.integers(1, 3),
    rows=st.integers(1, 20),
    columns=st.integers(1, 10),
    shared=st.booleans(),
)
def test_forward_matches_the_twin(spacings, activation, nodes, planes, rows, columns, shared):
    rng = np.random.default_rng(0)
    network = image_network(spacings, activation, nodes, planes, shared=shared)
    weights = random_weights(network, rng)
    inputs = rng.normal(size=(2, planes, rows * max(spacings), columns * max(spacings)))
    outputs = network.run(weights, inputs)
    np.testing.assert_allclose(outputs[1], twin.run(network, weights, inputs[1]), atol=1e-4)
    np.testing.assert_array_equal(network.tape(inputs.shape).forward(weights, inputs), outputs)


@pytest.mark.parametrize(("activation", "nodes", "planes"), [("relu", 16, 1), ("tanh", 16, 3), ("tanh", 32, 2)])
@pytest.mark.parametrize("shared", [True, False])
def test_gradient_matches_finite_differences(activation, nodes, planes, shared):
    rng = np.random.default_rng(1)
    network = image_network((1, 1, 2, 4, 2, 1), activation, nodes, planes, shared=shared)
    weights = random_weights(network, rng)
    inputs, errors = rng.normal(size=(2, planes, 12, 20)), rng.normal(size=(2, 2, 12, 20))
    tape = network.tape(inputs.shape)
    for _ in range(2):  # The second round shows that the first left nothing behind.
        tape.forward(weights, inputs)
        gradient = tape.backward(errors)

    def loss(weights):
        return sum(
            (twin.run(network, weights, image) * error).sum() for image, error in zip(inputs, errors, strict=True)
        )

    for part in network.layout.slices.values():
        for index in rng.choice(np.arange(part.start, part.stop), 10, replace=False):
            assert gradient[index] == pytest.approx(twin.derivative(loss, weights, index), rel=2e-3, abs=2e-3)


def test_threads_do_not_change_the_gradient():
    rng = np.random.default_rng(2)
    network = image_network((1, 2, 1))
    weights = random_weights(network, rng)
    inputs = rng.normal(size=(5, 1, 16, 16))
    errors = rng.normal(size=(5, 2, 16, 16))
    gradients = []
    for threads in (1, 3):
        with thread_map(threads) as each:
            tape = network.tape(inputs.shape, parallel_map=each)
            tape.forward(weights, inputs)
            gradients.append(tape.backward(errors))
    np.testing.assert_array_equal(*gradients)


@pytest.mark.parametrize("spacings", [(1,), (1, 1, 1), (1, 1, 2, 4, 8, 4, 2, 1), (1, 2, 2, 4, 4, 4, 2, 1, 2, 1)])
def test_nothing_beyond_the_halo_is_seen(spacings):
    rng = np.random.default_rng(3)
    network = image_network(spacings, "tanh")
    weights, halo, side = random_weights(network, rng), network.halo, max(spacings)
    inputs = rng.normal(size=(1, 1, 4 * halo + side, 4 * halo + side))
    whole = network.run(weights, inputs)[..., 2 * halo : -2 * halo, 2 * halo : -2 * halo]
    tile = network.run(weights, inputs[..., halo:-halo, halo:-halo])[..., halo:-halo, halo:-halo]
    np.testing.assert_allclose(tile, whole, atol=1e-5)


@pytest.mark.parametrize("spacings", [(1,), (1,) * 5, (1, 1, 2, 4, 2, 1, 1), (1, 2, 2, 4, 4, 8, 4, 2, 1, 2, 1)])
@pytest.mark.parametrize("nodes", [16, 32])
def test_a_runners_tiles_round_exactly_as_the_whole_does(spacings, nodes):
    rng = np.random.default_rng(5)
    network = image_network(spacings, "tanh", nodes)
    runner = CpuRunner(network, random_weights(network, rng))
    side = 2 * runner.alignment
    # The last tiles end in parts of blocks.
    shape = (2 * runner.halo + 2 * side + runner.padding, 2 * runner.halo + side + 3 * runner.padding)
    inputs = rng.normal(size=(1, *shape)).astype(np.float32)
    whole = network.tape((1, 1, *shape)).forward(runner.weights, inputs[None])[0]
    for tile in tiles(shape, (side, side)):
        outer, inner = with_halo(tile, runner.halo, shape)
        np.testing.assert_array_equal(runner(inputs[:, *outer], inner), whole[:, *tile])


def test_both_kernels_agree():
    rng = np.random.default_rng(4)
    network = image_network((1, 2, 2, 1))
    weights, inputs = random_weights(network, rng), rng.normal(size=(2, 1, 10, 14))
    assert type(network.tape(inputs.shape)).__name__ == "ImageTape"
    np.testing.assert_allclose(network.run(weights, inputs), network.resume(weights, inputs)[0], atol=1e-5)
