import threading
from dataclasses import replace

import numpy as np
import pytest
from scenes import clouds, discs, photograph

import ommatid
from ommatid import InputError
from ommatid.training.pairs.problem import CropProblem

pytestmark = pytest.mark.usefixtures("brief")
MASK = discs(0) > 0
IMAGE = photograph(MASK, 0)


def session_for(image, truth, **options):
    return ommatid.Session(image, truth, kind="auto", effort="standard", **options)


def finish(session):
    session.step(10**6)
    return session.snapshot()


@pytest.mark.parametrize("truth", [MASK, clouds(1)], ids=["mask", "image"])
def test_pauses_and_snapshots_do_not_change_the_model(truth):
    session = session_for(IMAGE, truth)
    while session.step(7).stop is None:
        session.snapshot()
    assert session.status.steps == session.status.planned
    assert session.step(5) == session.status

    whole = ommatid.train(IMAGE, truth)
    assert session.snapshot().summary == replace(whole.summary, held_out={})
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


def test_new_truths_of_known_classes_keep_the_optimiser():
    session = session_for(IMAGE, MASK)
    session.step(session.status.planned - 5)
    run = session._learning.training._stage.run
    session.set_labels(0, discs(0, radius=7) > 0)
    session.step()
    assert session._learning.training._stage.run is run


def test_an_added_pair_is_learned_with_its_new_class():
    session = session_for(IMAGE, MASK.astype(np.uint8))
    finish(session)
    other = discs(1) > 0
    assert session.add_image(255 - photograph(other, 1), 2 * other.astype(np.uint8)) == 1
    model = finish(session)
    assert (model.summary.pairs, model.target.values) == (2, [[0], [1], [2]])


def test_new_labels_after_the_end_get_a_new_budget():
    session = session_for(IMAGE, MASK)
    finish(session)
    session.set_labels(0, ~MASK)
    assert finish(session).score(IMAGE, ~MASK)["accuracy"] > 80  # The old model gets nearly all wrong.


def test_an_image_with_new_labels_is_no_longer_held_out():
    session = session_for([IMAGE] * 2, [MASK] * 2)
    dataset = session._learning.training._dataset
    index = [mask.any() for mask in dataset.held_out].index(True)
    session.set_labels(index, MASK)
    assert not dataset.held_out[index].any()
    assert dataset.train_mask[index].all()


def test_the_callers_array_may_change_afterwards():
    disturbed_mask = MASK.copy()
    disturbed, calm = session_for(IMAGE, disturbed_mask), session_for(IMAGE, MASK)
    disturbed_mask[:] = False
    np.testing.assert_array_equal(finish(disturbed).weights, finish(calm).weights)


def test_pairs_need_their_labels():
    with pytest.raises(InputError, match="image 0 has no labels"):
        session_for(IMAGE, None)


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
