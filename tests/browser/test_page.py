"""The page in Chromium, against the real command. They need the group browser-tests."""

import re
import signal
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from browser.driving import Painter, Server, launch
from playwright.sync_api import expect, sync_playwright
from scenes import dice, discs, pairs_of_discs, photograph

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
        assert all(map(is_grey, painter.colours_at(ON_GROUND, ON_ANOTHER_DISC)))
    assert ORANGE in painter.colours_at(*((x, 276.5) for x in np.arange(160.5, 170)))
    page.get_by_text("Fill", exact=True).click()
    page.locator("#opacity").fill("0")
    assert is_grey(painter.colours_at(ON_ANOTHER_DISC)[0])

    with page.expect_response("**/api/doubt*") as answer:
        page.keyboard.press("n")
    assert answer.value.ok
    page.get_by_role("button", name="Apply to all").click()
    expect(page.locator("#apply-status")).to_contain_text("Done. The results for 2 images")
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

    painter.drag(ON_ANOTHER_DISC)
    painter.drag((86, 204))
    painter.wait_until_saved()
    rows = Path("images-painted/boxes.csv").read_text().splitlines()
    assert [row.split(",")[1] for row in rows] == ["label", "Object", "Object", "background"]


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

    painter.page.get_by_role("button", name="Apply to all").click()
    expect(painter.page.locator("#apply-status")).to_contain_text("Done.")
    expect(painter.page.locator("#command")).to_contain_text("--split")
    rows = Path("pairs-painted/objects.csv").read_text().splitlines()
    expect(painter.page.locator("#found")).to_have_text(f"{len(rows) - 1} objects in this image")


def test_planes_channels_and_contrast(start):
    planes = [[photograph(mask, 0), photograph(~mask, 1)] for mask in (~MASK, MASK)]
    write_image("stack.tif", Image(np.array(planes), "ZCYX", channel_names=["GFP", "RFP"]))
    painter, _ = start(images="stack.tif")
    painter.page.keyboard.press("ArrowDown")
    painter.paint(2, *DISC)
    assert read_stack("stack-painted/labels/stack.tif").pixels.max(axis=(1, 2)).tolist() == [0, 2]

    painter.page.locator("#channel").select_option(label="GFP")
    painter.page.locator("#contrast").fill("4")
    painter.wait_for_colour(ON_ANOTHER_DISC, [255, 255, 255])
    painter.wait_for_colour(ON_GROUND, [0, 0, 0])
    painter.page.locator("#channel").select_option(label="RFP")
    painter.wait_for_colour(ON_GROUND, [255, 255, 255])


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
