"""One attempt at a job: starting its process, keeping its output, and stopping it when it must end."""

import json
import os
import select
import signal
import subprocess
import time
from contextlib import suppress

from ys.core.enums import ReasonCode, State, Status
from ys.core.result import RunResult, judge_exit
from ys.keeper.journal import Journal
from ys.keeper.output import Writer
from ys.keeper.spec import RunSpec, mark_of
from ys.system import processes
from ys.system.programs import CannotStart, check_folder, locate
from ys.text import compact, printable, shorten

CANCEL = signal.SIGUSR1
_CANCELLED = RunResult(Status.CANCELLED, "cancelled")
_INTERRUPTED = RunResult(Status.INTERRUPTED, "its runner was told to end, as at shutdown")
_STOPS: dict[int, RunResult] = {
    CANCEL: _CANCELLED,
    signal.SIGTERM: _INTERRUPTED,
    signal.SIGHUP: _INTERRUPTED,
    signal.SIGINT: _INTERRUPTED,
}
# The daemon's parent may have had these ignored. A job expects the defaults, which exec makes of a handler.
_RESET = (signal.SIGQUIT, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
_LONGEST_PIPE = 1024 * 1024


class Signals:
    """Turns signals into something that `select` can wait for."""

    def __init__(self) -> None:
        self.stop: RunResult | None = None
        self.busy = False
        """Until it has a run, a signal to stop just ends the process."""
        self.pipe, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        for number in (*_STOPS, *_RESET, signal.SIGCHLD):
            signal.signal(number, self._note)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])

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

    def sleep(self, seconds: float) -> None:
        """Wait this long, or until there is a reason to stop."""
        end = time.monotonic() + seconds
        while not self.stop and (left := end - time.monotonic()) > 0:
            self.wait(left, [])


class Attempt:
    def __init__(self, spec: RunSpec, number: int, output: Writer, signals: Signals) -> None:
        self._spec, self._number, self._output, self._signals = spec, number, output, signals
        self.pid = 0
        self.secrets: list[str] = []
        """The values of the --env-file, as the worker read them."""
        self.not_loaded = False
        """Whether the worker ended before it had loaded ys, and so before it could start the job."""
        self._pipes: list[int] = []
        self._greeting: list[int] = []
        self._status: int | None = None

    def run(self, log: Journal, sidecars: list[int]) -> RunResult:
        spec = self._spec
        if spec["workspace"] and not os.path.isdir(spec["workspace"]):
            gone = f"the workspace '{spec['workspace']}' has been deleted"
            return RunResult(Status.REFUSED, gone, details={"state": State.NO_WORKSPACE})
        if spec["worker"] and not os.path.exists(spec["python"]):
            return self._unloaded(f"{spec['python']} does not exist")
        try:
            log.note({})  # the folder may have been deleted since the last attempt
            self._start()
        except CannotStart as error:
            return RunResult(Status.REFUSED, str(error))
        deadline = time.monotonic() + spec["timeout"] if spec["timeout"] else None
        process = processes.identity(self.pid)
        log.note({"attempts": self._number, "process": process, "deadline": deadline, "note": None})
        if self._greeting and not self._await_greeting(deadline):
            with open(self._pipes.pop(), "rb") as pipe:
                said = pipe.read().decode(errors="replace").strip().rpartition("\n")[2]
            self._child.wait()
            return self._unloaded(said or "it ended without a word")
        stop = self._watch(deadline)
        if stop:
            self._stop(process, sidecars)
        self._drain()
        report = self._report()
        if stop:
            return stop._replace(details=report.details if report else {})
        result = report or judge_exit(os.waitstatus_to_exitcode(self._status or 0), spec["retry_on"])
        # Only a command has an argv. A worker that left no report broke part-way, and is not repeated.
        return result if report or spec["argv"] else result._replace(retry=False)

    def _unloaded(self, cause: str) -> RunResult:
        self.not_loaded = True
        reason = f"ys cannot load its worker: {shorten(printable(cause), 300)}"
        return RunResult(Status.REFUSED, reason, code=ReasonCode.CANNOT_START)

    def _start(self) -> None:
        spec = self._spec
        check_folder(spec["cwd"])
        mark = dict([mark_of(spec).split("=")])
        env = spec["env"] | {"YS_ATTEMPT": str(self._number)} | mark
        argv, stdin = spec["argv"], spec["stdin"]
        theirs: list[int] = []
        if spec["worker"]:
            reader, greeting = os.pipe()
            self._greeting, theirs = [reader], [greeting]
            # The job's variables may not suit this Python, so they travel with the rest of the order.
            argv = [spec["python"], "-P", "-X", "utf8", "-m", "ys.worker.main"]
            stdin = json.dumps(spec["worker"] | {"env": env, "greeting": greeting})
            env = {**os.environ, "YS_RUN_ID": spec["id"], **mark}
        program = locate(argv[0], spec["cwd"], env.get("PATH", os.defpath))
        reader, writer = os.pipe()
        self._pipes = [reader]
        try:
            with open(self._input(stdin), "rb") as feed:
                self._child = subprocess.Popen(
                    argv,
                    executable=program,
                    stdin=feed,
                    stdout=writer,
                    stderr=writer,
                    cwd=spec["cwd"],
                    env=env,
                    pass_fds=theirs,
                    start_new_session=True,
                )
        except OSError as error:
            hint = " (check its #! line)" if error.errno in (2, 8) else ""
            raise CannotStart(f"'{argv[0]}' cannot be started: {error.strerror}{hint}") from None
        finally:
            for end in (writer, *theirs):
                os.close(end)
        self.pid = self._child.pid

    def _await_greeting(self, deadline: float | None) -> bool:
        """Read the line that the worker sends before it starts anything. False if it ends without one."""
        said = b""
        while not self._signals.stop:
            left = None if deadline is None else deadline - time.monotonic()
            if left is not None and left <= 0:
                break
            if self._greeting[0] in self._signals.wait(left, self._greeting):
                if not (data := os.read(self._greeting[0], 65536)):
                    break
                said += data
        os.close(self._greeting.pop())
        if said.endswith(b"\n"):
            self.secrets = json.loads(said)
            return True
        return bool(self._signals.stop or (deadline and time.monotonic() >= deadline))

    def _input(self, text: str | None) -> int:
        """A file with no name, so that a job that does not read it blocks nothing."""
        if text is None:
            return os.open(os.devnull, os.O_RDONLY)
        path = f"{self._spec['folder']}/stdin"
        with open(path, "wb") as file:
            file.write(os.fsencode(text))
        feed = os.open(path, os.O_RDONLY)
        os.unlink(path)
        return feed

    def _watch(self, deadline: float | None) -> RunResult | None:
        """Until the main process exits, or there is a reason to stop it."""
        while self._status is None:
            if self._signals.stop:
                return self._signals.stop
            left = None if deadline is None else deadline - time.monotonic()
            if left is not None and left <= 0:
                return RunResult(Status.TIMED_OUT, f"timed out after {compact(self._spec['timeout'] or 0)}")
            self._pump(left)
        # At shutdown the job may get its TERM a moment before the runner does.
        return self._signals.stop if self._status and self._signals.stop is _INTERRUPTED else None

    def _stop(self, process: str | None, sidecars: list[int]) -> None:
        kill_at = time.monotonic() + processes.KILL_AFTER
        # The worker of a test, workflow or agent passes TERM on. Told at once, a step could die first and
        # be taken for a failure.
        if not self._spec["argv"] and process and processes.send(process, signal.SIGTERM):
            while self._status is None and (left := kill_at - time.monotonic()) > 0:
                self._pump(left)
        roots, mark = [processes.identity(os.getpid()), process], mark_of(self._spec)
        processes.stop(
            roots, mark, spare=sidecars, grace=max(kill_at - time.monotonic(), 0), pause=self._pause
        )
        self._pump(0)

    def _pump(self, seconds: float | None) -> None:
        ready = self._signals.wait(seconds, self._pipes)
        if self._pipes and self._pipes[0] in ready:
            self._read()
        with suppress(ChildProcessError):  # the job's orphans are this process's children too
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                if child[0] == self.pid:
                    self._status = child[1]
                    self._child.returncode = os.waitstatus_to_exitcode(child[1])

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
        for pipe in self._pipes:
            try:
                os.posix_spawn(
                    "/bin/sh",
                    ["sh", "-c", "exec cat"],
                    os.environ,
                    file_actions=[(os.POSIX_SPAWN_DUP2, pipe, 0)],
                )
            except OSError as error:
                note = f"a child left in the background may die when it next writes: {error.strerror}"
                self._output.write(f"\n[ys: {note}]\n".encode())
            os.close(pipe)

    def _report(self) -> RunResult | None:
        """A test, workflow or agent says more of its end than an exit code can."""
        if not self._spec["worker"]:
            return None
        path = f"{self._spec['folder']}/report.json"
        try:
            with open(path, "rb") as file:
                report = RunResult.from_json(json.load(file))
            os.unlink(path)
        except (FileNotFoundError, ValueError):  # its exit code then stands for it
            return None
        return report
