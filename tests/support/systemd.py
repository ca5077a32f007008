"""A real systemd user manager, for a user who exists only inside a mount namespace of the test's own."""

import os
import random
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

import ys
from tests.support.waiting import eventually, need

NAME = "ys-test"
SYSTEMD = "/lib/systemd/systemd"


class User:
    def __init__(self, uid, home, cgroup):
        self.uid, self.home = uid, home
        self.launcher = home / ".local/bin/ys"
        self.env = {
            "PATH": f"{self.launcher.parent}:/usr/bin:/bin",
            "HOME": str(home),
            "USER": NAME,
            "LANG": "C.UTF-8",
            "XDG_RUNTIME_DIR": str(home / ".run"),
        }
        self.manager_pid = None
        self._cgroup = cgroup

    def run(self, *argv, env=None, input="", timeout=120):
        """Run a command as this user, in their home. `ys` is on the PATH, and `sys.executable` works."""
        create_entry = [
            "nsenter",
            f"--target={self.manager_pid}",
            "--mount",
            *self.become(env),
            *map(str, argv),
        ]
        command = _inside(self._cgroup / "commands", create_entry)
        return subprocess.run(command, input=input, capture_output=True, text=True, timeout=timeout)

    def show(self, name, unit="ys.service"):
        """One property of a unit, such as MainPID or ActiveState."""
        return self.run("systemctl", "--user", "show", "--value", "-p", name, unit).stdout.strip()

    def write(self, path, text, mode=0o644):
        """Make a file of this user's, at a path below their home."""
        path = self.home / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        for made in (path, *path.parents):
            if made.is_relative_to(self.home):
                os.chown(made, self.uid, self.uid)
        return path

    def become(self, env=None):
        variables = [f"{name}={value}" for name, value in {**self.env, **(env or {})}.items()]
        identity = [f"--reuid={self.uid}", f"--regid={self.uid}", "--clear-groups"]
        return ["setpriv", *identity, "env", "-i", f"--chdir={self.home}", *variables]


def _inside(cgroup, argv):
    return ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', str(cgroup), *argv]


def _closed(folder):
    return folder.stat().st_mode & 0o005 != 0o005


def _show_python(stage):
    """Commands that make Python and ys readable at their usual paths, wherever those are.

    A closed folder above them is covered with an empty one, and they are mounted back into that.
    """
    package = Path(ys.__file__).resolve().parent
    trees = sorted({Path(sys.base_prefix).resolve(), Path(sys.prefix).resolve(), package})
    keep, cover, restore = [], set(), []
    for number, tree in enumerate(trees):
        closed = [folder for folder in tree.parents if _closed(folder)]
        kept = stage / str(number)
        if _closed(tree):
            keep += [["cp", "-a", tree, kept], ["chmod", "-R", "a+rX", kept]]
        else:
            keep += [["mkdir", kept], ["mount", "--rbind", tree, kept]]
        cover.update(closed[-1:])
        restore += [["mkdir", "-p", tree], ["mount", "--rbind", kept, tree]]
    return [
        *keep,
        *(["mount", "-t", "tmpfs", "-o", "mode=755", "none", top] for top in sorted(cover)),
        *restore,
    ]


def _setup(user, stage):
    """The shell script that furnishes the namespace and becomes the manager."""
    accounts = {
        "passwd": f"{NAME}:x:{user.uid}:{user.uid}::{user.home}:/bin/sh",
        "group": f"{NAME}:x:{user.uid}:",
    }
    commands = [["umask", "022"]]
    for name, line in accounts.items():
        (stage / name).write_text(f"{line}\n{Path('/etc', name).read_text()}")
        (stage / name).chmod(0o644)
        commands.append(["mount", "--bind", stage / name, f"/etc/{name}"])
    commands += [
        *_show_python(stage),
        ["mount", "-t", "cgroup2", "none", "/sys/fs/cgroup"],
        ["mount", "-t", "tmpfs", "-o", "mode=755", "none", "/run"],
        ["mkdir", "-p", "/run/systemd/system"],
        ["exec", *user.become(), SYSTEMD, "--user"],
    ]
    return "\n".join(shlex.join(map(str, command)) for command in commands)


def _remove_cgroup(cgroup):
    """End all that was started in it, detached jobs included."""
    (cgroup / "cgroup.kill").write_text("1")
    eventually(lambda: "populated 0" in (cgroup / "cgroup.events").read_text())
    for folder, _, _ in os.walk(cgroup, topdown=False):
        os.rmdir(folder)


@contextmanager
def user_manager():
    """Gives the `User`, once their manager answers. There is no journal and no logind."""
    need(SYSTEMD, "systemctl", "unshare", "nsenter", "setpriv", "findmnt")
    if os.geteuid() != 0:
        pytest.skip("needs root, to start a systemd user manager")
    mounts = subprocess.run(["findmnt", "-nlt", "cgroup2", "-o", "TARGET"], capture_output=True, text=True)
    if not mounts.stdout or not os.access(mounts.stdout.split()[0], os.W_OK):
        pytest.skip("needs a writable cgroup2 file system")
    with ExitStack() as cleanup:
        base = Path(tempfile.mkdtemp(prefix="ys-test-", dir="/tmp"))
        cleanup.callback(shutil.rmtree, base)
        base.chmod(0o755)
        cgroup = Path(mounts.stdout.split()[0], base.name)
        cgroup.mkdir()
        cleanup.callback(_remove_cgroup, cgroup)
        cgroup.chmod(0o755)
        for folder in (cgroup / "manager", cgroup / "commands", base / "stage", base / "home"):
            folder.mkdir()

        user = User(random.SystemRandom().randrange(40000, 60000), base / "home", cgroup)
        user.write(user.launcher, f"#!{sys.executable}\nfrom ys.cli.main import main\nmain()\n", 0o755)
        runtime = Path(user.env["XDG_RUNTIME_DIR"])
        runtime.mkdir(0o700)
        for path in (runtime, cgroup / "manager", *(cgroup / "manager").iterdir()):
            os.chown(path, user.uid, user.uid)

        argv = ["unshare", "--mount", "--cgroup", "sh", "-ec", _setup(user, base / "stage")]
        log = cleanup.enter_context((base / "log").open("w"))
        manager = subprocess.Popen(_inside(cgroup / "manager", argv), stdout=log, stderr=log, cwd="/")
        cleanup.callback(manager.wait)
        cleanup.callback(manager.kill)
        user.manager_pid = manager.pid

        def answers():
            assert manager.poll() is None, (base / "log").read_text()
            listening = (runtime / "systemd/private").exists()
            return listening and user.run("systemctl", "--user", "show", "-p", "Version").returncode == 0

        eventually(answers, timeout=60)
        yield user
