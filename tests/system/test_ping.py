import os
import re
import socket
import subprocess
import sys
import uuid

import pytest

from tests.support.waiting import eventually
from tests.support.web import server
from ys.system.ping import address

PING = [sys.executable, "-P", "-m", "ys.system.ping"]
RUN = uuid.UUID(int=1)


@pytest.fixture
def web():
    with server() as web:
        yield web


def ping(url, *lines, timeout=30):
    """Run the program, without its pauses, and give what it prints."""
    code = f"from ys.system import ping; ping.PAUSES, ping.TIMEOUT = (0, 0, 0), {timeout}; ping.main()"
    done = subprocess.run(
        [sys.executable, "-c", code], input="\n".join([url, *lines]), capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def paths(web):
    return [request.path.partition("?")[0] for request in web.requests]


@pytest.mark.parametrize(
    ("url", "pinged"),
    [
        ("https://hc.example/key", f"https://hc.example/key/start?rid={RUN}"),
        ("https://hc.example/key/#top", f"https://hc.example/key/start?rid={RUN}"),
        ("https://hc.example/key/slug?create=1", f"https://hc.example/key/slug/start?create=1&rid={RUN}"),
        ("https://hc.example/key?rid=mine", "https://hc.example/key/start?rid=mine"),
    ],
)
def test_the_event_joins_the_path(url, pinged):
    assert address(url, "start", RUN) == pinged


def test_the_start_is_sent_while_the_job_runs_and_pairs_with_the_end(web):
    with subprocess.Popen(PING, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as sidecar:
        sidecar.stdin.write(f"{web.url}/secret\nstart\n".encode())
        eventually(lambda: web.requests)
        sidecar.stdin.write(b"0\n")
        assert (sidecar.stdout.read(), sidecar.wait()) == (b"", 0)
    run = re.fullmatch(r"/secret/start\?rid=([0-9a-f-]{36})", web.requests[0].path)[1]
    assert web.requests[1:] == [("GET", f"/secret/0?rid={run}", "")]


@pytest.mark.parametrize(
    ("lines", "events"),
    [
        (["start", "255"], ["start", "255"]),
        (["start", "256"], ["start", "fail"]),
        (["start", "-9"], ["start", "fail"]),
        (["start"], ["start", "fail"]),
        (["fail"], ["fail"]),
        ([], []),
    ],
)
def test_outcomes(web, lines, events):
    assert ping(f"{web.url}/secret", *lines) == []
    assert paths(web) == [f"/secret/{event}" for event in events]


def test_a_passing_fault_is_retried(web):
    web.statuses = [503, 429]
    assert ping(f"{web.url}/secret", "start", "0") == []
    assert paths(web) == ["/secret/start"] * 3 + ["/secret/0"]


@pytest.mark.parametrize(
    ("status", "reply", "reason"),
    [(404, "no /secret", "HTTP 404"), (200, "OK (not found)", "the service knows no such check")],
)
def test_a_wrong_check_is_reported_and_not_retried(web, status, reply, reason):
    web.status, web.reply = status, reply
    assert ping(f"{web.url}/secret", "0") == [f"ping /0 to 127.0.0.1 failed: {reason}"]
    assert len(web.requests) == 1


@pytest.mark.parametrize("fault", ["hang", "drip"])
def test_a_server_that_never_finishes(web, fault):
    setattr(web, fault, True)
    assert ping(f"{web.url}/secret", "start", "3", timeout=0.3) == [
        "ping /start to 127.0.0.1 failed: no answer within 0.3s",
        "ping /3 to 127.0.0.1 failed: no answer within 0.3s",
    ]


def test_a_closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        [line] = ping(f"http://me:secret@127.0.0.1:{unused.getsockname()[1]}/secret", "0")
    assert "Connection refused" in line
    assert "secret" not in line


@pytest.mark.parametrize("url", ["127.0.0.1/secret", "http://[/secret", "http://127.0.0.1:x/secret"])
def test_a_bad_url(url):
    assert ping(url, "0") == ["ping /0 failed: the URL is not a valid http:// or https:// one"]


def test_the_failure_is_sent_when_the_runner_has_gone(web):
    web.statuses = [400]
    reading, writing = os.pipe()
    os.close(reading)
    subprocess.run(PING, input=f"{web.url}/secret\nstart\n".encode(), stdout=writing, check=True)
    os.close(writing)
    assert paths(web) == ["/secret/start", "/secret/fail"]
