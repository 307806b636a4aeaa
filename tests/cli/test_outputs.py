"""No command may lose a file, or pass an old result off as new."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from scenes import as_bytes, clouds, discs, photograph

import ommatid
from ommatid import InputError
from ommatid.io import read_image, write_image
from ommatid.io.outputs import locks
from ommatid.io.outputs.atomic import replacing
from ommatid.training.pairs.training import PairTraining

SAVED = Path(__file__).parents[1] / "saved"
SCENE = as_bytes(clouds(0, (120, 120)))
# Each writes out/0.png, or the name that is given.
COMMANDS = {
    "apply model in -o out": "0.png",
    "apply model in -o other --pictures out": "0.png",
    "register in -o out": "0.png",
    "detect apply detector in -o found.csv --pictures out": "0.png",
    "reproduce templates -o out": "templates.png",
}


@pytest.fixture
def run(ommatid_command):
    shutil.copy(SAVED / "operator-mask.safetensors", "model")
    shutil.copy(SAVED / "detector.safetensors", "detector")
    for number in range(3):
        write_image(f"in/{number}.png", SCENE[3 * number : 3 * number + 96, :96])
    return lambda command: ommatid_command(*command.split())


def all_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refusal(run, command):
    """The message of a command that must fail and change nothing."""
    before = all_files()
    result = run(command)
    assert (result.status, all_files() == before) == (1, True)
    return result.err


@pytest.mark.parametrize("command", COMMANDS)
def test_only_its_own_results_are_replaced(run, command):
    path = Path("out", COMMANDS[command])
    assert run(command).status == run(command).status == 0
    write_image(path, SCENE)  # Somebody corrects a result by hand.
    assert "--overwrite" in refusal(run, command)
    path.chmod(0o444)
    assert "write-protected" in refusal(run, command + " --overwrite")
    path.chmod(0o644)
    assert run(command + " --overwrite").status == 0
    assert read_image(path).size != SCENE.shape


def test_raw_images_in_a_subfolder_count_as_inputs(run):
    write_image("in/day2/0.png", SCENE)
    assert "among the inputs" in refusal(run, "apply model in -o in/day2 --overwrite")


@pytest.mark.skipif(sys.platform == "win32", reason="Links need a privilege on Windows.")
def test_a_link_or_another_name_of_an_input_is_that_input(run):
    Path("link.png").symlink_to("in/0.png")
    os.link("in/0.png", "twin.png")
    for name in ("link.png", "twin.png"):
        assert "input and would be overwritten" in refusal(run, f"apply model in/0.png -o {name} --overwrite")


def test_two_outputs_that_differ_only_in_letter_case_are_one_file_on_most_disks(run):
    assert "two outputs" in refusal(run, "apply model in -o out --split --table A.csv --counts a.csv")


@pytest.mark.parametrize("command", ["apply model in/0.png -o named.png", "export model -o named.png"])
def test_a_file_that_is_named_is_replaced_unless_it_is_protected(run, command):
    Path("named.png").write_text("old")
    Path("named.png").chmod(0o444)
    assert "write-protected" in refusal(run, command)
    Path("named.png").chmod(0o644)
    assert run(command).status == 0
    assert Path("named.png").read_bytes() != b"old"


def test_resume_goes_by_content_and_options(run):
    command = "apply model in -o out --format tif --resume"
    run(command)
    for path in all_files():
        os.utime(path, (0, 0) if path.parts[0] == "out" else None)
    assert run(command).out == "Skipped 3 finished images.\n"

    write_image("in/1.png", SCENE)
    os.utime("in/1.png", (0, 0))
    assert "Wrote 1 image" in run(command).out
    assert "Wrote 3 images" in run(command + " --probabilities").out
    assert "Wrote 3 images" in run(command).out
    shutil.copy2(SAVED / "operator-objects.safetensors", "model")
    assert "Wrote 3 images" in run(command).out


@pytest.mark.parametrize("command", list(COMMANDS)[:4])
def test_the_old_result_of_an_input_that_fails_is_set_aside(run, command):
    run(command)
    old = Path("out/1.png").read_bytes()
    Path("in/1.png").write_text("damaged")
    result = run(command)
    assert (result.status, str(Path("out/1.png.outdated")) in result.err) == (1, True)
    assert (Path("out/1.png").exists(), Path("out/1.png.outdated").read_bytes()) == (False, old)


@pytest.mark.usefixtures("brief")
def test_an_interrupted_training_goes_beside_a_finished_model(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    write_image("image.png", photograph(discs(0), 0))
    write_image("mask.png", discs(0) > 0)
    finished = Path(shutil.copy("model", "cells.model")).read_bytes()
    monkeypatch.setattr(PairTraining, "_take_step", interrupt)
    for name in ("cells.interrupted.model", "cells.interrupted-2.model"):
        assert f"Wrote {name}." in run("train image.png mask.png -o cells.model").out
        assert ommatid.load(name).summary.stop == "interrupted"
    assert Path("cells.model").read_bytes() == finished


def test_a_second_run_cannot_touch_what_the_first_is_writing(run, monkeypatch):
    monkeypatch.setattr(locks, "_PATIENCE_SECONDS", 0.05)
    with replacing("out.zarr", keep_on_failure=True) as partial:
        partial.mkdir()
        (partial / "tile").write_text("first")
        assert "being written by another run" in run("apply model in/0.png -o out.zarr").err
    assert [path.read_text() for path in Path("out.zarr").iterdir()] == ["first"]


def test_a_result_is_synced_before_it_takes_its_name(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file).st_ino, (tmp_path / "a.png").exists())))
    write_image(tmp_path / "a.png", SCENE)
    assert ((tmp_path / "a.png").stat().st_ino, False) in synced


def test_saving_from_python_respects_write_protection(tmp_path):
    (tmp_path / "model").touch(0o444)
    with pytest.raises(InputError, match="write-protected"):
        ommatid.load(SAVED / "operator-mask.safetensors").save(tmp_path / "model")


def test_the_record_survives_damage_and_stays_small(run):
    for number in range(12):
        write_image("in/0.png", np.roll(SCENE, number))
        assert run("apply model in/0.png -o out").status == 0
        with Path("out/.ommatid-results").open("ab") as record:
            record.write(b'\n["0.png", "cut sho\xff')
    assert Path("out/.ommatid-results").read_bytes().count(b'"]') <= 5
