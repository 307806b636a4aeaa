"""The page in Chromium, against the real command. They need the group browser-tests."""

import re
import shutil
import signal
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from browser.driving import Painter, Server, launch
from playwright.sync_api import expect, sync_playwright
from scenes import dice, discs, pairs_of_discs, photograph
from scipy import ndimage

from ommatid.demos.plate import draw_field
from ommatid.io import Image, read_image, read_stack, write_image

MASK = discs(0, (320, 320), 14, 9) > 0
GROUND, DISC = [(150, 40), (200, 50), (250, 40)], [(83, 204), (89, 204)]
ON_GROUND, ON_ANOTHER_DISC = (60, 100), (173, 276)
BLUE, ORANGE = [86, 180, 233], [230, 159, 0]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def context(browser, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["a.png", "b.png"]):
        write_image(Path("images", name), photograph(discs(seed, (320, 320), 14, 9), seed))
    with browser.new_context(viewport={"width": 1280, "height": 800}, has_touch=True) as context:
        yield context


@pytest.fixture
def start(context):
    """Starts a server, or takes one, and opens its page in a new tab."""
    servers, painters = [], []

    def start(server=None, *, images="images", port=0):
        servers.append(server or Server(images, "--port", port))
        painters.append(Painter(context.new_page(), servers[-1].address))
        return painters[-1], servers[-1]

    yield start
    for server in servers:
        server.kill()
    assert [error for painter in painters for error in painter.errors] == []


def on_disk():
    return read_image("images-painted/labels/a.png").pixels


def is_grey(colour):
    return max(colour) - min(colour) < 3


def test_from_the_first_stroke_to_all_results(start):
    painter, server = start()
    page = painter.page
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    expect(page.locator("#open-apply")).to_be_disabled()
    painter.paint(1, *GROUND)
    page.get_by_title("Object", exact=True).click()
    painter.drag(*DISC)
    painter.wait_until_settled()

    ground, disc, stroke = painter.colours_at(ON_GROUND, ON_ANOTHER_DISC, (200, 50))
    assert (ground[2] > ground[0], disc[0] > disc[2] + 50, stroke) == (True, True, BLUE)
    for key in "ol":
        page.keyboard.press(key)
        assert is_grey(painter.colours_at((200, 50))[0]) == (key == "o")
        assert all(map(is_grey, painter.colours_at(ON_GROUND, ON_ANOTHER_DISC)))
    assert ORANGE in painter.colours_at(*((x, 276.5) for x in np.arange(160.5, 170)))
    page.get_by_text("Fill", exact=True).click()
    page.locator("#opacity").fill("0")
    assert is_grey(painter.colours_at(ON_ANOTHER_DISC)[0])

    with page.expect_response("**/api/doubt*") as answer:
        page.keyboard.press("n")
    assert answer.value.ok
    expect(painter.apply()).to_have_text("Done: 2 images.")
    expect(page.locator("#command")).to_contain_text("ommatid apply ")
    assert dice(read_image("images-painted/results/a.png").pixels == 2, MASK) > 90
    assert all(url.startswith(server.address) for url in requests)

    server.process.send_signal(signal.SIGINT)
    assert server.process.wait(60) == 0


def test_eraser_undo_redo_and_a_second_tab(start):
    painter, server = start()
    other, _ = start(server)
    painter.paint(1, (20, 40), (300, 40))
    other.paint(1, (20, 120), (300, 120))
    painter.paint("e", (100, 20), (100, 60))
    places = [40, 40, 120], [100, 200, 200]
    assert on_disk()[places].tolist() == [0, 1, 1]

    for keys, expected in [("Control+z", [1, 1, 1]), ("Control+z", [0, 0, 1]), ("Control+Shift+z", [1, 1, 1])]:
        painter.page.keyboard.press(keys)
        painter.wait_until_saved()
        assert on_disk()[places].tolist() == expected
    other.wait_for_colour((200, 40), BLUE)


def test_painting_does_not_wait_and_a_reload_loses_nothing(start):
    painter, _ = start()
    page = painter.page
    page.route("**/api/edits*", lambda route: None)
    page.on("dialog", lambda dialog: dialog.accept())
    painter.drag((20, 40), (300, 40))
    painter.drag((20, 120), (300, 120))
    assert painter.colours_at((200, 40), (200, 120)) == [BLUE, BLUE]
    expect(page.locator("#saved")).to_have_text("Saving…")
    assert not Path("images-painted/labels").exists()

    page.evaluate("async () => { (await import('./outbox.js')).send({ kind: 'from a later release' }); }")
    painter.drag((20, 200), (300, 200))
    page.goto("about:blank")
    page.unroute("**/api/edits*")
    page.go_back()
    painter.wait_for_image()
    painter.wait_until_saved()
    assert on_disk()[[40, 120, 200], 200].tolist() == [1, 1, 1]


def test_a_killed_server_loses_not_even_the_stroke_in_hand(start):
    painter, server = start()
    painter.paint(1, (20, 40), (300, 40))
    painter.drag((20, 120), (300, 120), release=False)
    server.kill()
    painter.page.mouse.up()
    expect(painter.page.locator("#gone")).to_contain_text("The server is gone. This browser keeps 1 unsaved change")
    expect(painter.page.locator("#saved")).to_have_text("Not saved")
    assert on_disk()[[40, 120], [200, 200]].tolist() == [1, 0]

    # A copy of the project gets it only if the user says so.
    shutil.copytree("images-painted", "copy")
    other, copy = start(images="copy", port=server.port)
    expect(other.page.locator("#question")).to_contain_text("That was on the project in")
    other.page.get_by_text("Keep for later").click()
    copy.kill()
    assert not read_image("copy/labels/a.png").pixels[120].any()

    later, _ = start(port=server.port)
    later.wait_until_saved()
    assert on_disk()[[40, 120], [200, 200]].tolist() == [1, 1]


def test_a_finger_paints_two_zoom_and_a_pen_draws_beside_a_resting_hand(start, context):
    painter, _ = start()
    device = context.new_cdp_session(painter.page)

    def touch(kind, *points):
        fingers = [{"x": x, "y": y, "id": number} for number, (x, y) in enumerate(points)]
        device.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers})

    def pen(kind, point):
        event = {"type": kind, "x": point[0], "y": point[1], "pointerType": "pen", "button": "left", "buttons": 1}
        device.send("Input.dispatchMouseEvent", event)

    a, b, c, d = painter.on_screen((100, 100), (200, 100), (140, 200), (160, 200))
    for kind, points in [("Start", [a]), ("Move", [b]), ("End", [])]:
        touch(kind, *points)
    painter.wait_for_colour((150, 100), BLUE)

    zoom = painter.page.locator("#zoom-fit").text_content()
    for kind, points in [("Start", [c]), ("Start", [c, d]), ("Move", [(c[0] - 8, c[1]), d]), ("End", [])]:
        touch(kind, *points)
    expect(painter.page.locator("#zoom-fit")).not_to_have_text(zoom)

    a, b, hand = painter.on_screen((100, 150), (200, 150), (150, 250))
    pen("mousePressed", a)
    touch("Start", hand)
    pen("mouseMoved", b)
    touch("End")
    pen("mouseReleased", b)
    painter.wait_until_saved()
    assert on_disk()[[100, 150], [150, 150]].tolist() == [1, 1]
    assert not on_disk()[160:].any()


def test_names_stay_text_and_a_bad_file_is_named(start):
    markup = "<img src=x onerror=alert(1)>"
    Path("images", f"z{markup}.png").write_text("no picture")
    painter, _ = start()
    page = painter.page
    page.get_by_label("Rename Object").click()
    page.keyboard.type(f"{markup}\n")
    expect(page.locator("#classes li").nth(1)).to_contain_text(markup)
    page.get_by_text("Add a class").click()
    expect(page.locator("#classes [data-chosen=true]")).to_contain_text("Class 3")
    page.get_by_label(f"Remove {markup}").click()
    page.get_by_role("button", name="Remove it").click()
    expect(page.locator("#classes li")).to_have_count(2)
    page.keyboard.press("Control+z")
    expect(page.locator("#classes li").nth(1)).to_contain_text(markup)

    page.locator("#images button").last.click()
    expect(page.locator("#unreadable")).to_contain_text(f"z{markup}.png is not an image")
    assert page.locator("img").count() == 1
    page.keyboard.press("ArrowLeft")
    painter.wait_for_image()
    expect(page).to_have_title(re.compile("b.png"))


def test_boxes_find_the_rest_and_a_click_rejects_one(start):
    painter, _ = start()
    for x, y in [(86, 204), (233, 194), (135, 96)]:
        painter.paint("x", (x - 9, y - 9), (x + 9, y + 9))
    expect(painter.page.locator("#phase")).to_have_text("Up to date")
    expect(painter.page.locator("#found")).to_have_text(re.compile(r"1\d objects in this image"))

    # This click slips by some pixels.
    painter.drag(ON_ANOTHER_DISC, np.add(ON_ANOTHER_DISC, 3.0).tolist())
    painter.drag((86, 204))
    painter.wait_until_saved()
    rows = Path("images-painted/boxes.csv").read_text().splitlines()
    assert [row.split(",")[1] for row in rows] == ["label", "Object", "Object", "background"]

    painter.page.reload()
    painter.wait_until_settled()
    shown = painter.page.locator("#found").text_content()
    painter.apply()
    assert shown.startswith(f"{Path('images-painted/found.csv').read_text().count('a.png')} objects")


def test_counting_outlines_the_objects_and_gives_their_table(start):
    labels = pairs_of_discs(0)
    write_image("pairs.png", photograph(labels, 0))
    painter, _ = start(images="pairs.png")
    y, x = np.argwhere(labels == 1).mean(axis=0).tolist()
    painter.paint(1, (10, 6), (150, 6))
    painter.paint(2, (x - 2, y), (x + 2, y))
    painter.page.get_by_label("Count objects").check()
    painter.wait_until_settled()
    expect(painter.page.locator("#found")).to_have_text(re.compile("3[0-2] objects in this image"))

    painter.apply()
    expect(painter.page.locator("#command")).to_contain_text("ommatid count ")
    rows = Path("pairs-painted/counted/objects.csv").read_text().splitlines()
    expect(painter.page.locator("#found")).to_have_text(f"{len(rows) - 1} objects in this image")

    painter.page.reload()
    expect(painter.page.get_by_label("Count objects")).to_be_checked()
    expect(painter.page.locator("#outcome")).to_have_text(f"Done: 1 image, with {len(rows) - 1} objects.")
    painter.paint(1, (10, 186), (150, 186))
    expect(painter.page.locator("#outcome")).to_contain_text("older than your changes")


def test_planes_channels_and_contrast(start):
    planes = [[photograph(mask, 0), photograph(~mask, 1)] for mask in (~MASK, MASK, MASK)]
    write_image("stack.tif", Image(np.array(planes), "ZCYX", channel_names=["GFP", "RFP"]))
    painter, _ = start(images="stack.tif")
    painter.page.keyboard.press("ArrowDown")
    painter.paint(2, *DISC)
    expect(painter.page.locator("#planes .marks i")).to_have_count(1)
    assert read_stack("stack-painted/labels/stack.tif").pixels.max(axis=(1, 2)).tolist() == [0, 2, 0]

    painter.page.locator("#channel").select_option(label="GFP")
    painter.page.locator("#contrast").fill("4")
    painter.wait_for_colour(ON_ANOTHER_DISC, [255, 255, 255])
    painter.wait_for_colour(ON_GROUND, [0, 0, 0])
    painter.page.locator("#channel").focus()
    painter.page.locator("#channel").select_option(label="RFP")
    painter.wait_for_colour(ON_GROUND, [255, 255, 255])

    # The old plane stays while the new one is on its way, and the menu has let go of the arrow keys.
    painter.page.route("**/api/image*", lambda route: None)
    painter.page.keyboard.press("ArrowDown")
    expect(painter.page.locator("#planes output")).to_have_text("2 (0 to 2)")
    assert painter.colours_at(ON_GROUND) == [[255, 255, 255]]


def test_time_and_depth_have_a_slider_each_in_a_low_window(start):
    write_image("movie.tif", Image(np.zeros((4, 5, 40, 40), np.uint8), "TZYX"))
    painter, _ = start(images="movie.tif")
    painter.page.set_viewport_size({"width": 1366, "height": 650})
    for name, value in (("Time", "2"), ("Depth", "3")):
        expect(painter.page.get_by_label(name, exact=True)).to_be_in_viewport(ratio=1)
        painter.page.get_by_label(name, exact=True).fill(value)
    painter.paint(1, (20, 10))
    assert np.argwhere(read_stack("movie-painted/labels/movie.tif").pixels.any(axis=(2, 3))).tolist() == [[2, 3]]


def test_nothing_moves_the_canvas_in_a_narrow_window_and_escape_drops_a_stroke(start):
    painter, _ = start()
    page = painter.page
    page.set_viewport_size({"width": 960, "height": 1000})
    # The canvas follows the window with the next frame.
    painter.colours_at()
    page.keyboard.press("f")
    painter.drag((20, 120), (300, 120), release=False)
    assert painter.colours_at((200, 120)) == [BLUE]
    page.keyboard.press("Escape")
    page.mouse.up()
    expect(page.locator("#undo")).to_be_disabled()

    place = page.locator("#canvas").bounding_box()
    page.route("**/api/edits*", lambda route: None)
    painter.drag((20, 40), (300, 40))
    expect(page.locator("#saved")).to_have_text("Saving…")
    assert page.locator("#canvas").bounding_box() == place
    expect(page.locator("#open-apply")).to_be_in_viewport(ratio=1)


def test_objects_from_the_ready_made_model_to_the_report(start, context):
    field = draw_field((256, 256), 12, 0, 0, np.random.default_rng(4))
    write_image("cells/a.tif", field.pixels[..., 0])
    centres = np.array(ndimage.center_of_mass(field.nuclei > 0, field.nuclei, range(1, 13)))[:, ::-1].tolist()
    painter, _ = start(images="cells")
    page, device = painter.page, context.new_cdp_session(painter.page)

    def has(count):
        expect(page.locator("#found")).to_have_text(re.compile(f"^{count} objects in this image"))
        painter.wait_until_settled()

    def with_pen(*points):
        first, last = painter.on_screen(*points)
        for kind, (x, y) in (("mousePressed", first), ("mouseMoved", last), ("mouseReleased", last)):
            event = {"type": kind, "x": x, "y": y, "pointerType": "pen", "button": "left", "buttons": 1}
            device.send("Input.dispatchMouseEvent", event)

    page.get_by_text("Start from the ready-made nuclei").click()
    has(12)
    page.get_by_role("button", name="Remove", exact=True).click()
    page.touchscreen.tap(*painter.on_screen(centres[0])[0])
    has(11)
    assert is_grey(painter.colours_at(centres[0])[0])
    painter.paint("a", centres[0])
    has(12)
    assert not is_grey(painter.colours_at(np.add(centres[0], 3.0).tolist())[0])
    x, y = centres[1]
    page.keyboard.press("k")
    with_pen((x, y - 15), (x, y + 15))
    has(13)
    painter.paint("m", (x - 4, y), (x + 4, y))
    has(12)
    page.keyboard.press("Control+z")
    has(13)
    page.mouse.move(*painter.on_screen(centres[2])[0])
    expect(page.locator("#measures")).to_contain_text(re.compile(r"area\d{3} px"))

    page.locator("#least").fill("0.4")
    has(11)
    page.get_by_text("Add a class").click()
    expect(page.locator("#hint")).to_contain_text("call them Class 3")
    painter.drag(centres[3])
    expect(page.locator("#classes output").nth(2)).not_to_have_text("0")
    painter.wait_until_settled()
    of_class = int(page.locator("#classes output").nth(2).text_content())
    page.get_by_label("Count Class 3").uncheck()
    has(11 - of_class)

    write_image("cells/b.tif", field.pixels[..., 0] // 1000)
    Path("cells/c.tif").write_text("no picture")
    expect(painter.apply()).to_have_text(f"Done: 2 images, with {11 - of_class} objects. 1 image failed.")
    expect(page.locator("#images button")).to_have_count(3)
    with page.expect_popup() as report:
        page.get_by_text("Open the report").click()
    expect(report.value.locator(".total").first).to_have_css("border-radius", "6px")
    assert report.value.locator(".overlays img").first.evaluate("image => image.naturalWidth") == 256
    page.keyboard.press("Escape")
    expect(page.locator("#outcome")).to_contain_text("1 image failed")


def test_of_a_large_image_only_what_is_in_view_is_computed(start):
    write_image("large.tif", np.tile(photograph(MASK, 0), (16, 16)))
    painter, _ = start(images="large.tif")
    tiles = set()

    def note(request):
        if "api/overlay" in request.url:
            query = parse_qs(urlsplit(request.url).query)
            tiles.add((int(*query["row"]), int(*query["column"])))

    painter.page.on("request", note)
    painter.page.mouse.move(*painter.on_screen((2560 + 160, 2560 + 160))[0])
    for _ in range(5):
        painter.page.mouse.wheel(0, -250)
        painter.colours_at()
    for label, points in [(1, GROUND), (2, DISC)]:
        painter.paint(label, *np.add(points, 2560).tolist())
    painter.wait_until_settled()
    assert (5, 5) in tiles
    assert tiles <= {(row, column) for row in (4, 5, 6) for column in (4, 5, 6)}
