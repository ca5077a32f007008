import os
import pwd
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.waiting import need
from ys.errors import Refused
from ys.service import systemd
from ys.service.launchd import Launchd
from ys.service.manager import find_manager, installed_for, platform_manager
from ys.service.systemd import Systemd

CONTRIB = Path(__file__).parents[2] / "contrib"
AWKWARD = "a b %h $HOME 'c' \"d\" \\n é"


def save(manager, launcher, home):
    manager.path.parent.mkdir(parents=True, exist_ok=True)
    manager.path.write_text(manager.render(launcher, home))


@pytest.fixture(params=["linux", "darwin"])
def env(request, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", request.param)
    return {"HOME": str(tmp_path), "PATH": str(tmp_path)}


def test_contrib_holds_what_is_rendered():
    unit, agent = Systemd({"HOME": "/home/USER"}), Launchd({"HOME": "/Users/USER"})
    assert (CONTRIB / "systemd" / unit.path.name).read_text() == unit.render(["/usr/bin/ys"], None)
    shutdown = (CONTRIB / "systemd" / unit.shutdown_path.name).read_text()
    assert shutdown == unit.render_shutdown(["/usr/bin/ys"], None)
    assert (CONTRIB / "launchd" / agent.path.name).read_text() == agent.render(["/usr/local/bin/ys"], None)


@pytest.mark.parametrize("folder", ["bin", "a b %h", AWKWARD])
def test_systemd_finds_no_fault_in_the_unit(tmp_path, folder):
    need("systemd-analyze")
    launcher = tmp_path / folder / "ys"
    launcher.parent.mkdir()
    launcher.symlink_to("/bin/true")
    env = {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path), "PATH": os.environ["PATH"]}
    unit = Systemd(env)
    save(unit, [str(launcher)], str(launcher.parent))
    unit.shutdown_path.write_text(unit.render_shutdown([str(launcher)], str(launcher.parent)))
    argv = ["systemd-analyze", "--user", "verify", "--recursive-errors=no", "--man=no"]
    done = subprocess.run([*argv, unit.path, unit.shutdown_path], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "ys.service" not in done.stderr and "ys-shutdown.service" not in done.stderr


def test_the_service_serves_one_home(env, tmp_path):
    home = str(tmp_path / AWKWARD)
    assert installed_for(home, env) is None
    save(platform_manager(env), [f"{home}/ys"], home)
    (tmp_path / "link").symlink_to(home)
    assert installed_for(home, env).definition().argv == [f"{home}/ys", "daemon"]
    assert installed_for(f"{tmp_path}/link/", env)
    assert installed_for(str(tmp_path / "other"), env) is None
    assert installed_for(None, env) is None


def test_the_usual_home_is_where_the_xdg_variables_lead(env, tmp_path):
    save(platform_manager(env), ["/usr/bin/ys"], None)
    assert installed_for(None, env)
    assert installed_for(None, {**env, "XDG_STATE_HOME": f"{tmp_path}/.local/state"})
    (tmp_path / "other/ys").mkdir(parents=True)
    (tmp_path / "other/ys/state.db").touch()
    assert installed_for(None, {**env, "XDG_STATE_HOME": f"{tmp_path}/other"}) is None
    assert installed_for(str(tmp_path), env) is None


@pytest.mark.parametrize("content", [b"", b"\xff\x00", b'ExecStart="', b"<?xml version='1.0'?><plist><dict>"])
def test_a_damaged_file_serves_no_home(env, content):
    save(platform_manager(env), ["/usr/bin/ys"], None)
    platform_manager(env).path.write_bytes(content)
    assert installed_for(None, env) is None


def test_a_file_that_an_editor_saved_still_counts(env):
    manager = platform_manager(env)
    save(manager, ["/usr/bin/ys"], "/my home")
    manager.path.write_bytes(b"\xef\xbb\xbf" + manager.path.read_bytes().replace(b"\n", b"\r\n").rstrip())
    assert installed_for("/my home", env)


def test_a_packaged_unit_counts_once_it_is_enabled(tmp_path):
    unit = Systemd({"HOME": str(tmp_path)})
    link = unit.path.parent / "default.target.wants/ys.service"
    link.parent.mkdir(parents=True)
    link.symlink_to(CONTRIB / "systemd/ys.service")
    assert unit.definition() == (["/usr/bin/ys", "daemon"], {})


def test_a_path_that_no_file_can_hold(env):
    with pytest.raises(Refused, match="control character"):
        platform_manager(env).render(["/usr/bin/ys"], "/a\nb")


def test_no_advice_on_lingering_when_it_is_on(tmp_path, monkeypatch):
    (tmp_path / "systemctl").write_text("#!/bin/sh\necho enabled\n")
    (tmp_path / "systemctl").chmod(0o755)
    monkeypatch.setattr(systemd, "LINGERING", tmp_path)
    unit = Systemd({"HOME": str(tmp_path), "PATH": str(tmp_path)})
    save(unit, ["/bin/sh"], None)
    assert len(unit.advice()) == 1
    (tmp_path / pwd.getpwuid(os.getuid()).pw_name).touch()
    assert unit.advice() == []


@pytest.mark.parametrize(
    ("system", "words"),
    [
        ("freebsd14", "no service for this system .freebsd14.*`ys daemon start`"),
        ("win32", "ys needs WSL"),
        ("linux", "no systemd user manager.*`ys daemon start`"),
    ],
)
def test_a_system_with_no_manager(tmp_path, monkeypatch, system, words):
    monkeypatch.setattr(sys, "platform", system)
    env = {"HOME": str(tmp_path), "PATH": str(tmp_path)}
    with pytest.raises(Refused, match=words):
        find_manager(env)
    assert installed_for(None, env) is None
