import numpy as np
import pytest
from scenes import as_bytes

import ommatid
from ommatid.experiments.faces import turning_heads


def test_people_are_named_and_strangers_are_not(tmp_path):
    rng = np.random.default_rng(0)
    people = {f"person {number}": turning_heads(number, rng, 3) for number in range(5)}
    people["person 0"][0] = people["person 0"][0][:9]
    ommatid.enrol_faces(people).save(tmp_path / "model")
    model = ommatid.load(tmp_path / "model")
    for number, name in enumerate(people):
        sweep = turning_heads(number, rng, 3)[1]
        larger_and_in_colour = as_bytes(np.kron(0.6 * sweep[..., None], np.ones((1, 2, 2, 3))))
        assert model.identify(sweep) == model.identify(larger_and_in_colour) == name
        # The chain has learned the order of the poses.
        assert model.scores(sweep)[name].error < 0.7 * model.scores(sweep[::-1])[name].error
    assert sum(model.identify(turning_heads(number, rng, 1)[0]) is not None for number in range(10, 30)) <= 3
    assert model.identify(np.zeros((5, 20, 20))) is None
    with pytest.raises(ommatid.InputError, match="at least 3"):
        model.identify(sweep[:2])
