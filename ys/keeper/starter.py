"""Handing runs to the launcher, from the daemon or the command line."""

import json
import logging
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ys.keeper.spec import KEEPER_VARIABLE, RunSpec

log = logging.getLogger("ys")

_BOOT = "import sys; sys.path.append(sys.argv[1]); from ys.keeper.launcher import main; main()"


class Starter:
    """Starts the launcher when it is needed, and writes batches of runs to it.

    A run that is lost with its launcher stays prepared, and is queued again.
    """

    def __init__(self, env: Mapping[str, str], stderr: int | None = None) -> None:
        self.env, self._stderr = env, stderr
        self._launcher: subprocess.Popen[bytes] | None = None

    def send(self, specs: Sequence[RunSpec]) -> None:
        """Have keepers get ready for these runs. This drops any earlier ones that had no `go`."""
        self._write([str(len(specs)), *map(json.dumps, specs)])

    def go(self) -> None:
        """Start the runs that were sent last."""
        self._write(["go"])

    def warm_up(self) -> None:
        """Start a launcher if there is none, so that a due time need not wait for one."""
        self._write([])

    def _write(self, lines: Iterable[str]) -> None:
        try:
            if self._launcher is None or self._launcher.poll() is not None:
                self.close()
                self._launcher = self._start()
            if pipe := self._launcher.stdin:
                pipe.writelines(line.encode() + b"\n" for line in lines)
                pipe.flush()
        except OSError as error:
            log.warning("cannot reach the launcher: %s", error)

    def _start(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-I", "-S", "-X", "utf8", "-c", _BOOT, str(Path(__file__).parents[2])],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=self._stderr,
            cwd="/",
            env={**self.env, KEEPER_VARIABLE: "1"},
            start_new_session=True,
        )

    def close(self, patience: float = 10) -> None:
        """Let the launcher pass on what it has been sent, and end. After `patience` seconds, kill it."""
        if self._launcher and self._launcher.stdin:
            if not patience:
                self._launcher.kill()
            with suppress(BrokenPipeError):
                self._launcher.stdin.close()
            try:
                self._launcher.wait(patience)
            except subprocess.TimeoutExpired:
                self._launcher.kill()
                self._launcher.wait()
        self._launcher = None
