"""kill -9, sent only to the rig's own processes."""

import os
import re
import signal
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from tests.bench.rig import say
from tests.support.waiting import eventually
from ys.system import processes

_SHARES = {"daemon": 20, "launcher": 12, "keeper": 36, "watcher": 8, "command": 20, "dashboard": 4}


def open_files(pid):
    paths = {}
    with suppress(OSError):
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(OSError):
                paths[int(link.name)] = os.readlink(link)
    return paths


def _proc(pid, name):
    with suppress(OSError):
        return Path(f"/proc/{pid}/{name}").read_text()
    return ""


def _is_still(pid):
    """Whether all its threads have stopped. Until then, one of them may still take a run."""
    with suppress(OSError):
        states = [_proc(pid, f"task/{thread}/status") for thread in os.listdir(f"/proc/{pid}/task")]
        return not any(re.search(r"State:\s[RSD]", state) for state in states)
    return True


def _role(pid):
    """A keeper is a fork of the launcher that has let go of the launcher's pipe."""
    if "ys.daemon.watcher" in _proc(pid, "cmdline"):
        return "watcher"
    if "ys.keeper.launcher" not in _proc(pid, "cmdline"):
        return None
    return "launcher" if open_files(pid).get(0, "").startswith("pipe:") else "keeper"


class Killer:
    def __init__(self, rig, clock):
        self._rig, self._clock = rig, clock
        self.daemon = rig.spawn_daemon()
        self.kills = Counter()
        self.bereaved = set()
        """The runs whose keeper was killed."""
        self.deaths = []
        """The exit codes of daemons that ended without being killed."""
        self._owed = {kind: threading.Semaphore(0) for kind in ("command", "dashboard")}
        self._counting = threading.Lock()

    def strike(self, random, count):
        kinds = random.choices(list(_SHARES), list(_SHARES.values()), k=count)
        for number, kind in enumerate(kinds, 1):
            time.sleep(random.uniform(0, 0.5))
            if kind == "daemon":
                self._kill_daemon(random)
            elif kind in self._owed:
                self._owed[kind].release()
            else:
                eventually(lambda kind=kind: self._kill_forked(kind, random), 120)
            if number % 50 == 0:
                say(f"{number} kills")
        eventually(lambda: self.keep_daemon() and self.kills.total() == count, 300)

    def keep_daemon(self):
        if self.daemon.poll() is not None:
            self.deaths.append(self.daemon.returncode)
            self.daemon = self._rig.spawn_daemon()
        return self.daemon

    def count(self, kind):
        with self._counting:
            self.kills[kind] += 1

    def _kill_daemon(self, random):
        """Once it has opened the store, and just after times have come due, so as to land inside a pass."""
        eventually(
            lambda: str(self._rig.home / "state.db") in open_files(self.keep_daemon().pid).values(), 120
        )
        self._clock.step(random.uniform(0, 60))
        time.sleep(random.expovariate(1 / 0.03))
        self.keep_daemon().kill()
        self.daemon.wait()
        self.count("daemon")
        self.daemon = self._rig.spawn_daemon()

    def _kill_forked(self, kind, random):
        self.keep_daemon()
        found = [
            process
            for process in processes.family([], f"TEST_OF={self._rig.folder}")
            # Until it has started its program, a keeper's job looks like the keeper.
            if _role(process.pid) == kind and _role(process.parent) != "keeper"
        ]
        if not found:
            return False
        victim = random.choice([random.choice(found), max(found, key=lambda process: process.pid)])
        # Held still for an instant, to see which run it has taken.
        if not processes.send(victim.identity, signal.SIGSTOP):
            return False
        eventually(lambda: _is_still(victim.pid))
        runs = re.findall(r"/runs/(\w+)[.\d]*/journal", " ".join(open_files(victim.pid).values()))
        if killed := processes.send(victim.identity, signal.SIGKILL):
            self.bereaved.update(runs)
            self.count(kind)
        return killed

    def is_owed(self, kind):
        """Say whether a death of this kind is owed, which the caller then sees to."""
        return self._owed[kind].acquire(blocking=False)

    def maybe_kill(self, command, random):
        """If a command's death is owed, kill this one about when it writes."""
        if not self.is_owed("command"):
            return
        marks = ("state.db",) if {"run", "backfill"} & set(command.args) else ("schedules.lock", ".new")
        while command.poll() is None and not any(p.endswith(marks) for p in open_files(command.pid).values()):
            time.sleep(0.001)
        time.sleep(random.expovariate(1 / 0.008))
        command.kill()
        if command.wait() == -signal.SIGKILL:
            self.count("command")
        else:
            self._owed["command"].release()
