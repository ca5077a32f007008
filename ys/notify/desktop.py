"""Notifications on the user's own screen."""

import json
import subprocess
import sys
from collections.abc import Mapping
from typing import Literal

from ys.notify.channel import Undelivered
from ys.notify.child import run_bounded
from ys.notify.fitting import cut, plain
from ys.text import printable, shorten

TITLE_LIMIT, BODY_LIMIT = 200, 1000

_APPLESCRIPT = [
    "on run argv",
    "display notification (item 2 of argv) with title (item 1 of argv)",
    "end run",
]
_SCRIPT_EDITOR = (
    "macOS shows desktop messages only if Script Editor is allowed to notify, which ys cannot check. "
    'Run `display notification "ys"` once in Script Editor, and allow it under Notifications in '
    "System Settings."
)


class Desktop:
    """The channel to the user's screen: D-Bus on Linux, osascript on macOS, or plyer."""

    def __init__(self, method: Literal["auto", "plyer"] = "auto", timeout: float = 10) -> None:
        self._method, self._timeout = method, timeout

    def send(self, title: str, body: str, urgent: bool) -> None:
        title = shorten(printable(title), TITLE_LIMIT)
        body = cut(plain(body), lambda text: len(text) <= BODY_LIMIT)
        if self._method == "auto" and sys.platform == "linux":
            from ys.notify import dbus

            dbus.notify(title, body, urgent, self._timeout)
        elif self._method == "auto" and sys.platform == "darwin":
            script = [word for line in _APPLESCRIPT for word in ("-e", line)]
            self._run("osascript", ["osascript", *script, "--", title, body])
        else:
            self._run("plyer", [sys.executable, "-P", "-m", "ys.notify.via_plyer"], json.dumps([title, body]))

    def caveat(self) -> str | None:
        """Say why a message may not be shown though `send` succeeds, where that cannot be found out."""
        return _SCRIPT_EDITOR if self._method == "auto" and sys.platform == "darwin" else None

    def problem(self, env: Mapping[str, str]) -> str | None:
        """Say why a process with these variables cannot reach the screen. Only D-Bus can be probed."""
        if self._method == "auto" and sys.platform == "linux":
            from ys.notify import dbus

            try:
                dbus.probe(env, self._timeout)
            except Undelivered as error:
                return error.reason
        return None

    def _run(self, name: str, argv: list[str], stdin: str = "") -> None:
        try:
            done = run_bounded(argv, stdin, self._timeout)
        except subprocess.TimeoutExpired:
            raise Undelivered(f"{name} did not answer within {self._timeout:g}s") from None
        except OSError as error:
            missing = isinstance(error, FileNotFoundError)
            raise Undelivered(f"cannot run {name}: {error.strerror}", lasting=missing) from None
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2] or f"exit code {done.returncode}"
            raise Undelivered(f"{name} failed: {shorten(printable(cause), 200)}")
