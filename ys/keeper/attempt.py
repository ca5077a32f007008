"""One attempt at a job: starting its process, keeping its output, and stopping it when it must end."""

import errno
import json
import os
import signal
import time
from typing import Any

from ys.core.enums import ReasonCode, State, Status
from ys.core.masking import Masker
from ys.core.result import RunResult, judge_exit
from ys.keeper.control import Child, Control, readable
from ys.keeper.journal import Journal
from ys.keeper.output import MaskingWriter, Writer
from ys.keeper.spec import KEEPER_VARIABLE, RunSpec, mark_of
from ys.system import processes
from ys.system.programs import CannotStart, check_folder, locate
from ys.text import compact, printable, shorten

INTERRUPTED = RunResult(Status.INTERRUPTED, "its keeper was told to end, as at shutdown")
_LONGEST_PIPE = 1024 * 1024
_STARTS_COME_FIRST = 2
"""For this long at most, watching a job waits for its keeper's other runs to start."""


class Processes:
    """A run's processes: those of all its attempts, but not its sidecars or the runs that its job began."""

    def __init__(self, spec: RunSpec, control: Control) -> None:
        self._mark = mark_of(spec)
        self.roots = [control.keeper if control.alone else None]
        self.sidecars: list[int] = []

    def add_session(self, session: int) -> None:
        """Remember what an attempt has left behind. Its main process may have exited before it was known."""
        self.roots += [each.identity for each in processes.TABLE.processes() if each.session == session]

    def stop(self, **timing: Any) -> None:
        """Stop them all. `timing` is as for `processes.stop`."""
        below = {process.pid for process in processes.family(self.roots, self._mark)}
        other_keepers = below & processes.TABLE.marked(f"{KEEPER_VARIABLE}=1")
        processes.stop(self.roots, self._mark, spare=[*self.sidecars, *other_keepers], **timing)


class Attempt:
    """Runs the job once."""

    def __init__(self, spec: RunSpec, number: int, output: Writer, control: Control) -> None:
        self._spec, self._number, self._output, self._control = spec, number, output, control
        self.started = False
        self.process: str | None = None
        """The identity of its main process."""
        self.secrets: list[str] = []
        """The values of the --env-file, as the worker read them."""
        self.not_loaded = False
        """Whether the worker ended before it had loaded ys, and so before it could start the job."""
        self._pipes: list[int] = []
        self._greeting: list[int] = []
        self._masking: MaskingWriter | None = None

    def run(self, log: Journal, family: Processes) -> RunResult:
        """Start the job, keep its output until it ends or must be stopped, and judge its end."""
        spec = self._spec
        if spec["workspace"] and not os.path.isdir(spec["workspace"]):
            gone = f"the workspace '{spec['workspace']}' has been deleted"
            return RunResult(Status.REFUSED, gone, details={"state": State.NO_WORKSPACE})
        if spec["worker"] and not os.path.exists(spec["python"]):
            return self._unloaded(f"{spec['python']} does not exist")
        try:
            self._start()
        except CannotStart as error:
            return RunResult(Status.REFUSED, str(error))
        finally:
            self._control.started.set()
        deadline = time.monotonic() + spec["timeout"] if spec["timeout"] else None
        if not self._control.alone:
            self._control.no_starts.wait(_STARTS_COME_FIRST)
        self.process = processes.identity(self._child.pid)
        family.roots.append(self.process)
        log.note({"attempts": self._number, "process": self.process, "deadline": deadline, "note": None})
        if self._greeting and not self._await_greeting(deadline):
            with open(self._pipes.pop(), "rb") as pipe:
                complaint = pipe.read().decode(errors="replace").strip().rpartition("\n")[2]
            while not self._control.exit:
                self._control.wait(None)
            return self._unloaded(complaint or "it ended without a word")
        if self.secrets and spec.get("masks_output"):
            self._masking = MaskingWriter(self._output, Masker(self.secrets))
        stop = self._watch(deadline)
        if stop:
            self._stop(family)
        self._drain()
        report = self._report()
        if stop:
            return stop._replace(details=report.details if report else {})
        assert self._control.exit
        returncode = self._control.exit.returncode
        result = report or judge_exit(returncode, spec["retry_on"], spec.get("ok_exit", ()))
        if result.retry and self._number != spec["attempts"][-1]:
            family.add_session(self._child.pid)
        # Only a command has an argv. A worker that left no report broke part-way, and is not repeated.
        return result if report or spec["argv"] else result._replace(retry=False)

    def close(self) -> None:
        """Close what a failed start or an error has left open, as the keeper may live on for other runs."""
        while self._pipes or self._greeting:
            os.close((self._pipes or self._greeting).pop())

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
            # The job's variables may not suit this Python, so they travel with the rest of its input.
            argv = [spec["python"], "-P", "-X", "utf8", "-m", "ys.worker.main"]
            stdin = json.dumps(spec["worker"] | {"env": env, "greeting": greeting})
            env = {**os.environ, "YS_RUN_ID": spec["id"], **mark, KEEPER_VARIABLE: ""}
        program = locate(argv[0], spec["cwd"], env.get("PATH", os.defpath))
        reader, writer = os.pipe()
        self._pipes, began = [reader], time.monotonic()
        try:
            with open(self._input(stdin), "rb") as feed:
                self._child = Child(
                    argv,
                    executable=program,
                    stdin=feed,
                    stdout=writer,
                    stderr=writer,
                    cwd=spec["cwd"],
                    env=env,
                    close_fds=bool(theirs),  # all others close on exec
                    pass_fds=theirs,
                    start_new_session=True,
                )
        except OSError as error:
            hint = " (check its #! line)" if error.errno in (errno.ENOENT, errno.ENOEXEC) else ""
            raise CannotStart(f"'{argv[0]}' cannot be started: {error.strerror}{hint}") from None
        finally:
            for end in (writer, *theirs):
                os.close(end)
        self.started = True
        self._control.children.watch(self._child.pid, self._control, began)

    def _await_greeting(self, deadline: float | None) -> bool:
        """Read the line that the worker sends before it starts anything. False if it ends without one."""
        said = b""
        while not self._control.stop:
            left = None if deadline is None else deadline - time.monotonic()
            if left is not None and left <= 0:
                break
            if self._greeting[0] in self._control.wait(left, self._greeting):
                if not (data := os.read(self._greeting[0], 65536)):
                    break
                said += data
        os.close(self._greeting.pop())
        if said.endswith(b"\n"):
            self.secrets = json.loads(said)
            return True
        return bool(self._control.stop or (deadline and time.monotonic() >= deadline))

    def _input(self, text: str | None) -> int:
        """Open the job's stdin: a file with no name, so that a job that does not read it blocks nothing."""
        if text is None:
            return os.open(os.devnull, os.O_RDONLY)
        path = f"{self._spec['folder']}/stdin"
        with open(path, "wb") as file:
            file.write(os.fsencode(text))
        feed = os.open(path, os.O_RDONLY)
        os.unlink(path)
        return feed

    def _watch(self, deadline: float | None) -> RunResult | None:
        """Wait until the main process exits, or return the reason to stop it."""
        while not self._control.exit:
            if self._control.stop:
                return self._control.stop
            left = None if deadline is None else deadline - time.monotonic()
            if left is not None and left <= 0:
                return RunResult(Status.TIMED_OUT, f"timed out after {compact(self._spec['timeout'] or 0)}")
            self._pump(left)
        # At shutdown the job may get its TERM a moment before the keeper does.
        return INTERRUPTED if self._control.exit.returncode and self._control.stop is INTERRUPTED else None

    def _stop(self, family: Processes) -> None:
        kill_at = time.monotonic() + processes.KILL_AFTER
        # The worker of a test, workflow or agent passes TERM on. Signalled at once, a step could die first
        # and be taken for a failure.
        if not self._spec["argv"] and self.process and processes.send(self.process, signal.SIGTERM):
            while not self._control.exit and (left := kill_at - time.monotonic()) > 0:
                self._pump(left)
        grace = max(kill_at - time.monotonic(), 0)
        family.stop(grace=grace, pause=self._pause)
        if not self._control.exit:
            self._pump(0.1)  # the keeper is about to collect it

    def _pump(self, seconds: float | None) -> None:
        ready = self._control.wait(seconds, self._pipes)
        if self._pipes and self._pipes[0] in ready:
            self._read()

    def _pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._pump(left)

    def _read(self) -> int:
        data = os.read(self._pipes[0], 65536)
        (self._masking or self._output).write(data)
        if not data:
            os.close(self._pipes.pop())
        return len(data)

    def _drain(self) -> None:
        """Keep what is in the pipe. A background child may go on writing, and must not die of SIGPIPE."""
        left = _LONGEST_PIPE
        while left > 0 and self._pipes and readable(self._pipes, 0):
            left -= self._read()
        if self._masking:
            self._masking.flush()
        for pipe in self._pipes:
            try:
                os.posix_spawn(
                    "/bin/sh",
                    ["sh", "-c", "exec cat"],
                    {**os.environ, KEEPER_VARIABLE: ""},
                    file_actions=[(os.POSIX_SPAWN_DUP2, pipe, 0)],
                )
            except OSError as error:
                note = f"a child left in the background may die when it next writes: {error.strerror}"
                self._output.write(f"\n[ys: {note}]\n".encode())

    def _report(self) -> RunResult | None:
        """Read what the worker says of its end, which is more than an exit code can."""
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
