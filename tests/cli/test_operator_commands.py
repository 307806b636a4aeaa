import json
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile
from scenes import as_bytes, discs, photograph

import ommatid
from ommatid.io import read_image, read_stack, write_image
from ommatid.training.pairs.training import PairTraining

pytestmark = pytest.mark.usefixtures("brief")
MASK = as_bytes(discs(0) > 0)
IMAGE = photograph(MASK, 0)


@pytest.fixture
def run(ommatid_command):
    """The command, in a folder with two pairs."""
    for seed, name in enumerate(("a", "sub/b")):
        write_image(f"in/{name}.png", photograph(discs(seed), seed))
        write_image(f"truth/{name}.png", as_bytes(discs(seed) > 0))
    return ommatid_command


@cache
def trained_once():
    return ommatid.train(IMAGE, MASK)


@pytest.fixture
def trained(run, brief):
    trained_once().save("model")
    return run


def test_the_whole_job(run):
    Path("in/Thumbs.db").write_bytes(b"\xd0\xcf")
    Path("in/notes.csv").write_text("BMI,P1\n")
    Path("in/._a.png").write_bytes(b"resource fork")
    Path("truth/a.png").rename("truth/A_gt.PNG")
    training = run("train", "in", "truth", "-o", "model", "--picture", "report.png")
    assert training.status == 0
    assert "a mask with values 0, 255" in training.out
    assert "did not train on: Dice" in training.out.splitlines()[-1]
    assert "Skipped 3" in training.err
    assert read_image("report.png").size[1] > 1000
    assert run("apply", "model", "in", "-o", "out").status == 0
    assert np.mean(read_image("out/sub/b.png").pixels == read_image("truth/sub/b.png").pixels) > 0.98
    scores = json.loads(run("score", "model", "in", "truth", "--json").out)
    assert scores["dice"] == pytest.approx(np.mean([scores["images"][name]["dice"] for name in ("a", "sub/b")]))
    assert scores["dice"] > 90
    assert "Mean" in run("score", "model", "in", "truth").out
    assert "16 nodes" in run("info", "model").out


def test_the_demo(run):
    assert "has not seen: PSNR" in run("demo").out
    assert Path("ommatid-demo.png").exists()


def test_formats_and_pixel_sizes_follow_the_input(trained):
    Path("mixed").mkdir()
    PIL.Image.fromarray(IMAGE).save("mixed/scan.v2.jpg", dpi=(300, 300))
    tifffile.imwrite("mixed/slide.tiff", IMAGE, resolution=(4000, 4000), resolutionunit=3)
    tifffile.imwrite(
        "mixed/film.tif", np.stack([IMAGE] * 3), imagej=True, resolution=(2, 2), metadata={"axes": "TYX", "unit": "um"}
    )
    assert trained("apply", "model", "mixed", "-o", "mixed/out").status == 0
    assert trained("apply", "model", "mixed", "-o", "mixed/out").status == 0
    assert sorted(path.name for path in Path("mixed/out").glob("[!.]*")) == ["film.tif", "scan.v2.png", "slide.tiff"]
    assert read_image("mixed/out/scan.v2.png").calibration.dpi == pytest.approx((300, 300), abs=0.01)
    for name in ("slide.tiff", "film.tif"):
        source, result = read_stack(f"mixed/{name}"), read_stack(f"mixed/out/{name}")
        assert (result.axes, result.calibration) == (source.axes, source.calibration)
    assert trained("apply", "model", "in/a.png", "-o", "one.bmp").status == 0
    assert read_image("one.bmp").format == "BMP"
    assert trained("apply", "model", "in/a.png", "-o", "chances", "--probabilities").status == 0
    np.testing.assert_allclose(tifffile.imread("chances/a.tif").sum(axis=0), 1, atol=1e-6)


def test_palette_targets_keep_their_indices_and_colours(run):
    target = PIL.Image.fromarray(MASK // 255 * 3)
    target.putpalette([0, 0, 0] * 3 + [200, 30, 30])
    target.save("labels.png")
    run("train", "in/a.png", "labels.png", "-o", "model")
    run("apply", "model", "in/a.png", "-o", "out.png")
    with PIL.Image.open("out.png") as result:
        assert np.mean(np.asarray(result) == np.asarray(target)) > 0.98
        assert result.getpalette()[9:12] == [200, 30, 30]
    assert json.loads(run("score", "model", "in/a.png", "labels.png", "--json").out)["dice"] > 90


def test_a_jpeg_mask_is_a_mask(run):
    PIL.Image.fromarray(MASK).save("mask.jpg", quality=50)
    assert "a mask with values 0, 255" in run("train", "in/a.png", "mask.jpg", "-o", "model").out


def test_one_bad_file_does_not_lose_the_others(trained):
    Path("in/0.png").write_text("not a picture")
    result = trained("apply", "model", "in", "-o", "out")
    assert result.status == 1
    assert "0.png is not an image" in result.err
    assert Path("out/sub/b.png").exists()


def test_ctrl_c_saves_the_model_and_says_so(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(PairTraining, "_take_step", interrupt)
    result = run("train", "in", "truth", "-o", "model")
    assert (result.status, "keeping the model so far" in result.err) == (130, True)
    assert ommatid.load("model").summary.stop == "interrupted"


@pytest.mark.parametrize(
    ("files", "command", "words"),
    [
        ({"in/c.png": IMAGE}, "train in truth -o new", ["c.png", "no target"]),
        ({"truth/c.png": MASK}, "train in truth -o new", ["c.png", "no input"]),
        ({"truth/a.png": MASK[:90]}, "train in truth -o new", ["a.png", "96x90", "96x96"]),
        ({"truth/a.png": 0 * MASK}, "train in/a.png truth/a.png -o new", ["a.png", "one class"]),
        ({"nan.tif": IMAGE * np.nan}, "train nan.tif truth/a.png -o new", ["nan.tif", "NaN"]),
        ({"empty/.keep": b""}, "train empty truth -o new", ["empty"]),
        ({"in/a.png": b"text"}, "train in truth -o new", ["a.png", "not an image"]),
        ({}, "train in truth -o in/a.png", ["a.png", "is also an input"]),
        ({}, "train in truth -o new --picture truth/a.png", ["a.png", "is also an input"]),
        ({}, "train in truth -o in", ["is a folder"]),
        ({}, "train in in -o new", ["both inputs and targets"]),
        ({}, "train nowhere truth -o new", ["nowhere", "does not exist"]),
        ({}, "train in truth -o new --trainer ekf --nodes 32 --connectors 32", ["EKF", "--nodes 5"]),
        ({}, "apply model in -o in", ["also the input"]),
        ({}, "apply model in/a.png -o in", ["a.png", "is also an input"]),
        ({"in/A.jpg": IMAGE}, "apply model in -o new", ["A.jpg", "a.png", "both be written"]),
        ({}, "apply model in/a.png -o new.png --probabilities", ["new.png", ".tif"]),
        ({}, "apply in/a.png in -o new", ["a.png", "not an ommatid model"]),
        ({"truth/a.png": MASK[:90]}, "score model in/a.png truth", ["a.png", "96x90"]),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(trained, files, command, words):
    for name, content in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(content) if isinstance(content, bytes) else write_image(name, content)
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    result = trained(*command.split())
    assert result.status == 1
    assert len(result.err.splitlines()) == 1
    assert all(word in result.err for word in words), result.err
    assert before == {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_help_imports_nothing_heavy():
    code = "import sys, ommatid.cli; print({'numpy', 'numba', 'scipy', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
