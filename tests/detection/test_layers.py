"""The detector's kernels against slow twins written from the equations."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from ommatid.detection import fuzzy, scoring
from ommatid.detection.classical import ClassicalLayer
from ommatid.detection.clustering import CLUSTERINGS
from ommatid.detection.margin import MarginExamples
from ommatid.detection.overlap import overlaps, suppress
from ommatid.detection.soft_layers import LinearOutput, SoftFeatures, normalised_patches

quick = settings(max_examples=25, deadline=None, derandomize=True)


def slow_difference(patch, weights, radius, brightness):
    """Equations (4) and (5)."""
    misses = 0
    for (y, x, plane), weight in np.ndenumerate(weights.astype(int)):
        around = patch[y : y + 2 * radius + 1, x : x + 2 * radius + 1, plane].astype(int)
        misses += not (around.min() <= weight <= around.max() or abs(weight - around[radius, radius]) < brightness)
    return 100 * misses / weights.size


@quick
@given(
    planes=st.sampled_from([1, 3, 32, 45]),
    side=st.integers(1, 3),
    radius=st.integers(0, 2),
    brightness=st.sampled_from([1, 12.5, 28]),
    step=st.integers(1, 2),
)
def test_the_fuzzy_layer(planes, side, radius, brightness, step):
    rng, field = np.random.default_rng(0), side + 2 * radius
    inputs = rng.integers(256, size=(2, field + 2, field + 3, planes), dtype=np.uint8)
    layer = fuzzy.FuzzyLayer(rng.integers(256, size=(3, side, side, planes), dtype=np.uint8), radius, brightness)
    outputs = layer(inputs, step)
    for (item, y, x, group), output in np.ndenumerate(outputs):
        patch = inputs[item, y * step :, x * step :]
        assert output == pytest.approx(100 - slow_difference(patch, layer.weights[group], radius, brightness), abs=1e-4)
    np.testing.assert_allclose(layer.rounded(inputs)[:, ::step, ::step], outputs, atol=0.5001)


def test_the_dynamic_average_follows_equation_6():
    examples = np.random.default_rng(0).integers(256, size=(6, 7, 7, 2), dtype=np.uint8)
    weights = examples[0, 1:-1, 1:-1].astype(float)
    for t, example in enumerate(examples[1:], 1):
        for (y, x, plane), weight in np.ndenumerate(weights):
            around = example[y : y + 3, x : x + 3, plane].ravel()
            if not around.min() <= weight <= around.max():
                weights[y, x, plane] = (weight * t + around[np.abs(around - weight).argmin()]) / (t + 1)
    np.testing.assert_allclose(fuzzy.dynamic_average(examples, 1), weights, atol=0.5001)


def test_the_automatic_ranges():
    stripes = np.tile(np.arange(21) // 5 % 2 * 100, (21, 1))[..., None]
    examples = np.array([stripes, stripes + 20], np.uint8)
    assert fuzzy.brightness_range(examples) == 10
    assert fuzzy.shift_range(examples, 10) == 3  # One pair of neighbours in ten jumps.


@pytest.mark.parametrize("name", CLUSTERINGS)
def test_each_clustering_finds_the_groups(name):
    rng = np.random.default_rng(0)
    groups = rng.choice([30, 120, 220], (3, 8, 8, 1))
    examples = (np.tile(groups, (12, 1, 1, 1)) + rng.integers(-4, 5, (36, 8, 8, 1))).astype(np.uint8)
    centres = CLUSTERINGS[name](examples, 0, 12, 3).astype(int)
    assert np.abs(centres[:, None] - groups).mean(axis=(2, 3, 4)).min(axis=0).max() < 4


@quick
@given(rows=st.integers(11, 26), columns=st.integers(11, 26), planes=st.sampled_from([1, 3]))
def test_the_soft_features(rows, columns, planes):
    rng = np.random.default_rng(0)
    view = rng.normal(size=(planes, rows, columns)).astype(np.float32)
    prototypes = rng.normal(size=(16, 25))
    patches = np.lib.stride_tricks.sliding_window_view(view[0], (5, 5))[::2, ::2]
    distances = np.abs(normalised_patches(patches.reshape(*patches.shape[:2], 1, 25)) - prototypes).mean(axis=3)
    nearer = (distances.mean(axis=2, keepdims=True) - distances).clip(0)
    features = SoftFeatures(prototypes)(view[None])[0]
    for y, x in np.ndindex(features.shape[:2]):
        field = view[:, 4 * y :, 4 * x :]
        inner = np.ix_([2, 3, 4, 6, 7, 8], [2, 3, 4, 6, 7, 8])
        extras = [field[0][inner].max(), field[0][inner].min(), *field[1:, 3:8:4, 3:8:4].mean(axis=(1, 2))]
        expected = [*nearer[2 * y : 2 * y + 4, 2 * x : 2 * x + 4].max(axis=(0, 1)), *np.multiply(0.3, extras)]
        np.testing.assert_allclose(features[y, x], expected, atol=1e-4)


def test_the_last_neuron():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(7, 9, 18)).astype(np.float32)
    weights = rng.normal(size=(5, 3, 4, 18))
    expected = [[np.sum(features[y : y + 3, x : x + 4] * weights[0]) + 2 for x in range(6)] for y in range(5)]
    np.testing.assert_allclose(LinearOutput(weights, np.full(5, 2))(features), expected, atol=1e-4)


def test_the_margin_fit_agrees_with_a_linear_svm():
    from sklearn.svm import LinearSVC

    windows = np.random.default_rng(0).normal(size=(320, 30)).astype(np.float32)
    windows[:160, :3] += 1.5
    examples = MarginExamples(windows)
    examples.add(windows[:160], 1, np.zeros(160, int))
    examples.add(windows[160:], -1, np.zeros(160, int))
    weights, bias = examples.separate()
    svm = LinearSVC(C=1 / 2, tol=1e-8).fit(examples.vectors, examples.signs)
    np.testing.assert_allclose(windows @ weights + bias, svm.decision_function(examples.vectors), atol=0.03)


@quick
@given(seed=st.integers(0, 1000), count=st.integers(0, 60))
def test_suppression(seed, count):
    rng = np.random.default_rng(seed)
    boxes = rng.uniform(1, [60, 60, 30, 30], (count, 4))
    scores = rng.random(count)
    kept = []
    for index in np.argsort(-scores):
        union, smaller = overlaps(boxes[index], boxes[kept])
        kept += [index] * bool((union <= 0.3).all() and (smaller <= 0.7).all())
    assert suppress(boxes, scores, 0.3, 0.7).tolist() == kept


def test_a_mark_is_hit_once_and_a_cut_one_is_optional():
    marks = np.array([[10.0, 10, 10, 10], [0, 40, 6, 10]])
    found = np.array([[11.0, 10, 10, 10], [10, 10, 10, 10], [0, 40, 10, 10], [70, 70, 10, 10]])
    verdicts = scoring.judge(found, np.array([4.0, 3, 2, 1]), marks, np.array([False, True]))
    assert verdicts.tolist() == [scoring.HIT, scoring.FALSE_ALARM, scoring.IGNORED, scoring.FALSE_ALARM]


@pytest.mark.parametrize(("side", "planes", "step"), [(3, 1, 1), (4, 20, 2)])
def test_the_classical_pair_against_fukushimas_equations(side, planes, step):
    rng = np.random.default_rng(0)
    inputs = rng.integers(256, size=(1, 11, 10, planes), dtype=np.uint8)
    weights = rng.integers(256, size=(3, side, side, planes), dtype=np.uint8)
    # After long training, a = q w and b = q |w| with a large q.
    r, a = 2.5, 1e3 * weights.reshape(3, -1)
    patches = np.lib.stride_tricks.sliding_window_view(inputs[0], (side, side, planes))[:, :, 0].astype(float)
    patches = patches.reshape(*patches.shape[:2], -1)
    inhibition = np.linalg.norm(a, axis=1) * np.linalg.norm(patches, axis=2, keepdims=True)
    simple = r * np.maximum(0, (1 + patches @ a.T) / (1 + r / (1 + r) * inhibition) - 1)
    blurred = ndimage.correlate(simple, np.outer([1, 2, 1], [1, 2, 1])[..., None] / 16)[1:-1:step, 1:-1:step]
    assert blurred.std() > 0.02
    found = ClassicalLayer(weights, 1, r / (1 + r))(inputs, step)[0]
    np.testing.assert_allclose(found, 150 * blurred / (0.5 + blurred), atol=0.01)
