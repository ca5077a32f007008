"""The parts of the client beside schedules and runs, from Python."""

import os
import subprocess
import sys
from unittest.mock import patch

import pytest

from tests.support.waiting import eventually, need
from tests.support.web import server
from ys.agents import origin
from ys.client import Client
from ys.errors import BadValue, NotFound, Refused

SMOKE = "version: 1\nid: hello\nname: Hello\nsteps: [{id: a, action: run, program: touch, args: [ran]}]\n"
WORKFLOW = "version: 1\nid: tidy\nname: Tidy\nsteps: [{id: a, action: run, program: touch, args: [ran]}]\n"


@pytest.fixture
def client(ys, monkeypatch):
    monkeypatch.chdir(ys.work)
    with patch.dict(os.environ, ys.env, clear=True):
        yield Client(ys.home)


@pytest.fixture
def smoke_test(ys):
    path = ys.work / ".yardsort/tests/hello.yaml"
    path.parent.mkdir(parents=True)
    path.write_text(SMOKE)
    return path


def test_the_queue(client, ys):
    item = client.queue.add(name="first", argv=["touch", "ran"], attempts=2)
    assert (item.state, item.max_attempts, item.cwd, item.daemon_synced) == (
        "pending",
        2,
        str(ys.work),
        False,
    )
    assert [each.to_json() for each in client.queue.items()] == ys.json("queue", "list")
    with pytest.raises(AttributeError):
        item.state = "dead"
    with pytest.raises(NotFound) as missing:
        client.queue.remove("second")
    assert missing.value.fix == "See: ys queue list --all"
    assert [(each.id, each.removed) for each in client.queue.remove("first")] == [(item.id, True)]
    assert client.queue.items(all=True) == []


@pytest.mark.parametrize(
    ("option", "value"), [("name", " "), ("backoff", "linear"), ("timeout", "soon"), ("daily", "02:00")]
)
def test_a_bad_value_for_the_queue_names_its_option(client, option, value):
    with pytest.raises(BadValue) as bad:
        client.queue.add(command="true", **{option: value})
    assert bad.value.option == option and "--" not in str(bad.value)


def test_clearing_the_queue_stops_if_the_confirmation_raises(client):
    def decline(items):
        raise KeyError(items[0].name)

    client.queue.add(name="kept", command="true")
    with pytest.raises(KeyError, match="kept"):
        client.queue.clear(decline)
    assert [item.name for item in client.queue.clear()] == ["kept"]


def test_the_daemon_works_off_the_queue(client, ys):
    assert not client.daemon.status().running
    started = client.daemon.start()
    assert started.changed and started.to_json() == ys.json("daemon", "status")
    assert not client.daemon.start().changed
    client.queue.add(command="true")
    eventually(lambda: client.queue.items(all=True)[0].state == "completed")
    stopped = client.daemon.stop()
    assert (stopped.changed, stopped.running) == (True, False)


def test_workflows(client, ys):
    (ys.work / "tidy.yaml").write_text(WORKFLOW)
    assert client.workflows.validate("tidy.yaml").problems == []
    assert [client.workflows.add("tidy.yaml").new for _ in range(2)] == [True, False]
    assert [each.id for each in client.workflows.list()] == ["code-review", "tidy"]
    assert client.workflows.get("tidy@1").to_json() == ys.json("workflow", "show", "tidy")
    run = client.workflows.run("tidy", key="once")
    ys("run", "wait", run.id)
    assert client.workflows.run("tidy", key="once").id == run.id
    assert [step["status"] for step in client.workflows.graph("tidy", run=run.id).steps] == ["succeeded"]


def test_smoke_tests(client, ys, smoke_test):
    assert [(each.id, each.state) for each in client.tests.list()] == [("hello", "new")]
    assert client.tests.get("hello").to_json() == ys.json("test", "show", "hello")
    smoke_test.write_text(SMOKE.replace("run,", "rum,"))
    assert not client.tests.validate(str(smoke_test)).valid


@pytest.mark.parametrize(
    ("terminal", "env", "cause"),
    [
        (False, {}, "needs a terminal"),
        (True, {"YS_RUN_ID": "abc"}, "inside a run"),
        (True, {origin.NAME: origin.VALUE}, "An agent"),
    ],
)
def test_only_a_person_approves(client, ys, smoke_test, terminal, env, cause):
    test = client.approvals.test("hello")
    with patch.dict(os.environ, env), patch.object(sys.stdin, "isatty", lambda: terminal):
        with pytest.raises(Refused, match=cause):
            client.approvals.approve(test)
        with pytest.raises(Refused):
            client.tests.run("hello", attended=True, review=lambda _: True)
    assert not client.tests.get("hello").approved and not (ys.work / "ran").exists()


def test_an_approval_is_of_the_content_that_was_shown(client, smoke_test):
    shown = client.approvals.test("hello")
    smoke_test.write_text(SMOKE.replace("ran", "other"))
    with patch.object(sys.stdin, "isatty", lambda: True):
        client.approvals.approve(shown)
    assert client.tests.get("hello").state == "changed"
    assert any(line.startswith("+") and "other" in line for line in client.approvals.test("hello").diff)


def test_workspaces(client, ys):
    need("git")
    subprocess.run(["git", "init", "-q"], check=True)
    assert client.workspaces.archive().archived
    assert [each.to_json() for each in client.workspaces.list()] == ys.json("workspace", "list")
    assert not client.workspaces.restore("local").archived


def test_channels(client, ys):
    with server() as web:
        ys.configure(f'[channels]\nhook = {{ url = "json://127.0.0.1:{web.port}/" }}')
        [result] = client.channels.test("hook")
    assert (result.delivered, result.error, len(web.requests)) == (True, None, 1)
    with pytest.raises(NotFound, match="Did you mean 'hook'"):
        client.channels.test("hoko")


def test_the_doctor_restores_a_broken_file(client, ys):
    ys.add("job", "--daily", "02:00", "--paused", "--", "true")
    ys.file.write_text("{")
    assert [each.area for each in client.doctor.check().findings if each.level == "problem"] == ["files"]
    assert client.doctor.check(restore=True).ok


def test_the_service_file_names_the_home(client, ys):
    assert str(ys.home) in client.service.file().content


def test_an_option_of_ssh_is_not_a_host(client):
    with pytest.raises(BadValue) as bad:
        client.remote.run("-v", ["status"])
    assert bad.value.option == "host"


def test_importing_the_client_loads_no_part():
    code = "import sys, ys.client; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "ys.client" in loaded and not {"pydantic", "sqlite3", "ys.client.queue"} & set(loaded)
