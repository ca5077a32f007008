"""Channels named by an Apprise URL: Telegram, ntfy, Slack, mail, a webhook.

Apprise is slow to load and large, so it runs in a process of its own. The URL holds a token, so it
goes there on stdin, and nothing that the process writes on stderr is ever shown.
"""

import json
import subprocess
import sys

from ys.notify.channel import Undelivered
from ys.notify.child import run_bounded
from ys.notify.fitting import plain
from ys.text import printable


class Remote:
    """The channel to one Apprise URL."""

    def __init__(self, url: str, timeout: float = 30) -> None:
        self._url, self._timeout = url.strip(), timeout

    def send(self, title: str, body: str, urgent: bool) -> None:
        self._ask({"title": printable(title), "body": plain(body), "urgent": urgent})

    def problem(self) -> str | None:
        """Say why Apprise cannot use the URL, if it cannot. Nothing is sent."""
        try:
            self._ask(None)
        except Undelivered as error:
            return error.reason
        return None

    def _ask(self, message: dict[str, object] | None) -> None:
        argv = [sys.executable, "-P", "-m", "ys.notify.via_apprise"]
        try:
            done = run_bounded(argv, json.dumps({"url": self._url, "message": message}), self._timeout)
        except subprocess.TimeoutExpired:
            raise Undelivered(f"no answer within {self._timeout:g}s") from None
        except OSError as error:
            raise Undelivered(f"cannot start Apprise: {error.strerror}") from None
        if done.returncode:
            raise Undelivered(f"Apprise ended with exit code {done.returncode}")
        if failure := json.loads(done.stdout):
            raise Undelivered(**failure)
