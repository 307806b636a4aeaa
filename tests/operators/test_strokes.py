"""Learning from strokes: the first picture, corrections, and labels that change."""

import sys
from pathlib import Path

import numpy as np
import pytest
import skimage.measure
from scenes import as_bytes, clouds, dice, discs, page, photograph, strokes_on
from scipy import ndimage, optimize

import ommatid
from ommatid import InputError
from ommatid.operators.targets.classes import softmax
from ommatid.training.strokes import correction, discriminant
from ommatid.training.strokes.likeness import Likeness, pulled
from ommatid.training.strokes.painted import _number_strokes
from ommatid.training.strokes.problem import LessonProblem
from ommatid.training.strokes.review import hard_strokes, slipped_strokes
from ommatid.training.strokes.student import Sample, pretrained

SHAPE = (160, 160)
CLASSES = np.where(discs(50, SHAPE, 6, 13) > 0, 3, 1 + (discs(0, SHAPE, 9, 13) > 0)).astype(np.uint8)
GREYS = as_bytes(np.array([0, 0.5, 0.8, 0.2])[CLASSES] + np.random.default_rng(0).normal(0, 0.04, SHAPE))
STROKES = strokes_on(CLASSES)
REGIONS = 1 + (clouds(3, (256, 256), 14) > 0.5).astype(np.uint8)


def accuracy(model, image, classes):
    return 100 * np.mean(model.apply(image) == classes)


def instant(image, strokes, **options):
    return ommatid.train(image, strokes, kind="scribbles", effort="instant", **options)


def test_the_first_picture_needs_no_step_and_training_keeps_it():
    scan, truth = page(0, (256, 256))
    session = ommatid.Session(scan, (1 + (truth == 0)) * (np.arange(256)[:, None] % 64 == 20), effort="instant")
    first = dice(session.snapshot().apply(scan) == 2, truth == 0)
    session.step(10**6)
    assert first > 80
    assert dice(session.snapshot().apply(scan) == 2, truth == 0) > first - 2


@pytest.mark.parametrize("hue", [(1, -0.3, -1.05), (1, -1, 0.5, 0, -0.5), (1, -1)], ids=["RGB", "five", "two"])
def test_classes_that_differ_by_a_faint_hue(hue):
    noise = np.random.default_rng(0).normal(0, 0.01, (256, 256, len(hue)))
    image = as_bytes(clouds(1, (256, 256), 5)[..., None] + 0.015 * (REGIONS == 2)[..., None] * hue + noise)
    assert dice(instant(image, strokes_on(REGIONS, 64)).apply(image) == 2, REGIONS == 2) > 90


def test_one_telling_channel_among_many():
    image = np.dstack([clouds(seed, SHAPE, 4) for seed in range(12)])
    image[..., 7] = GREYS / 255
    model = instant(image, STROKES)
    assert model.network.cell.pixels == 12
    assert accuracy(model, image, CLASSES) > 93


def test_classes_that_differ_only_by_direction():
    noise = np.random.default_rng(0).normal(size=(2, 256, 256))
    grains = ndimage.gaussian_filter(noise[0], (3, 0.7)), ndimage.gaussian_filter(noise[1], (0.7, 3))
    image = np.where(REGIONS == 1, *grains)
    model = instant(image, strokes_on(REGIONS, 32))
    assert model.summary.symmetries == [0]
    assert accuracy(model, image, REGIONS) > 85
    assert len(instant(GREYS, STROKES).summary.symmetries) == 8


def test_eight_classes_in_colour():
    patches = np.kron(np.random.default_rng(0).permutation(16).reshape(4, 4) % 8, np.ones((40, 40), int))
    colours = np.array(list(np.ndindex(2, 2, 2))) * 0.5 + 0.25
    image = as_bytes(colours[patches] + np.random.default_rng(1).normal(0, 0.05, (160, 160, 3)))
    assert accuracy(instant(image, strokes_on(patches + 1)), image, patches + 1) > 93


@pytest.mark.parametrize("shape", [(1, 2), (3, 200), (9, 9)])
@pytest.mark.parametrize("channels", [(), (3,), (4,)])
@pytest.mark.usefixtures("brief")
def test_tiny_and_flat_images_with_a_pixel_of_each_class(shape, channels):
    strokes = np.zeros(shape, np.uint8)
    strokes[0, 0], strokes[-1, -1] = 1, 2
    for image in (np.zeros(shape + channels, np.uint8), np.random.default_rng(0).random(shape + channels)):
        model = instant(image, strokes)
        assert model.summary.stop == "budget"
        assert np.isfinite(model.probabilities(image)).all()


def test_painting_from_nothing_to_three_classes():
    session = ommatid.Session([])
    assert session.step().stop == "waiting"
    session.add_image(GREYS)
    for too_few in (0 * STROKES, STROKES * (STROKES == 2), None):
        session.set_labels(0, too_few)
        assert session.step(3).stop == "waiting"
    with pytest.raises(InputError, match="mark at least two"):
        session.snapshot()

    session.set_labels(0, STROKES * (STROKES != 1))
    assert session.step(20).steps == 20
    assert set(np.unique(session.snapshot().apply(GREYS))) == {2, 3}
    session.set_labels(0, STROKES)
    assert accuracy(session.snapshot(), GREYS, CLASSES) > 95


def test_a_correction_spreads_to_what_looks_alike_and_undoing_it_leaves_no_trace():
    # The objects of the third class are fainter ones of the second, until the user says that they are background.
    image = as_bytes(np.array([0, 0.2, 0.8, 0.58])[CLASSES] + np.random.default_rng(0).normal(0, 0.03, SHAPE))
    first = STROKES * (STROKES < 3)
    session = ommatid.Session(image, first, effort="instant")
    session.step(10**6)
    before = session.snapshot().apply(image)
    assert np.mean(before[CLASSES == 3] == 2) > 0.7

    objects, _ = ndimage.label(CLASSES == 3)
    on_one_object = (STROKES == 3) & (objects == objects[STROKES == 3][0])
    session.set_labels(0, first + on_one_object)
    assert np.mean(session.snapshot().apply(image)[CLASSES == 3] == 2) < 0.4
    assert session.step().stop is None
    session.step(10**6)
    corrected = session.snapshot().apply(image)
    assert np.mean(corrected[ndimage.binary_erosion(CLASSES == 3, iterations=2)] == 2) < 0.2
    assert np.mean(corrected[CLASSES == 2] == 2) > 0.85

    session.set_labels(0, first)
    assert np.mean(session.snapshot().apply(image) == before) > 0.99


def saved_bytes(model, path):
    model.save(path)
    return path.read_bytes()


@pytest.mark.usefixtures("brief")
def test_the_settled_model_is_the_same_after_any_history(tmp_path):
    images, strokes = [GREYS, GREYS.T.copy()], [STROKES, STROKES.T * (STROKES.T < 3)]
    direct = ommatid.train(images, strokes, kind="scribbles", effort="quick")

    # The other image comes first, the classes come one by one, and a wrong stroke is learned and then undone.
    session = ommatid.Session(images[::-1])
    wrong = STROKES.copy()
    wrong[:30, :4] = 3
    for index, labels, steps in [(0, strokes[1], 70), (1, STROKES * (STROKES < 3), 9), (1, wrong, 70), (1, STROKES, 0)]:
        session.set_labels(index, labels)
        session.snapshot()
        session.step(steps)
    preview = session.snapshot()
    session.step(10**6)
    assert saved_bytes(session.snapshot(), tmp_path / "a") == saved_bytes(direct, tmp_path / "b")
    assert preview.summary.stop == "interrupted"


@pytest.mark.usefixtures("brief")
@pytest.mark.parametrize(("true_class", "painted_class"), [(1, 2), (2, 1), (3, 1)])
def test_a_wrong_dab_is_left_out_and_named(true_class, painted_class, caplog):
    is_free = ndimage.binary_erosion((true_class == CLASSES) & (STROKES == 0), iterations=5)
    row, column = np.argwhere(is_free & ~ndimage.binary_dilation(STROKES > 0, iterations=4))[0]
    dabbed = STROKES.copy()
    dabbed[row - 1 : row + 2, column - 1 : column + 2] = painted_class
    session = ommatid.Session(GREYS, dabbed, effort="instant")
    session.step(10**6)
    np.testing.assert_array_equal(session.snapshot().weights, instant(GREYS, STROKES).weights)
    assert session.left_out == [(0, row, column)]
    assert f"x {column}, y {row} of image 0" in caplog.text

    # The second dab lies on the nearest place that is free, which is like the first.
    places = np.argwhere(is_free & ~ndimage.binary_dilation(dabbed > 0, iterations=4))
    row, column = places[np.hypot(*(places - [row, column]).T).argmin()]
    dabbed[row - 1 : row + 2, column - 1 : column + 2] = painted_class
    session.set_labels(0, dabbed)
    session.step()
    assert session.left_out == []


def test_corrections_that_outnumber_the_plain_strokes_do_not_turn_the_discriminant():
    rng = np.random.default_rng(0)
    plain = [rng.normal([[centre], [0]], 0.3, (2, 60)) for centre in (-2, 2)]
    corrections = [rng.normal([[centre], [0]], 0.3, (2, 90)) for centre in (0.6, -0.6)]
    numbers = [np.arange(150) // 30 + first for first in (0, 5)]
    by_class = [np.hstack(both) for both in zip(plain, corrections, strict=True)]
    states = Sample(by_class, by_class, np.hstack(plain), numbers)
    assert hard_strokes(states).tolist() == [2, 3, 4, 7, 8, 9]
    assert slipped_strokes(states).tolist() == []


def test_strokes_are_numbered_as_the_pieces_of_each_class():
    labels = np.random.default_rng(0).choice(3, (30, 17), p=[0.5, 0.25, 0.25]).astype(np.uint8)
    places = np.flatnonzero(labels)
    numbers = _number_strokes(places, labels.ravel()[places], 17)
    expected = skimage.measure.label(labels, connectivity=2).ravel()[places]
    assert len(set(zip(numbers, expected, strict=True))) == expected.max() == numbers.max() + 1


def test_strokes_that_are_painted_over_are_forgotten_at_once():
    swapped = np.uint8([0, 1, 3, 2])
    session = ommatid.Session(GREYS, STROKES)
    session.step(30)
    session.set_labels(0, swapped[STROKES])
    assert accuracy(session.snapshot(), GREYS, swapped[CLASSES]) > 95


@pytest.mark.usefixtures("brief")
def test_pauses_snapshots_and_the_same_strokes_again_do_not_change_the_model():
    strokes = STROKES.copy()
    session = ommatid.Session(GREYS, strokes)
    strokes[:] = 0
    while session.step(7).stop is None:
        session.snapshot()
        session.set_labels(0, STROKES)
    whole = ommatid.train(GREYS, STROKES, kind="scribbles", effort="quick")
    assert session.snapshot().summary == whole.summary
    np.testing.assert_array_equal(session.snapshot().weights, whole.weights)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda session: session.set_labels(1, STROKES), "from 0 to 0"),
        (lambda session: session.set_labels(0, STROKES[:50]), "160x50"),
        (lambda session: session.set_labels(0, GREYS), "limit is 32"),
        (lambda session: session.add_image(np.dstack([GREYS] * 2), STROKES), "has 1 channels but image 1 has 2"),
        (lambda session: session.add_image(np.full(SHAPE, np.nan), STROKES), "NaN"),
    ],
)
def test_bad_input_leaves_the_session_as_it_was(change, cause):
    disturbed, calm = ommatid.Session(GREYS, STROKES), ommatid.Session(GREYS, STROKES)
    disturbed.step(5)
    with pytest.raises(InputError, match=cause):
        change(disturbed)
    for session in (disturbed, calm):
        session.step(10 - session.status.steps)
        assert session.add_image(255 - GREYS.T, STROKES.T) == 1
    np.testing.assert_array_equal(disturbed.snapshot().weights, calm.snapshot().weights)


@pytest.mark.usefixtures("brief")
def test_it_goes_on_after_ctrl_c_within_a_step(monkeypatch):
    def interrupt(self):
        raise KeyboardInterrupt

    session = ommatid.Session(GREYS, STROKES)
    session.step(20)
    before = session.snapshot()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(LessonProblem, "next_batch", interrupt)
        session.step()
    np.testing.assert_array_equal(session.snapshot().weights, before.weights)
    assert session.step(100)[::3] == (60, "budget")


@pytest.mark.usefixtures("brief")
def test_going_on_from_a_model_keeps_its_cell_and_may_add_a_class():
    start = ommatid.load(Path(__file__).parents[1] / "saved" / "operator-scribbles.safetensors")
    values = [value for (value,) in start.target.values]
    strokes = np.uint8([0, *values, 9][:4])[STROKES]
    model = instant(GREYS, strokes, start=start)
    assert model.standardisation == start.standardisation
    assert np.mean(model.apply(GREYS)[strokes > 0] == strokes[strokes > 0]) > 0.9


def test_a_large_image_is_only_read_around_its_strokes(monkeypatch):
    image, strokes = np.tile(GREYS, (20, 20)), np.zeros((3200, 3200), np.uint8)
    strokes[1600:1760, 800:960] = STROKES
    session = ommatid.Session(image, strokes)
    computed = []
    run = ommatid.network.Network.run
    monkeypatch.setattr(ommatid.network.Network, "run", lambda *all_: computed.append(all_[2].size) or run(*all_))
    assert accuracy(session.snapshot(), GREYS, CLASSES) > 95
    assert 0 < sum(computed) < image.size / 4


@pytest.mark.slow
def test_instant_on_masks_images_and_a_rare_class():
    mask = discs(0, SHAPE, 12) > 0
    model = ommatid.train(photograph(mask, 0), mask, effort="instant")
    assert model.summary.held_out["dice"] > 90
    assert dice(model.apply(photograph(mask.T, 1)), mask.T) > 95

    clean = clouds(0, SHAPE)
    noisy = clean + np.random.default_rng(0).normal(0, 0.1, SHAPE)
    assert np.std(ommatid.train(noisy, clean, effort="instant").apply(noisy) - clean) < 0.05

    rare = CLASSES.copy()
    rare[5, 5] = 4
    assert accuracy(ommatid.train([GREYS, GREYS.T], [rare, CLASSES.T], effort="instant"), GREYS, CLASSES) > 95


def test_mixtures_fold_into_the_weights():
    rng = np.random.default_rng(0)
    student = pretrained(rng.normal(size=(4, 6))).with_readout(rng.normal(size=(3, 17)))
    planes = rng.normal(size=(6, 32, 40)).astype(np.float32)
    network, weights = student.unmixed()
    expected = discriminant.read_out(student.readout, student.states(planes).reshape(16, -1))
    outputs = network.run(weights, planes[None]).reshape(3, -1)
    np.testing.assert_allclose(outputs, expected, atol=1e-3 * expected.std())


def test_the_corrected_readout_is_the_least_of_its_loss():
    rng = np.random.default_rng(0)
    by_class = [rng.normal(mean, 1, (2, 30)) for mean in range(3)]
    states = Sample(by_class, [own[:, :5] for own in by_class], rng.normal(1, 1.5, (2, 200)))
    old = rng.normal(size=(3, 3))
    earlier = softmax(discriminant.read_out(old, states.everywhere), axis=0)
    earlier = pulled(earlier, Likeness.of(old, states).pull(states.everywhere))
    shift = correction.stroke_shift(old, states.everywhere)[:, None]

    def loss(flat):
        readout = flat.reshape(3, 3)
        painted = [softmax(discriminant.read_out(readout, own) + shift, 0)[k] for k, own in enumerate(states.by_class)]
        kept = earlier * np.log(softmax(discriminant.read_out(readout, states.everywhere), axis=0))
        ridge = correction._RIDGE * states.everywhere.var(axis=1).mean() * ((readout - old) ** 2).sum() / 2
        on_strokes = np.log(painted).mean() + correction._NEW_WEIGHT * np.log(painted)[:, :5].mean()
        return -on_strokes - correction._KEEPING * kept.sum(axis=0).mean() + ridge

    least = optimize.minimize(loss, old.ravel()).fun
    assert loss(old.ravel()) > least + 0.01
    assert loss(correction.corrected_readout(old, states).ravel()) == pytest.approx(least, abs=1e-5)


def test_pretraining_differentiates_the_products_closed_form(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(Path(__file__).parents[2] / "scripts")])
    import generated_tasks
    import train_stroke_cell

    rng = np.random.default_rng(0)
    _, classes, painted = train_stroke_cell.varied(generated_tasks.task(rng, generated_tasks.bodies_with_cores), rng)
    states = rng.random((16, classes.size)) + 0.3 * rng.random((16, 1)) * classes.ravel()
    nudge = 1e-5 * rng.normal(size=states.shape)
    above, below = (train_stroke_cell.loss_and_errors(states + sign * nudge, classes, painted)[0] for sign in (1, -1))
    _, errors = train_stroke_cell.loss_and_errors(states, classes, painted)
    assert (errors * nudge).sum() == pytest.approx((above - below) / 2, rel=1e-4)
