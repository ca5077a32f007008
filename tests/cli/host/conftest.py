"""A real sshd on loopback, with its own config and throwaway keys."""

import os
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.driver import Ys
from tests.support.waiting import eventually, need

SSHD = "/usr/sbin/sshd"
# The account's own shell and home are not the test's, so a forced command stands in for logging in.
SERVER = """ListenAddress 127.0.0.1:{port}
HostKey {folder}/host
AuthorizedKeysFile {folder}/user.pub
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
PermitUserRC no
KexAlgorithms curve25519-sha256
SetEnv HOME={folder}
ForceCommand /bin/sh {folder}/login
"""
CLIENT = """Host gone
Port {closed}
Host *
HostName 127.0.0.1
Port {port}
IdentityFile {folder}/user
IdentitiesOnly yes
IdentityAgent none
UserKnownHostsFile {folder}/known
HostKeyAlias box
BatchMode yes
"""


def _listen(folder):
    """The server and its port, unless another program took the port first."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "sshd_config").write_text(SERVER.format(port=port, folder=folder))
    log = folder / f"log-{port}"
    log.touch()
    server = subprocess.Popen([SSHD, "-D", "-f", folder / "sshd_config", "-E", log])
    eventually(lambda: server.poll() is not None or "listening" in log.read_text())
    assert server.poll() is None or "in use" in log.read_text(), log.read_text()
    return server.poll() is None and (server, port)


@pytest.fixture(scope="module")
def sshd(tmp_path_factory):
    """A folder with an `ssh` that knows two hosts: `gone`, where nothing listens, and any other name."""
    need("ssh", "ssh-keygen", SSHD)
    if os.geteuid() == 0:
        with suppress(OSError):  # Debian's sshd wants it, and only its service makes it
            Path("/run/sshd").mkdir(0o755)
    folder = tmp_path_factory.mktemp("sshd")
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    (folder / "known").write_text("box " + (folder / "host.pub").read_text())
    (folder / "ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/ssh_config "$@"\n')
    (folder / "ssh").chmod(0o755)
    server, port = eventually(lambda: _listen(folder))
    with server, socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        (folder / "ssh_config").write_text(
            CLIENT.format(port=port, closed=unused.getsockname()[1], folder=folder)
        )
        yield folder
        server.terminate()


class Box(Ys):
    """The other machine."""

    def __init__(self, folder, sshd):
        super().__init__(folder)
        self._login = sshd / "login"
        self.log_in_with("sh")

    def log_in_with(self, shell, **variables):
        need(shell)
        settings = " ".join(f"'{name}={value}'" for name, value in (self.env | variables).items())
        line = f'exec env -i TERM="$TERM" {settings} {shutil.which(shell)} -c "$SSH_ORIGINAL_COMMAND"'
        self._login.write_text(f"cd {self.user}\n{line}\n")


@pytest.fixture
def box(ys, sshd, tmp_path):
    ys.env["PATH"] = f"{sshd}:{ys.env['PATH']}"
    (tmp_path / "box").mkdir()
    other = Box(tmp_path / "box", sshd)
    yield other
    other.close()
