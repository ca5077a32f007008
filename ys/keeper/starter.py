"""Handing orders to the launcher, from the daemon or the command line."""

import json
import logging
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ys.keeper.spec import RunSpec

log = logging.getLogger("ys")

_BOOT = "import sys; sys.path.append(sys.argv[1]); from ys.keeper.launcher import main; main()"


class Starter:
    def __init__(self, env: Mapping[str, str], stderr: int | None = None) -> None:
        self.env, self._stderr = env, stderr
        self._launcher: subprocess.Popen[bytes] | None = None

    def ready(self) -> subprocess.Popen[bytes]:
        if self._launcher is None or self._launcher.poll() is not None:
            self.close()
            self._launcher = subprocess.Popen(
                [sys.executable, "-I", "-S", "-X", "utf8", "-c", _BOOT, str(Path(__file__).parents[2])],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=self._stderr,
                cwd="/",
                env=self.env,
                start_new_session=True,
            )
        return self._launcher

    def send(self, spec: RunSpec) -> None:
        """Pass an order on. If it is lost with its launcher, its run stays prepared and is queued again."""
        self._write(json.dumps(spec))

    def expect(self, count: int) -> None:
        """Have this many runners ready for the next few seconds."""
        self._write(str(count))

    def _write(self, line: str) -> None:
        try:
            if pipe := self.ready().stdin:
                pipe.write(line.encode() + b"\n")
                pipe.flush()
        except OSError as error:
            log.warning("cannot reach the launcher: %s", error)

    def revive(self) -> None:
        """Start a launcher if there is none, so that the next due time need not wait for one."""
        try:
            self.ready()
        except OSError as error:
            log.warning("cannot start the launcher: %s", error)

    def restart(self) -> None:
        """Replace a launcher that has stopped starting runs."""
        if self._launcher:
            self._launcher.kill()
        self.close()

    def close(self) -> None:
        """Let the launcher start what it has been sent, and end."""
        if self._launcher and self._launcher.stdin:
            with suppress(BrokenPipeError):
                self._launcher.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                self._launcher.wait(10)
        self._launcher = None
