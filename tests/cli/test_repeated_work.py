"""Work that is needed once is done once, and what is kept for that never passes for another result."""

import pickle
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import zarr
from scenes import balls, discs, photograph

from ommatid.batch import object_files
from ommatid.intensity.standardisation import Standardisation
from ommatid.io import Image, write_image
from ommatid.io.formats.zarr.deep_chunks import DeepChunks

SAVED = Path(__file__).parents[1] / "saved"
APPLY = "apply", "nuclei", "images", "-o", "out", "--scale", 1, "--table", "objects.csv"


def counting(owner, name):
    return mock.patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


def test_a_resumed_run_takes_the_kept_tables_only_if_they_are_whole_and_its_own(ommatid_command):
    for seed in range(3):
        write_image(f"images/{seed}.tif", photograph(discs(seed), seed))
    ommatid_command(*APPLY)
    table = Path("objects.csv").read_text()

    def labels_read_again():
        with counting(object_files, "reread") as reread:
            assert "Skipped 3" in ommatid_command(*APPLY, "--resume").out
        assert Path("objects.csv").read_text() == table
        return reread.call_count

    assert labels_read_again() == 0
    one, other, torn = Path("out/.ommatid-tables").iterdir()
    one.write_bytes(other.read_bytes())
    torn.write_bytes(torn.read_bytes()[:-9] + bytes(9))
    assert labels_read_again() == 2

    # Without a table, the objects are only counted.
    ommatid_command(*APPLY[:-2])
    assert labels_read_again() == 3


def test_a_volume_is_surveyed_once_for_the_pictures_of_all_its_planes(ommatid_command):
    write_image("volume.tif", Image(photograph(balls([(10, 14, 14)], (12, 48, 48), aspect=2), 0), "ZYX"))
    model = SAVED / "operator-volume.safetensors"
    with counting(Standardisation, "inspect") as inspect:
        assert ommatid_command("apply", model, "volume.tif", "-o", "out.tif", "--pictures", "drawn").status == 0
    assert inspect.call_count <= 2


@pytest.mark.parametrize("key", [np.s_[3:4, 0:50, 0:70], np.s_[8:9, 15:33, 31:70], np.s_[2:9, :, 5:6]])
def test_a_deep_chunk_is_decoded_once_for_all_its_planes(key, tmp_path):
    voxels = np.random.default_rng(0).integers(0, 999, (9, 50, 70))
    array = DeepChunks(zarr.create_array(tmp_path / "a.zarr", data=voxels, chunks=(4, 16, 32)), "ZYX")
    with counting(zarr.Array, "__getitem__") as read:
        planes = [array[depth : depth + 1, :, :] for depth in range(9)]
    np.testing.assert_array_equal(np.concatenate(planes), voxels)
    assert read.call_count == 3 * 4 * 3
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(array))[key], voxels[key])
