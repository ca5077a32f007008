"""A throwaway ys for the commands in this folder."""

import json
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import ys
from tests.support.driver import Ys
from ys.store.daemon_lock import wake_daemon
from ys.store.home import Home


class Rig(Ys):
    """It runs the ys that this process imported, and tells nobody of anything."""

    def __init__(self, folder):
        super().__init__(folder)
        self.folder, self.log = folder, folder / "daemon.log"
        self.env["PYTHONPATH"] = str(Path(ys.__file__).parents[1])
        self.env["DBUS_SESSION_BUS_ADDRESS"] = f"unix:path={folder}/no-bus"
        self.configure("")

    def configure(self, toml):
        super().configure(f"{toml}\n[notify]\nto = []\n")

    def write_schedules(self, schedules):
        self.file.write_text(json.dumps({"version": 1, "schedules": schedules}, indent=2))

    def schedule(self, name, timing, argv, **settings):
        """An entry for schedules.json."""
        target = {"kind": "command", "argv": [str(word) for word in argv]}
        return {
            "id": name,
            "name": name,
            "timing": timing,
            "target": target,
            "cwd": str(self.work),
        } | settings

    def spawn_daemon(self):
        with self.log.open("a") as log:
            return self.spawn("daemon", stdout=log, stderr=log)

    def answers(self, wait):
        """Whether a daemon has dealt with all that is due within `wait` seconds."""
        return wake_daemon(Home(str(self.home)), wait)

    def sync(self):
        """Moving the clock rings the daemon, and does not wait for it."""
        self.answers(0)

    def move_clock_to(self, start):
        shim = self.folder / "wallclock.so"
        source = Path(__file__).parents[1] / "support" / "wallclock.c"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", shim, source, "-ldl"], check=True)
        self.use_clock(shim, start)


@contextmanager
def rigged():
    """Afterwards its processes are ended and its folder is deleted, also on Ctrl-C or TERM."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with tempfile.TemporaryDirectory(prefix="ys-bench-") as folder:
        rig = Rig(Path(folder))
        try:
            yield rig
        finally:
            rig.close()


def say(text):
    print(text, file=sys.stderr, flush=True)


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*cells):
    row(*cells)
    print("|---" * len(cells) + "|", flush=True)
