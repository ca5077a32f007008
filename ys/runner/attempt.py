"""One attempt at a job: starting its process, keeping its output, and stopping it when it must end."""

import json
import os
import select
import signal
import time
from contextlib import suppress

from ys.core.durations import compact
from ys.runner.journal import Journal
from ys.runner.order import End, Order
from ys.runner.output import Writer
from ys.system import processes
from ys.system.programs import CannotStart, check_folder, locate

CANCEL = signal.SIGUSR1
_CANCELLED: End = {"status": "cancelled", "reason": "cancelled"}
_INTERRUPTED: End = {"status": "interrupted", "reason": "its runner was told to end, as at shutdown"}
_STOPS: dict[int, End] = {
    CANCEL: _CANCELLED,
    signal.SIGTERM: _INTERRUPTED,
    signal.SIGHUP: _INTERRUPTED,
    signal.SIGINT: _INTERRUPTED,
}
# Python ignores some of these, and nohup others. A job expects the defaults.
_RESET = [signal.SIGPIPE, signal.SIGXFSZ, signal.SIGQUIT, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU]
_LONGEST_PIPE = 1024 * 1024


class Signals:
    """Turns signals into something that `select` can wait for."""

    def __init__(self) -> None:
        self.stop: End | None = None
        self.busy = False
        """Until it has a run, a signal to stop just ends the process."""
        self.pipe, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        for number in (*_STOPS, signal.SIGCHLD):
            signal.signal(number, self._note)

    def _note(self, number: int, _frame: object) -> None:
        self.stop = self.stop or _STOPS.get(number)
        if self.stop and not self.busy:
            os._exit(0)

    def wait(self, seconds: float | None, others: list[int]) -> list[int]:
        limit = None if seconds is None else min(max(seconds, 0), 86400)
        ready: list[int] = select.select([self.pipe, *others], [], [], limit)[0]
        if self.pipe in ready:
            os.read(self.pipe, 4096)
        return ready


class Attempt:
    def __init__(self, order: Order, number: int, output: Writer, signals: Signals) -> None:
        self._order, self._number, self._output, self._signals = order, number, output, signals
        self._pid = 0
        self._pipes: list[int] = []
        self._status: int | None = None

    def run(self, log: Journal, sidecars: list[int]) -> End:
        order = self._order
        if order["workspace"] and not os.path.isdir(order["workspace"]):
            gone = f"the workspace '{order['workspace']}' has been deleted"
            return {"status": "refused", "reason": gone, "details": {"state": "no-workspace"}}
        try:
            self._start()
        except CannotStart as error:
            return {"status": "refused", "reason": str(error)}
        deadline = time.monotonic() + order["timeout"] if order["timeout"] else None
        process = processes.identity(self._pid)
        log.note({"attempts": self._number, "process": process, "deadline": deadline, "note": None})
        stop = self._watch(deadline)
        if stop:
            self._stop(process, sidecars)
        self._drain()
        report = self._report()
        if stop:
            return {**stop, "details": report.get("details", {}) if report else {}}
        return report or self._judge()

    def _start(self) -> None:
        order = self._order
        check_folder(order["cwd"])
        env = order["env"] | {"YS_ATTEMPT": str(self._number)}
        argv, stdin = order["argv"], order["stdin"]
        if order["worker"]:
            # The job's variables may not suit this Python, so they travel with the rest of the order.
            argv, stdin = [order["python"], "-P", "-m", "ys.work"], json.dumps(order["worker"] | {"env": env})
            env = {**os.environ, "YS_RUN_ID": order["id"]}
        program = locate(argv[0], order["cwd"], env.get("PATH", os.defpath))
        reader, writer = os.pipe()
        self._pipes = [reader]
        try:
            feed = self._input(stdin)
            os.chdir(order["cwd"])
            streams = [
                (os.POSIX_SPAWN_DUP2, end, number) for number, end in enumerate((feed, writer, writer))
            ]
            self._pid = os.posix_spawn(
                program, argv, env, file_actions=streams, setsid=True, setsigdef=_RESET, setsigmask=[]
            )
            os.close(feed)
        except OSError as error:
            hint = " (check its #! line)" if error.errno in (2, 8) else ""
            raise CannotStart(f"'{argv[0]}' cannot be started: {error.strerror}{hint}") from None
        finally:
            os.close(writer)

    def _input(self, text: str | None) -> int:
        """A file with no name, so that a job that does not read it blocks nothing."""
        if text is None:
            return os.open(os.devnull, os.O_RDONLY)
        path = f"{self._order['folder']}/stdin"
        with open(path, "wb") as file:
            file.write(os.fsencode(text))
        feed = os.open(path, os.O_RDONLY)
        os.unlink(path)
        return feed

    def _watch(self, deadline: float | None) -> End | None:
        """Until the main process exits, or there is a reason to stop it."""
        while self._status is None:
            if self._signals.stop:
                return self._signals.stop
            left = None if deadline is None else deadline - time.monotonic()
            if left is not None and left <= 0:
                return {
                    "status": "timed_out",
                    "reason": f"timed out after {compact(self._order['timeout'] or 0)}",
                }
            self._pump(left)
        return None

    def _stop(self, process: str | None, sidecars: list[int]) -> None:
        kill_at = time.monotonic() + processes.KILL_AFTER
        # The worker of a test, workflow or agent passes TERM on. Told at once, a step could die first and
        # be taken for a failure.
        if not self._order["argv"] and process and processes.send(process, signal.SIGTERM):
            while self._status is None and (left := kill_at - time.monotonic()) > 0:
                self._pump(left)
        roots, mark = [processes.identity(os.getpid()), process], f"YS_RUN_ID={self._order['id']}"
        processes.stop(
            roots, mark, spare=sidecars, grace=max(kill_at - time.monotonic(), 0), pause=self._pause
        )

    def _pump(self, seconds: float | None) -> None:
        ready = self._signals.wait(seconds, self._pipes)
        if self._pipes and self._pipes[0] in ready:
            self._read()
        with suppress(ChildProcessError):  # the job's orphans are this process's children too
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                if child[0] == self._pid:
                    self._status = child[1]

    def _pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._pump(left)

    def _read(self) -> int:
        data = os.read(self._pipes[0], 65536)
        self._output.write(data)
        if not data:
            os.close(self._pipes.pop())
        return len(data)

    def _drain(self) -> None:
        """Keep what is in the pipe. A background child may go on writing, and must not die of SIGPIPE."""
        left = _LONGEST_PIPE
        while left > 0 and self._pipes and select.select(self._pipes, [], [], 0)[0]:
            left -= self._read()
        os.chdir("/")
        for pipe in self._pipes:
            with suppress(OSError):
                os.posix_spawn("/bin/cat", ["cat"], {}, file_actions=[(os.POSIX_SPAWN_DUP2, pipe, 0)])
            os.close(pipe)

    def _report(self) -> End | None:
        """A test, workflow or agent says more of its end than an exit code can."""
        if not self._order["worker"]:
            return None
        path = f"{self._order['folder']}/report.json"
        try:
            with open(path, "rb") as file:
                report: End = json.load(file)
            os.unlink(path)
        except (OSError, ValueError):
            return None
        return report

    def _judge(self) -> End:
        code = os.waitstatus_to_exitcode(self._status or 0)
        if code == 0:
            return {"status": "succeeded", "reason": None, "exit_code": 0}
        reason = f"exit code {code}"
        if code < 0:
            reason, code = f"killed by signal {-code} ({signal.strsignal(-code)})", 128 - code
        # Only a command has an argv. A worker that left no report broke part-way, and is not repeated.
        retry = bool(self._order["argv"]) and code in (self._order["retry_on"] or [code])
        return {"status": "failed", "reason": reason, "exit_code": code, "retry": retry}
