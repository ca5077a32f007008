"""A run from start to end, in a process of its own that outlives the daemon."""

import os
import subprocess
import time
import traceback
from contextlib import suppress

from ys.core.enums import ReasonCode, Status
from ys.core.masking import Masker
from ys.core.result import RunResult, retry_wait
from ys.keeper import journal
from ys.keeper.attempt import Attempt, Signals
from ys.keeper.output import Writer, last_lines
from ys.keeper.spec import RunSpec, mark_of
from ys.system import processes
from ys.system.awake import Awake
from ys.text import compact

_STARTING_TAKES = 5
"""Seconds allowed between a claim at the --until time and its start."""
_REINSTALL_TAKES, _REINSTALL_POLL = 60, 2
"""How long a run is held while its worker cannot be loaded, and how often that is tried."""


def run(spec: RunSpec, signals: Signals) -> None:
    """Take the run, see it to its end, and record that. An error of ys's own is recorded too."""
    signals.busy = True  # before the take, as a cancel can come at once
    try:
        log = _take(spec)
    except OSError:  # the run stays prepared, and goes back to the queue
        log_fault(spec)
        return
    if log is None:
        return
    runner = _Runner(spec, log, signals)
    try:
        end = runner.run()
    except Exception as error:
        log_fault(spec)
        end = runner.abort(error)
    log.conclude({"end": end._asdict(), "ended_at": time.time()})
    with suppress(OSError):  # on a full disk the daemon's heartbeat finds the end
        os.close(os.open(spec["wake"], os.O_WRONLY | os.O_CREAT, 0o600))


def _take(spec: RunSpec) -> journal.Journal | None:
    facts, suffix = {"entry": spec["entry"]}, journal.PREPARED
    if "owners" in spec:
        journal.own(spec["owners"], spec["id"])
    else:  # from a daemon of ys 0.1, which prepares no folder
        suffix = f".{os.getpid()}"
        journal.prepare(spec["folder"], facts, suffix)
    log = journal.take(spec["folder"], facts, suffix)
    if log:
        log.note({"runner": processes.identity(os.getpid()), "started_at": time.time()})
    return log


def log_fault(spec: RunSpec) -> None:
    """Append the exception being handled to daemon.log."""
    path = os.path.join(os.path.dirname(os.path.dirname(spec["folder"])), "daemon.log")
    text = f"{time.strftime('%Y-%m-%d %H:%M:%S')} the runner of {spec['id']} failed\n{traceback.format_exc()}"
    flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
    with suppress(OSError), open(os.open(path, flags, 0o600), "ab") as file:  # the entry has the error too
        file.write(text.encode(errors="replace"))


class _Runner:
    """The attempts of one run, with the sleep inhibitor and the ping beside them."""

    def __init__(self, spec: RunSpec, log: journal.Journal, signals: Signals) -> None:
        self._spec, self._log, self._signals = spec, log, signals
        self._output = Writer(spec["folder"])
        self._sidecars: list[int] = []
        self._attempt: Attempt | None = None
        self._started = False
        self._secrets: set[str] = set()

    def run(self) -> RunResult:
        spec = self._spec
        if spec["until"] is not None and time.time() > spec["until"] + _STARTING_TAKES:
            return RunResult(
                Status.SKIPPED, "its --until time passed before it could start", code=ReasonCode.UNTIL_PASSED
            )
        env = {name: value for name, value in spec["env"].items() if name != "YS_RUN_ID"}
        awake = Awake(f"ys is running {spec['name']}", env) if spec["keep_awake"] else None
        ping = _Ping(spec) if spec["ping"] else None
        self._sidecars = [sidecar.pid for sidecar in (awake, ping) if sidecar and sidecar.pid]
        end = self._attempts()
        self._log.note({})  # finds out whether the folder is still there
        event = "0" if end.status == Status.SUCCEEDED else str(end.exit_code or "fail")
        notes = [ping and ping.finish(event), awake and awake.release(), self._lost_output()]
        if any(notes):
            notes = [*end.details.get("notes", []), *filter(None, notes)]
            end = end._replace(details=end.details | {"notes": notes})
        return self._masked(end) if spec["worker"] and spec["worker"]["job"].get("env_file") else end

    def abort(self, error: Exception) -> RunResult:
        """Stop whatever was started, as nothing would hold it to its timeout or hear its output."""
        reason = f"ys met a fault of its own: {error!r}. See daemon.log"
        if not (self._started or (self._attempt and self._attempt.pid)):
            return RunResult(Status.REFUSED, reason, code=ReasonCode.INTERNAL_ERROR)
        try:
            processes.stop([processes.identity(os.getpid())], mark_of(self._spec), spare=self._sidecars)
        except Exception:
            log_fault(self._spec)
        return RunResult(Status.INTERRUPTED, reason, code=ReasonCode.INTERNAL_ERROR)

    def _attempts(self) -> RunResult:
        spec, signals = self._spec, self._signals
        end = RunResult(Status.INTERRUPTED)
        for number in spec["attempts"]:
            if signals.stop:
                return signals.stop._replace(details=end.details)
            previous, end = end, self._once_loaded(number)
            if end.status in (Status.REFUSED, Status.WAITING) and number != spec["attempts"][0]:
                reason = f"{previous.reason}, and then {end.reason}"
                return previous._replace(reason=reason, retry=False)
            if not end.retry or number == spec["attempts"][-1]:
                break
            wait = retry_wait(spec["retry_delay"], number, end.retry_after)
            note = f"attempt {number} failed ({end.reason}); the next is in {compact(wait)}"
            self._output.write(f"\n[ys: {note}]\n".encode(errors="replace"))
            self._log.note({"note": note, "note_code": ReasonCode.RETRY_DELAY, "deadline": None})
            signals.sleep(wait)
        return end

    def _once_loaded(self, number: int) -> RunResult:
        """Make an attempt, waiting while its worker cannot be loaded, as when ys is being reinstalled."""
        give_up_at = time.monotonic() + _REINSTALL_TAKES
        while True:
            self._attempt = attempt = Attempt(self._spec, number, self._output, self._signals)
            end = attempt.run(self._log, self._sidecars)
            self._secrets.update(attempt.secrets)
            self._started |= end.status not in (Status.REFUSED, Status.WAITING)
            if not attempt.not_loaded or time.monotonic() >= give_up_at:
                return end
            self._log.note({"note": f"waits, as {end.reason}", "note_code": end.code, "deadline": None})
            self._signals.sleep(_REINSTALL_POLL)
            if self._signals.stop:
                return self._signals.stop

    def _lost_output(self) -> str | None:
        if self._log.was_deleted:
            return "its folder was deleted while it ran, so its output is not whole"
        lost = self._output.lost
        return f"{lost:,} bytes of output could not be stored; the disk may be full" if lost else None

    def _masked(self, end: RunResult) -> RunResult:
        """Hide the --env-file's values in what notifications and agents get to see."""
        masker = Masker(self._secrets)
        answer = {"answer": masker.text(end.details["answer"])} if end.details.get("answer") else {}
        reason, lines = end.reason and masker.text(end.reason), last_lines(self._spec["folder"], masker)
        return end._replace(reason=reason, last_lines=lines, details=end.details | answer)


class _Ping:
    """A program beside the run, so that a slow service delays nothing. Its complaints go to a file."""

    def __init__(self, spec: RunSpec) -> None:
        self.pid: int | None = None
        self._trouble: str | None = None
        try:
            with open(os.open(f"{spec['folder']}/notes", os.O_WRONLY | os.O_CREAT, 0o600), "wb") as notes:
                self._program = subprocess.Popen(
                    [spec["python"], "-P", "-m", "ys.system.ping"],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=notes,
                    start_new_session=True,
                )
        except OSError as error:
            self._trouble = f"its program could not start: {error.strerror}"
            return
        self.pid = self._program.pid
        self._say(f"{spec['ping']}\nstart")

    def _say(self, line: str) -> None:
        if self.pid and self._program.stdin:
            try:
                self._program.stdin.write(f"{line}\n".encode())
            except BrokenPipeError:
                self._trouble = "its program ended early"

    def finish(self, event: str) -> str | None:
        """Send the run's end. If that cannot be done, give a note for the run."""
        self._say(event)
        return self._trouble and f"ping /{event} was not sent: {self._trouble}"
