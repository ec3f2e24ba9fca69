import io
import json
import re
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from PIL import Image

from boxsift import BoxsiftError
from boxsift.analyses.cleaning.session import OpenAudit
from boxsift.workflows.reviewing.server import ReviewServer

REJECT = [[0, "rejected", None, ["open", None]]]


def ask(address, path, body=None, **headers):
    url = urlsplit(address)
    connection = HTTPConnection(url.netloc, timeout=60)
    connection.request(
        "GET" if body is None else "POST",
        path if path.startswith("/") else url.path + path,
        None if body is None else json.dumps(body),
        {"Content-Type": "application/json"} | {k.replace("_", "-"): v for k, v in headers.items()},
    )
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


@pytest.fixture
def server(made):
    with ReviewServer(OpenAudit(made.folder)) as running:
        yield running


def test_only_the_page_can_write(made, server):
    address, path = server.address, f"{server.opened.edition}/decisions"
    assert server._server.socket.getsockname()[0] == "127.0.0.1"
    refusals = [
        ask(address, f"/guess/{path}", REJECT),
        ask(address, path, REJECT, Origin="http://example.invalid"),
        ask(address, path, REJECT, Origin="http://127.0.0.1:1"),
        ask(address, path, REJECT, Origin="null"),
        ask(address, path, REJECT, Host="example.invalid", Origin="http://example.invalid"),
        ask(address, "overview", Host="example.invalid"),
        ask(address, path, REJECT, Content_Type="text/plain"),
        ask(address, "/"),
    ]
    assert [each.status for each in refusals] == [403, 403, 403, 403, 400, 400, 415, 403]
    assert not (made.folder / "decisions.jsonl").exists()
    assert ask(address, path, REJECT, Origin=f"http://{urlsplit(address).netloc}").status == 200
    assert OpenAudit(made.folder).tally()["leaks"]["rejected"] == 1
    policy = ask(address, "").getheader("Content-Security-Policy")
    assert "default-src 'none'" in policy and "unsafe" not in policy


def test_images_are_served_by_number_alone(made, server):
    images = f"{server.opened.edition}/images"
    sizes = [
        Image.open(io.BytesIO(ask(server.address, f"{images}/3{query}").body)).size
        for query in ("", "?side=160", "?region=10,10,50,40")
    ]
    assert sizes == [(320, 240), (160, 120), (40, 30)]
    absent = [f"{images}/{name}" for name in ("12", "-1", made.image(3))]
    for path in (*absent, "static/../server.py", "static/..%2Fserver.py"):
        assert ask(server.address, path).status == 404
    for region in ("0,0,999,999", "5,5,5,5", "a,b"):
        assert ask(server.address, f"{images}/3?region={region}").status == 400


@pytest.mark.parametrize(
    "verdict",
    [
        [5, "accepted"],
        [-1, "accepted"],
        [1, "maybe"],
        [1, "accepted", "x.jpg"],
        [4, "accepted", "ox"],
    ],
)
def test_one_bad_decision_saves_none(made, server, verdict):
    assert (
        ask(server.address, f"{server.opened.edition}/decisions", [*REJECT, verdict]).status == 400
    )
    assert not (made.folder / "decisions.jsonl").exists()


def test_numbers_from_an_earlier_audit_are_refused(made, server):
    edition = server.opened.edition
    made.store(made.findings[2:])
    assert ask(server.address, f"{edition}/decisions", REJECT).status == 409
    assert len(json.loads(ask(server.address, "overview").body)["findings"]) == 3


def test_a_taken_port(made, server):
    with pytest.raises(BoxsiftError, match="Choose another --port"):
        ReviewServer(server.opened, urlsplit(server.address).port)


def test_a_decision_survives_a_kill_and_reaches_a_second_server(made, server):
    command = [sys.executable, "-m", "boxsift", "review", made.folder, "--no-browser"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http://\S+", process.stderr.readline())[0]
            assert ask(address, f"{server.opened.edition}/decisions", REJECT).status == 200
        finally:
            process.kill()
    assert json.loads(ask(server.address, "overview").body)["states"][0] == ["rejected", None]
