import json
import os
import socket
import sys
import threading

import pytest

from tests.support.desktop import bus, desktop
from tests.support.waiting import need
from ys.notify.channel import Undelivered
from ys.notify.desktop import Desktop
from ys.system.processes import identity

TITLE = '-x "backup" <b> & \\n failed'
BODY = "--help <b>bold</b> &amp; C:\\new\\table 'a' \"b\" $(id) é😀\nys run logs 7f3a"

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@pytest.fixture(autouse=True)
def away_from_the_real_desktop(monkeypatch):
    for name in ("DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "DISPLAY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def screen(monkeypatch):
    with desktop() as screen:
        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", screen.address)
        yield screen


def failure(channel):
    with pytest.raises(Undelivered) as caught:
        channel.send("title", "body", False)
    return caught.value


def test_text_arrives_as_it_stands(screen):
    Desktop("auto").send(TITLE, BODY, True)
    Desktop("auto").send("ok", "a\0b\udcff.", False)
    assert screen.messages == [(TITLE, BODY), ("ok", "a b .")]
    assert screen.urgencies == [2, 1]


def test_the_body_is_escaped_for_a_server_that_reads_markup(monkeypatch):
    with desktop(markup=True) as screen:
        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", screen.address)
        Desktop("auto").send("a <b>", "<b> & 'c'", False)
    assert screen.messages == [("a <b>", "&lt;b&gt; &amp; 'c'")]


def test_a_long_body_keeps_its_command(screen):
    Desktop("auto").send("t", "failed\n" + "line\n" * 5000 + "ys run logs 7f3a", False)
    [(_, body)] = screen.messages
    assert len(body) == 1000
    assert body.endswith("line\nys run logs 7f3a")


def test_the_bus_is_found_in_the_runtime_folder(screen, monkeypatch, tmp_path):
    folder = tmp_path / "a,b;c"
    folder.symlink_to(os.path.dirname(screen.address.removeprefix("unix:path=")))
    monkeypatch.delenv("DBUS_SESSION_BUS_ADDRESS")
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(folder))
    Desktop("auto").send("a", "b", False)
    assert screen.messages == [("a", "b")]


@linux
@pytest.mark.parametrize(
    ("address", "lasting"),
    [("", True), ("autolaunch:", True), ("nonsense", True), ("unix:path={}/bus", False)],
)
def test_no_bus(monkeypatch, tmp_path, address, lasting):
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", address.format(tmp_path))
    error = failure(Desktop("auto"))
    assert error.reason.startswith("there is no desktop here")
    assert error.lasting == lasting


@linux
def test_a_desktop_that_is_not_up_yet_is_worth_another_try(monkeypatch):
    with bus() as address:
        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", address)
        error = failure(Desktop("auto"))
    assert error.reason == "there is no desktop here (no notification service is running)"
    assert not error.lasting


def test_a_frozen_server_times_out(screen):
    screen.frozen = True
    assert failure(Desktop("auto", timeout=0.3)).reason == "the desktop did not answer within 0.3s"


@linux
def test_a_bus_that_freezes_after_the_login_times_out(monkeypatch, tmp_path):
    def admit():
        with listener.accept()[0] as client:
            while chunk := client.recv(4096):
                if b"AUTH" in chunk:
                    client.sendall(b"OK 0123456789abcdef0123456789abcdef\r\n")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", "unix:path=bus")
    with socket.create_server("bus", family=socket.AF_UNIX) as listener:
        threading.Thread(target=admit, daemon=True).start()
        assert failure(Desktop("auto", timeout=0.3)).reason == "the desktop did not answer within 0.3s"


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Makes a program that is alone on the PATH."""

    def make(name, code):
        program = tmp_path / name
        program.write_text(f"#!{sys.executable}\nimport json, os, sys, time\n{code}\n")
        program.chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    return make


def test_macos_hands_osascript_the_text_as_arguments(stand_in, tmp_path, monkeypatch):
    stand_in("osascript", f"json.dump(sys.argv[1:], open({str(tmp_path / 'argv')!r}, 'w'))")
    monkeypatch.setattr(sys, "platform", "darwin")
    Desktop("auto").send(TITLE, BODY, True)
    assert json.loads((tmp_path / "argv").read_text()) == [
        *("-e", "on run argv"),
        *("-e", "display notification (item 2 of argv) with title (item 1 of argv)"),
        *("-e", "end run"),
        *("--", TITLE, BODY),
    ]


def test_osascript_missing_or_failing(stand_in, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert failure(Desktop("auto")).reason == "cannot run osascript: No such file or directory"
    stand_in("osascript", "sys.exit('not allowed')")
    assert failure(Desktop("auto")).reason == "osascript failed: not allowed"


@linux
def test_plyer_keeps_a_leading_dash_and_backslashes(screen):
    need("notify-send")
    Desktop("plyer", timeout=60).send(TITLE, BODY, False)
    assert screen.messages == [(TITLE, BODY)]


@linux
def test_plyer_does_not_hide_a_failure(stand_in):
    assert "there is no desktop here" in failure(Desktop("plyer", timeout=60)).reason
    stand_in("notify-send", "sys.exit('no display')")
    assert failure(Desktop("plyer", timeout=60)).reason == "plyer failed: no display"


@linux
def test_a_frozen_plyer_is_ended_with_what_it_started(stand_in, tmp_path):
    pid = tmp_path / "pid"
    stand_in("notify-send", f"os.symlink(str(os.getpid()), {str(pid)!r}); time.sleep(600)")
    for timeout in (1, 5, 30):  # until it got as far as notify-send
        assert failure(Desktop("plyer", timeout)).reason == f"plyer did not answer within {timeout}s"
        if pid.is_symlink():
            break
    assert identity(int(os.readlink(pid))) is None
