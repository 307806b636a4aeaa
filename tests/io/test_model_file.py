import numpy as np
import pytest
import safetensors.numpy

import ommatid
from ommatid.io import model_file
from ommatid.io.model_file import ModelFile

CONTENT = ModelFile("operator", {"rate": 0.25}, {"weights": np.arange(12.0).reshape(3, 4).T})


def test_what_is_written_reads_back(tmp_path):
    CONTENT.write(tmp_path / "model")
    with model_file.opened(tmp_path / "model") as file:
        assert (file.kind, file.settings) == (CONTENT.kind, CONTENT.settings)
        np.testing.assert_array_equal(file.arrays["weights"], CONTENT.arrays["weights"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: b"", "damaged"),
        (lambda data: data[:-5], "damaged"),
        (lambda data: data[:-1] + b"\x01", "damaged"),
        (lambda data: data.replace(b"0.25", b"0.26"), "damaged"),
        (lambda data: safetensors.numpy.save({"a": np.zeros(1)}), "not an ommatid model"),
        (lambda data: data.replace(b'format\\": %d' % model_file.FORMAT_VERSION, b'format\\": 9'), "newer release"),
    ],
)
def test_damage_is_named(change, cause, tmp_path):
    path = tmp_path / "model"
    CONTENT.write(path)
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(ommatid.InputError, match=cause), model_file.opened(path):
        pass


def test_missing_settings_and_unknown_kinds_are_named(tmp_path):
    CONTENT.write(tmp_path / "model")
    with pytest.raises(ommatid.InputError, match="damaged"):
        ommatid.load(tmp_path / "model")
    ModelFile("hologram", {}, CONTENT.arrays).write(tmp_path / "model")
    with pytest.raises(ommatid.InputError, match="upgrade"):
        ommatid.load(tmp_path / "model")
