import os
import subprocess
import sys

import pytest

from tests.support.waiting import eventually
from ys.system import awake
from ys.system.awake import Awake
from ys.system.processes import identity

NOTE = "the machine was not kept awake: systemd-inhibit"
HOLD = """printf '%s\\n' "$@" > "$HOME/argv"
while [ "${1#-}" != "$1" ]; do shift; done
: > "$HOME/held"; "$@"; : > "$HOME/released"
"""


@pytest.fixture
def inhibitor(tmp_path, monkeypatch):
    """Puts a stand-in on a PATH of its own, and gives that environment."""

    def make(script, name="systemd-inhibit"):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}")
        (tmp_path / name).chmod(0o755)
        return {"PATH": str(tmp_path), "HOME": str(tmp_path)}

    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(awake, "RELEASE_TIMEOUT", 30)
    return make


@pytest.mark.parametrize(
    ("system", "name", "flags"),
    [
        ("linux", "systemd-inhibit", ["--what=idle", "--mode=block", "--who=ys", "--why=-a $(b)"]),
        ("darwin", "caffeinate", ["-i"]),
    ],
)
def test_the_lock_is_held_until_released(inhibitor, tmp_path, monkeypatch, system, name, flags):
    monkeypatch.setattr(sys, "platform", system)
    held = Awake("-a $(b)", inhibitor(HOLD, name))
    eventually((tmp_path / "held").exists)
    argv = (tmp_path / "argv").read_text().splitlines()
    assert argv[: argv.index("/bin/sh")] == flags
    assert identity(held.pid)
    assert not (tmp_path / "released").exists()
    assert held.release() is None
    assert (tmp_path / "released").exists()


def test_gnome_is_asked_as_well(inhibitor, tmp_path):
    inhibitor(
        'printf "%s\\n" "$@" > "$HOME/asked"; shift 6; : > "$HOME/began"; "$@"; : > "$HOME/ended"',
        "gnome-session-inhibit",
    )
    held = Awake("-a $(b)", inhibitor(HOLD))
    eventually((tmp_path / "began").exists)
    asked = (tmp_path / "asked").read_text().splitlines()
    assert asked[:6] == ["--app-id", "ys", "--reason", "-a $(b)", "--inhibit", "suspend"]
    assert not (tmp_path / "ended").exists()
    assert held.release() is None
    assert (tmp_path / "ended").exists()


def test_the_lock_is_held_where_gnome_is_installed_but_not_running(inhibitor, tmp_path):
    inhibitor('echo $$ > "$HOME/pid"; : > "$HOME/asked"; echo no >&2; exit 1', "gnome-session-inhibit")
    held = Awake("x", inhibitor(HOLD))
    eventually((tmp_path / "asked").exists)
    eventually(lambda: not identity(int((tmp_path / "pid").read_text())))
    assert not (tmp_path / "released").exists()
    assert held.release() is None


def test_the_lock_goes_with_a_killed_runner_though_the_job_lives(inhibitor, tmp_path):
    env = inhibitor(HOLD, "caffeinate") | inhibitor(HOLD)
    code = (
        "import os, signal; from ys.system.awake import Awake; Awake('x', os.environ);"
        "os.posix_spawn('/bin/cat', ['cat'], {}); os.kill(os.getpid(), signal.SIGKILL)"
    )
    with subprocess.Popen([sys.executable, "-c", code], env=env, stdin=subprocess.PIPE):
        eventually((tmp_path / "released").exists)


def test_a_missing_inhibitor(inhibitor, tmp_path):
    held = Awake("x", {"PATH": str(tmp_path)})
    assert (held.pid, held.release()) == (None, f"{NOTE} is not on the PATH")


@pytest.mark.parametrize("collected", [False, True])
def test_a_refusal_is_quoted(inhibitor, collected):
    held = Awake("x", inhibitor("echo 'Failed to inhibit: Access denied' >&2; exit 1"))
    if collected:
        os.waitpid(held.pid, 0)
    assert held.release() == f"{NOTE} said: Failed to inhibit: Access denied"


def test_an_inhibitor_that_cannot_start(inhibitor, tmp_path):
    env = inhibitor("")
    (tmp_path / "systemd-inhibit").write_text("#!/no/such/shell\n")
    assert Awake("x", env).release() == f"{NOTE} could not start: No such file or directory"


def test_a_hung_inhibitor_is_ended(inhibitor, monkeypatch):
    monkeypatch.setattr(awake, "RELEASE_TIMEOUT", 0.2)
    held = Awake("x", inhibitor("/bin/sleep 600"))
    pid = held.pid
    assert held.release() == f"{NOTE} did not answer"
    assert identity(pid) is None


def test_nothing_heavy_is_imported():
    code = "import sys; old = set(sys.modules); import ys.system.awake; print(*set(sys.modules) - old)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "ys.system.awake" in loaded
    assert not {"subprocess", "shutil", "threading", "psutil"} & set(loaded)
