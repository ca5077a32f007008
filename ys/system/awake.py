"""Holding off idle sleep during a run.

The inhibitor runs beside the job, never around it, so whatever becomes of it the job runs once. It holds its
lock for as long as a shell waits on a pipe from the keeper, and so ends by itself if the keeper dies.
The keeper imports this module, so it uses the lightest of the standard library only.
"""

import os
import select
import signal
import sys
import time
from collections.abc import Mapping
from contextlib import suppress

RELEASE_TIMEOUT = 3.0
"""How long the inhibitor has to end, once released."""

_WAIT = "read -r line; exit 0"
# GNOME keeps an idle timer of its own. Without GNOME this fails at once, and the shell itself waits.
_WAIT_IN_GNOME = (
    f'gnome-session-inhibit --app-id ys --reason "$1" --inhibit suspend /bin/sh -c "{_WAIT}" '
    f">/dev/null 2>&1; {_WAIT}"
)


def _command(why: str) -> list[str]:
    if sys.platform == "darwin":
        return ["caffeinate", "-i", "/bin/sh", "-c", _WAIT]  # -s would also keep a closed laptop running
    # No `sleep` lock: before systemd 257 it does not bind its own user, and since then it also refuses a
    # suspend that the user asks for.
    lock = ["systemd-inhibit", "--what=idle", "--mode=block", "--who=ys", f"--why={why}"]
    return [*lock, "/bin/sh", "-c", _WAIT_IN_GNOME, "sh", why]


class Awake:
    """Keeps the machine from idle sleep, from its creation until `release`."""

    def __init__(self, why: str, env: Mapping[str, str]) -> None:
        self.pid: int | None = None
        self._failure: str | None = None
        argv = _command(why)
        self._name = argv[0]
        places = [f"{folder}/{self._name}" for folder in os.get_exec_path(env) if os.path.isabs(folder)]
        program = next((path for path in places if os.access(path, os.X_OK)), None)
        if program is None:
            self._failure = "is not on the PATH"
            return
        try:
            self._start(program, argv, env)
        except OSError as error:
            self._failure = f"could not start: {error.strerror}"

    def _start(self, program: str, argv: list[str], env: Mapping[str, str]) -> None:
        stdin, self._hold = os.pipe()
        self._output, output = os.pipe()
        streams = [(os.POSIX_SPAWN_DUP2, end, number) for number, end in enumerate((stdin, output, output))]
        try:
            self.pid = os.posix_spawn(program, argv, env, file_actions=streams, setpgroup=0)
        finally:
            for end in (stdin, output) if self.pid else (stdin, output, self._hold, self._output):
                os.close(end)

    def release(self) -> str | None:
        """Let the machine sleep again. If it was not kept awake after all, give a note for the run."""
        if self.pid is not None:
            self._failure = self._finish(self.pid)
            self.pid = None
        return self._failure and f"the machine was not kept awake: {self._name} {self._failure}"

    def _finish(self, pid: int) -> str | None:
        os.close(self._hold)
        output = self._read_to_end()
        os.close(self._output)
        if output is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(pid, signal.SIGKILL)
        try:
            failed = os.waitpid(pid, 0)[1] != 0
        except ChildProcessError:  # the keeper collected it along with the job's orphans
            failed = bool(output)
        if output is None:
            return "did not answer"
        text = " ".join(output.decode(errors="replace").split())[:200]
        return (f"said: {text}" if text else "ended early") if failed else None

    def _read_to_end(self) -> bytes | None:
        output, deadline = b"", time.monotonic() + RELEASE_TIMEOUT
        poll = select.poll()  # a shared keeper may have more descriptors than `select` takes
        poll.register(self._output, select.POLLIN)
        while (left := deadline - time.monotonic()) > 0 and poll.poll(left * 1000):
            if not (chunk := os.read(self._output, 4096)):
                return output
            output += chunk
        return None
