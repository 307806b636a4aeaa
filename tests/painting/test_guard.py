"""The server lets no one else in. All requests here go to the test's own server."""

import pytest

from ommatid.painting.routes import MOST_BYTES


@pytest.fixture
def client(serve, images):
    return serve(images)


def test_it_listens_on_the_loopback_address_with_a_new_token_each_time(client, serve, images):
    assert client.listener.getsockname()[0] == "127.0.0.1"
    assert len(client.address.path) > 32
    client.close()
    assert serve(images).address.path != client.address.path


def test_every_request_needs_the_token(client):
    root, token = f"http://{client.address.netloc}", client.address.path.strip("/")
    for path in ("", "main.js", "api/overview", "api/image?image=0"):
        assert client.http.get(f"{root}/{token}/{path}").status_code == 200
        for wrong in ("", "/", f"{token[:-1]}/", f"{token}x/", "ä/"):
            assert client.http.get(f"{root}/{wrong}{path}").status_code == 403
    assert client.http.post(f"{root}/api/edits", json=[]).status_code == 403


def test_every_route_is_behind_the_guard_and_only_posts_change_anything(client):
    [mount] = client.server.guard._app.routes
    for route in mount.routes:
        [method] = route.methods - {"HEAD"}
        path = route.path.partition("{")[0]
        assert client.http.request(method, f"http://{client.address.netloc}{path}").status_code == 403
        assert client.http.request(method, path[1:], headers={"Origin": "http://example.test"}).status_code == 403
    for name in ("view", "review", "learn", "unlearn", "apply"):
        assert client.get(name).status_code == 405


@pytest.mark.parametrize(
    "headers",
    [{"Host": "example.test"}, {"Host": "127.0.0.1:1"}, {"Origin": "http://example.test"}, {"Origin": "null"}],
)
def test_other_hosts_and_origins_are_refused(client, headers):
    own = {"Origin": f"http://{client.address.netloc}"}
    assert client.http.post("api/edits", json=[], headers=own).status_code == 200
    assert client.http.post("api/edits", json=[], headers=headers).status_code == 403
    assert client.http.get("api/overview", headers=headers).status_code == 403


def test_the_browsers_address_works_once_and_does_not_hold_the_token(client):
    address = client.server.guard.one_time_address()
    assert client.address.path not in address
    assert client.http.get(address).headers["location"] == client.address.geturl()
    assert client.http.get(address).status_code == 403


def test_no_path_comes_from_a_request(client):
    for path in (
        "..%2Fserver.py",
        "%2E%2E/server.py",
        "types.d.ts",
        "a.png",
        "outputs/ommatid-project.json",
        "outputs/counted/..%2Fommatid-project.json",
        "outputs/%2Fetc%2Fhostname",
    ):
        assert client.http.get(path).status_code in (403, 404)
    for image in ("a.png", -1, 3):
        assert client.get("image", image=image).status_code == 400
    assert "not among the images" in client.paint(1, (5, 5), name="../outside.png")
    assert "default-src 'self'" in client.http.get("").headers["content-security-policy"]


def test_requests_have_limits(client):
    too_much = b" " * (MOST_BYTES + 1)
    assert client.http.post("api/edits", content=iter([too_much])).status_code == 413
    for content in (b"", b"\xff", b"[1]", b'[{"kind": "other"}]', b"[" * 5000):
        assert client.http.post("api/edits", content=content).status_code == 400
    assert client.send("class", label=1, name="x", colour="red; x").status_code == 400
    assert client.send("stroke", image=0, plane=0, label=1, size=1e6, points=[[0, 0]]).status_code == 400
    assert client.http.post("api/view", content=iter([too_much])).status_code == 413
    assert client.http.post("api/view", json={"tool": "<b>"}).status_code == 400
    assert client.send("sizes", sizes={"column": "area>0 and area"}).status_code == 400
    assert "too long" in client.paint(1, (-1e7, 0), (1e7, 0))
    assert "no plane 1" in client.paint(1, (0, 0), plane=1)
    for query in ({"level": 99}, {"row": 1}, {"black": "nan"}):
        assert client.get("image", image=0, **query).status_code == 400
    assert client.get("state").json()["painted"] == {}
