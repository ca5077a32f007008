"""Handing orders to the launcher, from the daemon or the command line."""

import json
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ys.runner.order import Order

_BOOT = "import sys; sys.path.append(sys.argv[1]); from ys.runner.launcher import main; main()"


class Starter:
    def __init__(self, env: Mapping[str, str], stderr: int | None = None) -> None:
        self.env, self._stderr = env, stderr
        self._launcher: subprocess.Popen[bytes] | None = None

    def ready(self) -> subprocess.Popen[bytes]:
        if self._launcher is None or self._launcher.poll() is not None:
            self.close()
            self._launcher = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _BOOT, str(Path(__file__).parents[2])],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=self._stderr,
                cwd="/",
                env=self.env,
                start_new_session=True,
            )
        return self._launcher

    def send(self, order: Order) -> None:
        """An order that is lost with its launcher leaves a claim untaken, and that is sent again."""
        self._write(json.dumps(order))

    def expect(self, count: int) -> None:
        """Have this many runners ready for the next few seconds."""
        self._write(str(count))

    def _write(self, line: str) -> None:
        with suppress(BrokenPipeError):
            if pipe := self.ready().stdin:
                pipe.write(line.encode() + b"\n")
                pipe.flush()

    def close(self) -> None:
        """Let the launcher start what it has been sent, and end."""
        if self._launcher and self._launcher.stdin:
            with suppress(BrokenPipeError):
                self._launcher.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                self._launcher.wait(10)
        self._launcher = None
