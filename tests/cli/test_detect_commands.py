import csv
import json
from pathlib import Path

import numpy as np
import pytest

from ommatid.experiments.chips import chip_picture
from ommatid.io import read_boxes, read_image, write_image


@pytest.fixture
def marked(ommatid_command):
    for seed, name in enumerate(("train", "test")):
        image, boxes = chip_picture(np.random.default_rng(seed), 9)
        write_image(f"{name}/=chip.png", image)
        rows = [
            f"=chip.png,@{label},{x},{y},32,32" for (x, y, _, _), label in zip(boxes.boxes, boxes.labels, strict=True)
        ]
        Path(f"{name}.csv").write_text("\n".join(["image,label,x,y,width,height", *rows]))
    return ommatid_command


def test_the_whole_job(marked):
    said = marked("detect", "train", "train", "train.csv", "-o", "model", "--all-marked").out
    assert "9 @down, 9 @up" in said
    assert "@up: finds 9 of 9 held-out marks, and 0 false alarms" in said
    assert json.loads(marked("detect", "score", "model", "test", "test.csv", "--json").out)["f1"] > 0.9
    Path("test/broken.png").write_text("no image")
    result = marked("detect", "apply", "model", "test", "-o", "found.csv", "--pictures", "drawn")
    assert result.status == 1
    assert "broken.png" in result.err
    rows = list(csv.DictReader(Path("found.csv").read_text().splitlines()))
    assert list(rows[0]) == ["image", "label", "x", "y", "width", "height", "score"]
    assert {(row["image"], row["label"]) for row in rows} == {("'=chip.png", "'@up"), ("'=chip.png", "'@down")}
    assert sum(map(int, result.out.splitlines()[1].split()[1:])) == len(rows)
    assert read_image("drawn/=chip.png").axes == "YXS"
    # What it wrote reads back as marks.
    assert "1.000" in marked("detect", "score", "model", "test/=chip.png", "found.csv").out
    assert "@down: about 32x32" in marked("info", "model", "--picture", "prototypes.png").out
    assert Path("prototypes.png").exists()
    assert "ommatid detect apply" in marked("apply", "model", "test", "-o", "out").err


@pytest.mark.parametrize(
    ("row", "cause"),
    [("other.png,a,1,1,9,9", "unknown"), ("=chip.png,a,900,1,9,9", "outside"), ("=chip.png,a,1,,9,9", "y is missing")],
)
def test_a_bad_row_is_named(marked, row, cause):
    Path("bad.csv").write_text(f"image,label,x,y,width,height\n\n{row}\n")
    result = marked("detect", "train", "train", "bad.csv", "-o", "model")
    assert (result.status, Path("model").exists()) == (1, False)
    assert "bad.csv, line 3" in result.err
    assert cause in result.err


def test_counts_coco_and_regions_cover_images_without_finds(marked):
    marked("detect", "train", "train", "train.csv", "-o", "model", "--all-marked")
    write_image("test/empty.png", np.random.default_rng(0).integers(90, 110, (80, 90)).astype(np.uint8))
    options = ("--counts", "counts.csv", "--coco", "found.json", "--outlines", "regions")
    assert marked("detect", "apply", "model", "test", "-o", "found.csv", *options).status == 0
    table = read_boxes("found.csv")
    counts = f"'=chip.png,{table.labels.count('@down')},{table.labels.count('@up')}"
    assert Path("counts.csv").read_text().splitlines() == ["image,'@down,'@up", counts, "empty.png,0,0"]
    for path in ("found.json", "regions/=chip.zip"):
        boxes = read_boxes(path, "test/=chip.png")
        assert boxes.labels == table.labels
        np.testing.assert_allclose(boxes, table, atol=1.1)
    assert len(read_boxes("found.json", "test/empty.png")) == len(read_boxes("regions/empty.zip")) == 0


def test_an_input_is_never_overwritten(marked):
    assert "also an input" in marked("detect", "train", "train", "train.csv", "-o", "train.csv").err
