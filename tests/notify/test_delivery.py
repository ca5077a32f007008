"""From a run's end to a message, through the real daemon."""

import json
import re
import time
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.waiting import eventually
from tests.support.web import server
from ys.store import outbox
from ys.store.database import open_for_reading
from ys.store.home import Home

TOKEN = "s3cret-t0ken"
FAILS_UNLESS_FIXED = ("--daily", "03:00", "--command", "echo the cause; test -e fixed")


@pytest.fixture
def web():
    with server() as web:
        yield web


def configure(ys, route, **ports):
    """Each channel is a webhook whose path starts with its name."""
    urls = [f'{name} = {{ url = "json://127.0.0.1:{port}/{name}/{TOKEN}" }}' for name, port in ports.items()]
    ys.configure("\n".join(["[notify]", f"to = {json.dumps(route)}", "[channels]", *urls]))
    ys.sync()


def got(web):
    """(channel, title, body) of each request."""
    sent = [(request.path.split("/")[1], json.loads(request.body)) for request in web.requests]
    return [(channel, message["title"], message["message"]) for channel, message in sent]


def pending(ys):
    with closing(open_for_reading(Home(str(ys.home)))) as db:
        return outbox.pending(db)


def drained(ys):
    """Wait until all that may be sent now has been."""
    ys.sync()
    eventually(lambda: all(message.not_before > ys.now() for message in pending(ys)), 60)


def records(ys, run):
    return [(each["channel"], each["state"]) for each in ys.json("run", "show", run["id"])["notifications"]]


def assert_no_token(ys):
    files = [path for path in ys.home.rglob("*") if path.is_file() and path.name != "config.toml"]
    assert {"state.db", "daemon.log"} <= {path.name for path in files}
    assert [path for path in files if TOKEN.encode() in path.read_bytes()] == []


def test_routes(ys, web, notified):
    configure(ys, ["desktop", "phone"], phone=web.port, team=web.port)
    ys.start()
    ys.add("usual", *FAILS_UNLESS_FIXED)
    run = ys.run("usual", code=1)
    drained(ys)
    body = f"exit code 1\nthe cause\nys run logs {run['id']}"
    assert (notified, got(web)) == ([("usual failed", body)], [("phone", "usual failed", body)])
    assert records(ys, run) == [("desktop", "sent"), ("phone", "sent")]

    ys.add("chosen", "--notify-to", "team", "--notify", "always", "--daily", "03:00", "--", "true")
    ys.add("quiet", "--notify", "never", *FAILS_UNLESS_FIXED)
    ys.run("chosen")
    ys.run("quiet", code=1)
    drained(ys)
    assert [message[:2] for message in got(web)[1:]] == [("team", "chosen succeeded")]
    assert len(notified) == 1

    # The channel is removed while one message waits for it, and before another is made.
    ys.stop()
    ys.run("chosen")
    configure(ys, ["desktop"])
    ys.start()
    drained(ys)
    ys.run("chosen")
    drained(ys)
    warning = "The channel 'team' is not in config.toml, so the default route is used."
    assert [(title, body.split("\n")[0]) for title, body in notified[1:]] == [
        ("chosen succeeded", warning)
    ] * 2
    assert len(web.requests) == 2
    assert_no_token(ys)


def test_streaks_recovery_and_flapping(clocked, notified):
    ys, fixed = clocked, clocked.work / "fixed"
    ys.start()
    ys.add("job", *FAILS_UNLESS_FIXED)

    def after(*outcomes):
        for succeeds in outcomes:
            fixed.touch() if succeeds else fixed.unlink(missing_ok=True)
            ys.run("job", code=0 if succeeds else 1)
        drained(ys)
        news = [(title, "".join(re.findall("It .*", body))) for title, body in notified]
        notified.clear()
        return news

    assert after(False, False) == [("job failed", "")]
    ys.advance(3600)
    assert after(False) == [("job failed", "It has failed 3 times in a row.")]
    assert after(True) == [("job recovered", "It succeeded after 3 failures.")]
    assert after(False, True, False, False) == []
    ys.advance(3600)
    assert after() == [("job failed", "It has failed 2 times in a row.")]
    assert after(True) == [("job recovered", "It succeeded after 2 failures.")]


def test_what_failed_while_offline_is_sent_later_even_after_a_week(clocked, web):
    ys = clocked
    web.status = 503
    configure(ys, ["phone"], phone=web.port)
    yearly = ("--cron", "0 0 1 12 *", "--notify", "always", "--command", "echo $YS_RUN_ID; false")
    ys.add("one", *yearly)
    ys.add("two", *yearly)
    runs = [ys.run(name, code=1) for name in ("one", "one", "two")]
    ys.advance(8 * 86400)
    ys.start()
    eventually(lambda: [bool(message.tries) for message in pending(ys)] == [True, True], 60)
    assert "to be retried: HTTP 503" in ys("run", "show", runs[2]["id"]).stdout
    ys.stop()
    runs.append(ys.run("one", code=1))

    web.status, web.requests = 200, []
    ys.start()
    drained(ys)
    bodies = {title: body for _, title, body in got(web)}
    assert len(web.requests) == 2
    assert bodies["one failed"].startswith("(2 earlier messages could not be sent")
    assert bodies["one failed"].endswith(runs[3]["id"]) and "earlier" not in bodies["two failed"]
    assert (records(ys, runs[0]), records(ys, runs[3])) == ([("phone", "folded")], [("phone", "sent")])
    assert_no_token(ys)


def test_a_429_is_obeyed_and_a_401_is_not_tried_again(ys, web):
    web.statuses, web.headers = [429, 401], {"Retry-After": "6"}
    web.reply = json.dumps({"error": f"bad token {TOKEN}"})
    configure(ys, ["phone"], phone=web.port)
    ys.start()
    ys.add("job", *FAILS_UNLESS_FIXED)
    before = time.monotonic()
    run = ys.run("job", code=1)
    drained(ys)
    assert time.monotonic() - before >= 6
    [record] = ys.json("run", "show", run["id"])["notifications"]
    assert (record["state"], record["tries"], len(web.requests)) == ("failed", 2, 2)
    assert record["error"] == "HTTP 401 Unauthorized: bad token ***"
    assert_no_token(ys)


def test_a_server_that_hangs_delays_nothing_and_an_overlong_message_is_cut(ys, web):
    with server() as stuck:
        stuck.hang = True
        ys.configure(
            f'[notify]\nto = ["stuck", "ntfy"]\n[channels]\n'
            f'stuck = {{ url = "json://127.0.0.1:{stuck.port}" }}\n'
            f'ntfy = {{ url = "ntfy://127.0.0.1:{web.port}/topic?mode=private" }}\n'
        )
        # Python lists on stderr each module that it loads, and the daemon's stderr is its log.
        ys("daemon", "start", env={"PYTHONPROFILEIMPORTTIME": "1"})
        noise = "for n in 1 2 3 4 5 6 7 8; do printf 'é%.0s' $(seq 300); echo $n; done; exit 1"
        ys.add("job", "--notify", "always", "--daily", "03:00", "--command", noise)
        ys.run("job", code=1)
        eventually(lambda: stuck.requests)
        run = ys.run("job", code=1)
        eventually(lambda: len(web.requests) == 2)
        assert records(ys, run)[0] == ("stuck", "pending")
    body = json.loads(web.requests[1].body)["message"]
    assert len(json.dumps(body)) <= 4000
    assert body.startswith("exit code 1\n…") and body.endswith(f"é8\nys run logs {run['id']}")
    loaded = Path(ys.home, "daemon.log").read_text()
    assert "ys.notify.remote" in loaded and not re.search(r"\| +(apprise|requests)\b", loaded)


def test_notify_test_reports_what_happened(ys, web):
    configure(ys, ["phone", "desktop"], phone=web.port)
    done = ys("notify", "test", code=1)
    assert done.stdout.startswith("phone: delivered\ndesktop: not delivered: there is no desktop here")
    assert ys.json("notify", "test", "phone") == [{"channel": "phone", "delivered": True, "error": None}]
    assert [message[:2] for message in got(web)] == [("phone", "ys can reach you")] * 2
    web.status = 403
    assert ys("notify", "test", "phone", code=1).stdout == "phone: not delivered: HTTP 403 Forbidden\n"
    assert "Did you mean 'phone'?" in ys("notify", "test", "phome", code=1).stderr
    assert TOKEN not in ys("notify", "test", f"tgram://1:{TOKEN}/2", code=1).stderr
    configure(ys, [])
    assert "nobody is notified" in ys("notify", "test", code=1).stderr


def test_notify_test_warns_of_a_url_that_the_daemon_lacks(ys, web):
    ys.configure('[channels]\nphone = { url_env = "PHONE" }')
    ys.start()
    assert "PHONE is not set" in ys("notify", "test", "phone", code=1).stdout
    done = ys("notify", "test", "phone", env={"PHONE": f"json://127.0.0.1:{web.port}"})
    assert done.stdout == "phone: delivered\n" and "but the daemon has not" in done.stderr
