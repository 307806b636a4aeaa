import threading

import numpy as np
import pytest
from scenes import as_bytes, clouds, discs, photograph

import ommatid
from ommatid import InputError
from ommatid.operators.pairs import Pair
from ommatid.operators.training.problem import CropProblem
from ommatid.operators.training.session import Options, Session
from ommatid.operators.training.train import finish

pytestmark = pytest.mark.usefixtures("brief")
MASK = discs(0) > 0
IMAGE = photograph(MASK, 0)

# Three classes of grey, and strokes along every eighth row.
LABELS = np.where(discs(50, count=5, radius=9) > 0, 3, 1 + (discs(0, radius=9) > 0)).astype(np.uint8)
GREYS = as_bytes(np.array([0, 0.5, 0.8, 0.2])[LABELS] + np.random.default_rng(0).normal(0, 0.04, LABELS.shape))
STROKES = LABELS * (np.arange(96) % 8 == 3)[:, None]


def session_for(image, truth, **options):
    return Session([Pair(image, truth, "the input", "the target")], Options(**options))


def painting(strokes):
    return session_for(GREYS, strokes, kind="scribbles", endless=True)


@pytest.mark.parametrize("truth", [MASK, clouds(1)], ids=["mask", "image"])
def test_pauses_and_snapshots_do_not_change_the_model(truth):
    session = session_for(IMAGE, truth)
    while session.step(7).stop is None:
        session.snapshot(scored=True)
    assert session.status.steps == session.status.planned
    assert session.step(5) == session.status

    whole = ommatid.train(IMAGE, truth)
    assert session.snapshot(scored=True).summary == whole.summary
    np.testing.assert_array_equal(session.snapshot().weights, whole.weights)


def test_a_snapshot_stays_as_it_was():
    session = session_for(IMAGE, MASK)
    session.step(110)
    snapshot = session.snapshot()
    before = snapshot.probabilities(IMAGE)
    session.step(20)
    assert (snapshot.summary.steps, snapshot.summary.stop) == (110, "interrupted")
    np.testing.assert_array_equal(snapshot.probabilities(IMAGE), before)
    assert not np.array_equal(session.snapshot().probabilities(IMAGE), before)


def test_painting_from_nothing_to_three_classes():
    session = painting(0 * STROKES)
    for too_few in (0 * STROKES, STROKES * (STROKES == 2)):
        session.set_labels(0, too_few)
        assert session.step(3).stop == "waiting"
    with pytest.raises(InputError, match="mark at least two"):
        session.snapshot()

    session.set_labels(0, STROKES * (STROKES != 1))
    assert session.step(200).steps == 200
    two_classes = session.snapshot()
    assert set(np.unique(two_classes.apply(GREYS))) == {2, 3}

    # The new class sorts first, so the old rows of the read-out have to move.
    session.set_labels(0, STROKES)
    old_outputs = session.snapshot().probabilities(GREYS)[..., 1:]
    np.testing.assert_array_equal(2 + old_outputs.argmax(axis=2), two_classes.apply(GREYS))
    session.step(100)
    assert session.snapshot().score(GREYS, LABELS)["accuracy"] > 95


def test_corrections_are_learned_long_after_the_budget():
    swapped = np.uint8([0, 1, 3, 2])
    session = painting(STROKES)
    session.step(session.status.planned + 50)
    session.set_labels(0, swapped[STROKES])
    assert session.step(150).stop is None
    assert session.snapshot().score(GREYS, swapped[LABELS])["accuracy"] > 95


def test_new_strokes_of_known_classes_keep_the_optimiser():
    session = painting(STROKES)
    session.step(session.status.planned)
    run = session._stage.run
    session.set_labels(0, LABELS)
    session.step()
    assert session._stage.run is run


def test_new_labels_after_the_end_get_a_new_budget():
    session = session_for(IMAGE, MASK)
    finish(session)
    session.set_labels(0, ~MASK)
    assert finish(session).score(IMAGE, ~MASK)["accuracy"] > 80  # The old model gets nearly all wrong.


def test_an_image_with_new_labels_is_no_longer_held_out():
    session = Session([Pair(IMAGE, MASK, "", "")] * 2, Options())
    index = [mask.any() for mask in session._dataset.held_out].index(True)
    session.set_labels(index, MASK)
    assert not session._dataset.held_out[index].any()
    assert session._dataset.train_mask[index].all()


def test_the_callers_array_may_change_afterwards():
    strokes = STROKES.copy()
    session = painting(STROKES * (STROKES < 3))
    session.set_labels(0, strokes)
    strokes[:] = 0
    session.set_labels(0, session._dataset.pairs[0].truth)
    assert session.step().stop is None


@pytest.mark.parametrize(
    ("index", "labels", "cause"),
    [(1, STROKES, "from 0 to 0"), (0, STROKES[:50], "96x50"), (0, GREYS, "limit is 32")],
)
def test_bad_labels_leave_the_session_as_it_was(index, labels, cause):
    disturbed, calm = painting(STROKES), painting(STROKES)
    disturbed.step(5)
    with pytest.raises(InputError, match=cause):
        disturbed.set_labels(index, labels)
    disturbed.step(5)
    calm.step(10)
    np.testing.assert_array_equal(disturbed.snapshot().weights, calm.snapshot().weights)


def test_it_goes_on_after_ctrl_c_within_a_step(monkeypatch):
    def interrupt(self):
        raise KeyboardInterrupt

    session = session_for(IMAGE, MASK)
    session.step(130)
    before = session.snapshot()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(CropProblem, "next_batch", interrupt)
        session.step()
    np.testing.assert_array_equal(session.snapshot().weights, before.weights)
    assert finish(session).summary.stop == "budget"


def test_nothing_of_a_step_outlasts_it():
    threads, errors = threading.active_count(), np.geterr()
    session = session_for(IMAGE, MASK, threads=2)
    session.step(3)
    assert np.geterr() == errors
    finish(session)
    assert threading.active_count() <= threads
