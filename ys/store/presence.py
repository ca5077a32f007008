"""Whether a daemon serves a home, and asking it to look at the store.

A held lock shows that the daemon lives. A request is a file in the `wake` folder, which the daemon deletes
once it has finished a pass that began after the file appeared.
"""

import fcntl
import json
import os
import time
from contextlib import suppress
from typing import NamedTuple

from ys import __version__
from ys.core.errors import Refused
from ys.store.home import Home
from ys.system.processes import identity

ANSWER_WAIT = 2.0


class Presence(NamedTuple):
    pid: int | None = None
    identity: str | None = None
    version: str | None = None
    tz: str | None = None
    """Its TZ variable."""


def running_daemon(home: Home) -> Presence | None:
    try:
        with home.daemon_lock.open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                facts = json.loads(file.readline().strip() or "{}")
                return Presence(*(facts.get(name) for name in Presence._fields))
    except FileNotFoundError:
        pass
    return None


def become_daemon(home: Home) -> int:
    """Take the home's daemon lock for the life of this process, and return its descriptor."""
    home.prepare()
    lock = os.open(home.daemon_lock, os.O_RDWR | os.O_CREAT, 0o600)
    for _ in range(25):  # `running_daemon` holds the lock for an instant
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            facts = Presence(os.getpid(), identity(os.getpid()), __version__, os.environ.get("TZ"))
            os.write(lock, json.dumps(facts._asdict()).encode() + b"\n")
            return lock
        time.sleep(0.02)
    other = running_daemon(home) or Presence()
    raise Refused(f"A daemon already serves {home.state} (process {other.pid}). To stop it: ys daemon stop")


def wake_daemon(home: Home, wait: float = ANSWER_WAIT) -> bool:
    """Have the daemon make a pass, and say whether it confirmed one within `wait` seconds."""
    if not running_daemon(home) or home.foreign_folder():
        return False
    request = home.wake / f"request-{os.urandom(6).hex()}"
    try:
        request.touch()
    except OSError:  # a full disk; the heartbeat finds the change
        return False
    deadline = time.monotonic() + wait
    while request.exists():
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.003)
    return True
