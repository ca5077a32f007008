"""The real `ys` command and daemon in a home of their own, with a wall clock that a test can move."""

import json
import os
import pty
import select
import signal
import struct
import subprocess
import sys
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from tests.support.waiting import eventually
from ys.client.describe import describe_run
from ys.engine.inspection import current
from ys.store import entries
from ys.store.daemon_lock import running_daemon, wake_daemon
from ys.store.database import open_for_reading
from ys.store.home import Home
from ys.store.schedule_file import load_schedules
from ys.system import processes

OPEN = ("queued", "waiting", "running")


class Ys:
    def __init__(self, folder):
        self.home, self.work, self.user = folder / "home", folder / "work", folder / "user"
        self.work.mkdir()
        self.user.mkdir()
        self.file = self.home / "schedules.json"
        self.program = [sys.executable, "-m", "ys"]
        self.env = {
            "PATH": f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self.user),
            "YS_HOME": str(self.home),
            "TZ": "UTC",
            "LANG": "C.UTF-8",
            "TEST_OF": str(folder),  # inherited by all that the test starts, so that it can all be ended
        }
        self._mark = f"TEST_OF={folder}"
        self._clock = folder / "clock"
        self._offset = 0

    def __call__(self, *arguments, code=0, input=None, env=None, cwd=None, text=True):
        """Run `ys`, and check its exit code unless `code` is None."""
        done = subprocess.run(
            [*self.program, *map(str, arguments)],
            input=input if input is not None else "" if text else b"",
            capture_output=True,
            text=text,
            env=self.env | (env or {}),
            cwd=cwd or self.work,
            timeout=120,
        )
        printed = f"{done.stdout}{done.stderr}"
        assert code in (None, done.returncode), f"exit code {done.returncode}:\n{printed}"
        assert "fault of its own" not in str(done.stderr) and "Traceback" not in str(done.stderr), printed
        return done

    def json(self, *arguments, **options):
        words = list(arguments)
        words.insert(words.index("--") if "--" in words else len(words), "--json")
        return json.loads(self(*words, **options).stdout)

    def spawn(self, *arguments, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        argv = [*self.program, *map(str, arguments)]
        return subprocess.Popen(argv, text=True, env=self.env, cwd=self.work, **(pipes | options))

    def on_terminal(self, *arguments, typed="", columns=80, env=None, cwd=None):
        """Run `ys` on a pseudo-terminal, and return its exit code and all that it showed."""
        ours, theirs = pty.openpty()
        process = subprocess.Popen(
            [*self.program, *map(str, arguments)],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            env=self.env | {"TERM": "xterm", "COLUMNS": str(columns)} | (env or {}),
            cwd=cwd or self.work,
        )
        os.write(ours, typed.encode())
        shown = b""
        while process.poll() is None or select.select([ours], [], [], 0)[0]:
            if select.select([ours], [], [], 0.05)[0]:
                shown += os.read(ours, 65536)
        os.close(ours)
        os.close(theirs)
        return process.returncode, shown.decode().replace("\r\n", "\n")

    def add(self, name, *flags, **options):
        return self.json("schedule", "add", "--name", name, *flags, **options)

    def show(self, name):
        return self.json("schedule", "show", name)

    def run(self, name, code=0):
        """Run a schedule by hand, and return its entry once it is over."""
        return self.json("schedule", "run", name, "--wait", code=code)

    def history(self, name):
        """As `ys schedule runs --json` gives it, but oldest first, in UTC, and cheap enough to poll."""
        home = Home(str(self.home))
        with closing(open_for_reading(home)) as db:
            stored = entries.of_schedule(db, load_schedules(home).find(name).id, 0)
        return [describe_run(current(home, entry), ZoneInfo("UTC")).to_json() for entry in reversed(stored)]

    def statuses(self, name):
        return [entry["status"] for entry in self.history(name)]

    def settled(self, name, count=1):
        """Wait until the schedule has at least `count` entries and none is open, and return them."""

        def probe():
            history = self.history(name)
            return len(history) >= count and not any(e["status"] in OPEN for e in history) and history

        return eventually(probe, 60)

    def lines(self, name):
        """The lines that jobs have written to a file in the working folder."""
        path = self.work / name
        return path.read_text().splitlines() if path.exists() else []

    def configure(self, toml):
        self.home.mkdir(exist_ok=True)
        (self.home / "config.toml").write_text(toml)

    def edit_file(self, change):
        """Edit schedules.json by hand: `change` gets its list of schedules."""
        document = json.loads(self.file.read_text())
        change(document["schedules"])
        temporary = self.file.with_suffix(".swap")
        temporary.write_text(json.dumps(document))
        temporary.replace(self.file)

    def start(self):
        """Start the daemon, and return its process id."""
        return self.json("daemon", "start")["pid"]

    def stop(self):
        self("daemon", "stop")

    def kill_daemon(self):
        processes.send(running_daemon(Home(str(self.home))).identity, signal.SIGKILL)
        eventually(lambda: not running_daemon(Home(str(self.home))))

    def sync(self):
        """Return once the daemon, if one runs, has dealt with all that is due."""
        home = Home(str(self.home))
        eventually(lambda: not running_daemon(home) or wake_daemon(home, 10))

    def use_clock(self, shim, start):
        """Before anything is started. `start` is a time in ISO 8601 with an offset."""
        self._clock.write_bytes(struct.pack("q", 0))
        self.env |= {"LD_PRELOAD": str(shim), "WALLCLOCK_FILE": str(self._clock)}
        self.set_clock(start)

    def set_clock(self, moment):
        """Step the wall clock, as sleep does. It goes on ticking."""
        self.advance(datetime.fromisoformat(moment).timestamp() - self.now())

    def advance(self, seconds, wake=True):
        """Without `wake` the daemon is left to notice by itself."""
        self._offset += seconds
        with self._clock.open("r+b") as file:
            file.write(struct.pack("q", round(self._offset * 1e9)))
        if wake:
            self.sync()

    def now(self):
        return time.time() + self._offset

    def processes(self):
        """The ids of all live processes that this test has started, directly or not."""
        return {process.pid for process in processes.family([], self._mark)}

    def close(self):
        processes.stop([], self._mark, grace=0)
