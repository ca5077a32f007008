"""The unit under a real user manager, with a stand-in for the daemon."""

import json
import os
import signal
import sys

import pytest

from tests.support.systemd import user_manager
from tests.support.waiting import eventually
from ys.service.sd_notify import SERVICE_VARIABLES
from ys.system.processes import identity

AWKWARD = "a b %h $HOME ${X} 'c' \"d\" \\n é;="
DAEMON = f"""#!{sys.executable}
import json, os, signal, subprocess, sys
from ys.service.sd_notify import send
job = subprocess.Popen(["sleep", "600"], start_new_session=True)
with open("started", "w") as file:
    json.dump(dict(argv=sys.argv, env=dict(os.environ), job=job.pid), file)
send("READY=1")
signal.pause()
"""


@pytest.fixture
def user():
    with user_manager() as user:
        yield user


def manage(user, call, env=None):
    """What a call on the user's manager gives, or the words of its refusal."""
    code = f"""
import json, os
from ys.errors import Refused
from ys.service.manager import find_manager
try:
    print(json.dumps(find_manager(os.environ).{call}))
except Refused as error:
    print(json.dumps(str(error)))
"""
    done = user.run(sys.executable, "-c", code, env=env)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def install(user, folder="bin", home=None, env=None):
    launcher = user.write(f"{folder}/ys", DAEMON, 0o755)
    assert manage(user, f"install({[str(launcher)]!r}, {home!r})", env) is None
    return started(user)


def started(user):
    return json.loads((user.home / "started").read_text())


def test_from_install_to_uninstall(user):
    assert manage(user, "active()") is False
    job = install(user)["job"]
    first = user.show("MainPID")
    assert (user.show("ActiveState"), user.show("UnitFileState")) == ("active", "enabled")
    assert manage(user, "active()") is True

    assert manage(user, "start()") is None
    assert user.show("MainPID") == first
    install(user)
    second = user.show("MainPID")
    assert second not in (first, "0")

    os.kill(int(second), signal.SIGKILL)
    eventually(lambda: user.show("MainPID") not in (second, "0") and user.show("ActiveState") == "active")

    assert manage(user, "stop()") is None
    assert manage(user, "active()") is False
    assert manage(user, "start()") is None
    assert user.show("ActiveState") == "active"

    assert manage(user, "uninstall()") is None
    assert manage(user, "uninstall()") is None
    assert (user.show("LoadState"), user.show("MainPID")) == ("not-found", "0")
    assert list(user.home.glob(".config/**/ys*.service*")) == []
    assert user.show("ActiveState", "ys-shutdown.service") == "inactive"
    assert identity(job)


@pytest.mark.parametrize("folder", ["a b %h é", AWKWARD])
def test_awkward_paths_arrive_as_they_are(user, folder):
    home = str(user.home / AWKWARD)
    daemon = install(user, folder, home)
    assert daemon["argv"] == [str(user.home / folder / "ys"), "daemon"]
    assert daemon["env"]["YS_HOME"] == home
    assert daemon["env"]["WATCHDOG_USEC"] == "60000000"


def test_the_folders_of_the_shell_count_and_not_those_of_the_manager(user):
    user.run("systemctl", "--user", "set-environment", "YS_HOME=/elsewhere")
    env = {"XDG_CONFIG_HOME": str(user.home / "my config"), "XDG_STATE_HOME": str(user.home / "state")}
    daemon = install(user, env=env)
    assert {name: daemon["env"].get(name) for name in [*env, "YS_HOME"]} == {**env, "YS_HOME": None}
    assert user.show("ActiveState", "ys-shutdown.service") == "active"
    assert manage(user, "uninstall()", env) is None
    assert list(user.home.rglob("ys*.service")) == []


def test_the_variables_that_systemd_adds_are_known(user):
    shared = user.run("systemctl", "--user", "show-environment").stdout.splitlines()
    added = set(install(user)["env"]) - {line.partition("=")[0] for line in shared} - {"LC_CTYPE"}
    assert "NOTIFY_SOCKET" in added
    assert added <= SERVICE_VARIABLES


def test_a_daemon_that_cannot_start_fails_the_install_and_can_be_removed(user):
    assert "journalctl --user -u ys.service" in manage(user, "install(['/bin/false'], None)")
    assert manage(user, "uninstall()") is None
    assert user.show("ActiveState") == "inactive"


def test_advice(user):
    assert manage(user, "advice()") == []
    install(user)
    [lingering] = manage(user, "advice()")
    assert "loginctl enable-linger" in lingering[1]
    (user.home / "bin/ys").unlink()
    user.run("systemctl", "--user", "disable", "ys.service")
    gone, disabled, _ = manage(user, "advice()")
    assert f"'{user.home}/bin/ys', which is no longer there" in gone[0]
    assert "does not start at login" in disabled[0]


def test_a_damaged_unit_can_be_removed(user):
    install(user)
    user.write(".config/systemd/user/ys.service", "[Service]\n")
    assert manage(user, "uninstall()") is None
    assert user.show("MainPID") == "0"
    assert list(user.home.rglob("ys*.service")) == []


def test_a_masked_unit_is_left_masked(user):
    user.run("systemctl", "--user", "mask", "ys.service")
    assert manage(user, "install(['/bin/true'], None)").startswith("The service is masked")
    assert user.show("LoadState") == "masked"


def test_the_service_is_not_taken_from_another_home(user):
    install(user)
    daemon = user.show("MainPID")
    assert "already serves your usual home" in manage(user, "install(['/bin/true'], '/other')")
    assert user.show("MainPID") == daemon
