"""The launcher's path, the notify socket and the folders that macOS protects."""

import socket
import sys
import uuid

import pytest

from ys.service.definition import launcher_advice, stable_launcher
from ys.service.macos_access import folder_warning
from ys.service.sd_notify import send


@pytest.fixture
def place(tmp_path, monkeypatch):
    """Makes a program, or a link to one. Only `other` and `bin` are on the PATH."""

    def make(path, target=None):
        path = tmp_path / path
        path.parent.mkdir(parents=True, exist_ok=True)
        if target:
            path.symlink_to(target)
        else:
            path.touch(0o755)
        return str(path)

    monkeypatch.setenv("PATH", f"{tmp_path}/other:{tmp_path}/bin")
    return make


@pytest.mark.parametrize("called", ["bin/ys", "venvs/ys/bin/ys", "site-packages/ys/__main__.py"])
def test_the_link_of_pipx_or_uv_is_kept(place, tmp_path, monkeypatch, called):
    link = place("bin/ys", place("venvs/ys/bin/ys"))
    place("other/ys", place("another installation/ys"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "executable", place("venvs/ys/bin/python"))
    monkeypatch.setattr(sys, "argv", [called])
    assert stable_launcher() == [link]


def test_no_homebrew_version_is_named(place, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [place("Cellar/ys/1.0/libexec/bin/ys")])
    current = place("opt/ys", tmp_path / "Cellar/ys/1.0")
    assert stable_launcher() == [f"{current}/libexec/bin/ys"]


def test_with_no_script_python_starts_it(place, monkeypatch):
    monkeypatch.setattr(sys, "executable", place("python/python3"))
    monkeypatch.setattr(sys, "argv", ["ys/__main__.py"])
    assert stable_launcher() == [sys.executable, "-P", "-m", "ys"]


def test_a_launcher_in_a_cache_draws_advice(place):
    [advice] = launcher_advice(place(".cache/uv/archive-v0/x/bin/ys"))
    assert "uv tool install" in advice.fix


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
@pytest.mark.parametrize("abstract", [False, True])
def test_the_manager_is_notified_and_its_absence_is_no_error(tmp_path, monkeypatch, abstract):
    address = f"@ys-{uuid.uuid4()}" if abstract else str(tmp_path / "s")
    monkeypatch.setenv("NOTIFY_SOCKET", address)
    send("STATUS=nobody listens")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(address.replace("@", "\0"))
        monkeypatch.delenv("NOTIFY_SOCKET")
        send("STATUS=no service")
        monkeypatch.setenv("NOTIFY_SOCKET", address)
        send("READY=1")
        assert manager.recv(100) == b"READY=1"


@pytest.mark.parametrize(
    ("path", "folder"),
    [("Desktop", "Desktop"), ("documents/a", "Documents"), ("link/a", "Downloads"), ("Desktop2", None)],
)
def test_protected_folders(tmp_path, monkeypatch, path, folder):
    (tmp_path / "link").symlink_to("Downloads")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(sys, "platform", "linux")
    assert folder_warning(tmp_path / path) is None
    monkeypatch.setattr(sys, "platform", "darwin")
    warning = folder_warning(tmp_path / path)
    assert f"is in {folder}, which macOS" in warning if folder else warning is None
