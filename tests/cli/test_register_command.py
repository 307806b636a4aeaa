from pathlib import Path

import numpy as np
import pytest
import tifffile
from scenes import as_bytes, clouds

from ommatid.io import read_image, read_stack, write_image

SCENE = as_bytes(clouds(0, (120, 120)))
FRAMES = np.array([SCENE[10 - k : 74 - k, 10 - 2 * k : 90 - 2 * k] for k in range(4)])
COVERED = np.s_[..., :60, :72]


def same(a, b):
    return np.abs(a[COVERED].astype(int) - b[COVERED]).max() <= 1


def test_a_pair(ommatid_command):
    write_image("a.png", FRAMES[0])
    write_image("b.png", FRAMES[3])
    result = ommatid_command(
        "register", "a.png", "b.png", "-o", "out.png", "--transforms", "t.csv", "--picture", "p.png"
    )
    assert "Shift x 6.00, y 3.00" in result.out
    assert same(read_image("out.png").pixels, FRAMES[0])
    assert ommatid_command("register", "b.png", "-o", "again.png", "--apply", "t.csv").status == 0
    assert Path("again.png").read_bytes() == Path("out.png").read_bytes()
    write_image("other.png", as_bytes(clouds(5, (64, 80))))
    failed = ommatid_command("register", "a.png", "other.png", "-o", "none.png")
    assert (failed.status, "other.png is not aligned" in failed.err, Path("none.png").exists()) == (1, True, False)


def test_a_stack_with_channels_and_a_bad_frame(ommatid_command):
    stack = np.stack([np.random.default_rng(0).integers(256, size=FRAMES.shape), FRAMES], axis=1).astype(np.uint16)
    stack[2, 1] = 7
    tifffile.imwrite("in.tif", stack, imagej=True, metadata={"axes": "TCYX", "unit": "um"})
    result = ommatid_command(
        "register", "in.tif", "-o", "out.tif", "--channel", "1", "--transforms", "t.csv", "--picture", "p.png"
    )
    assert (result.status, "frame 2 of in.tif is not aligned" in result.err) == (1, True)
    out = read_stack("out.tif")
    assert (out.axes, out.pixels.dtype, out.calibration.imagej["unit"]) == ("TCYX", np.uint16, "um")
    assert same(out.pixels[[0, 1, 3], 1], FRAMES[0])
    assert not out.pixels[2].any()
    Path("t.csv").write_text("Run 3\n\n" + Path("t.csv").read_text().replace(",", ";").replace(".", ","))
    assert ommatid_command("register", "in.tif", "-o", "again.tif", "--apply", "t.csv").status == 1
    np.testing.assert_array_equal(read_stack("again.tif"), out)


def test_a_folder_of_colour_frames(ommatid_command):
    for number, frame in zip((8, 9, 10, 11), FRAMES, strict=True):
        write_image(f"in/f{number}.png", np.dstack([frame, frame // 2, 255 - frame]))
    Path("in/f12.png").write_text("broken")
    result = ommatid_command("register", "in", "-o", "out", "--reference", "previous", "--motion", "rigid")
    assert (result.status, "f12.png" in result.err, Path("out/f12.png").exists()) == (1, True, False)
    assert same(read_image("out/f11.png").pixels[..., 0], FRAMES[0])


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("in.tif -o in.tif", "also the input"),
        ("one.png two.png -o one.png", "also an input"),
        ("in.tif -o out.png", ".tif"),
        ("in.tif -o out.tif --reference 9", "from 0 to 3"),
        ("in.tif -o out.tif --channel 2", "only channel 0"),
        ("one.png -o out.png", "one frame"),
        ("in.tif -o out.tif --apply short.csv", "1 frame but"),
    ],
)
def test_bad_input(ommatid_command, command, cause):
    tifffile.imwrite("in.tif", FRAMES, photometric="minisblack")
    write_image("one.png", FRAMES[0])
    write_image("two.png", FRAMES[1])
    Path("short.csv").write_text("frame,m00,m01,m02,m10,m11,m12\n0,1,0,0,0,1,0\n")
    result = ommatid_command("register", *command.split())
    assert (result.status, len(result.err.splitlines())) == (1, 1)
    assert cause in result.err
