"""Running polls and --only-if lines, each from a thread, and bringing their answers into a pass."""

import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from ys.core.entry import Entry
from ys.core.enums import ReasonCode, Status
from ys.core.masking import Masker, secret_values
from ys.core.schedule import Schedule
from ys.core.triggers.poll import lines_of
from ys.engine.checks import apply_only_if, apply_poll, fail_poll
from ys.engine.context import Context
from ys.engine.requests import has_check
from ys.engine.settle import finish, release
from ys.engine.specs import base_environment, run_variables
from ys.errors import Refused
from ys.store import entries
from ys.store.config import Config
from ys.system.files import MIB
from ys.system.probe import probe, shell_line
from ys.text import printable, shorten
from ys.workspace.environment import env_file_variables, environment, folder_of, with_env_file

TIME_LIMIT, OUTPUT_LIMIT = 30, MIB
_AT_ONCE = 32


class Outcome(NamedTuple):
    """How a poll or an --only-if line ended."""

    exit_code: int | None
    trouble: str
    """What to say of it if that is a failure."""
    output: bytes = b""
    lines: Mapping[str, str] = {}


def run_check(schedule: Schedule, is_poll: bool, config: Config, own: Mapping[str, str]) -> Outcome:
    """Run a schedule's poll or --only-if line with its folder and variables. `own` are the run's."""
    timing, folder = schedule.timing, folder_of(schedule, config)
    url = timing.poll_url if is_poll else None
    try:
        from_file = env_file_variables(schedule)
        env = with_env_file(schedule, {**environment(schedule, base_environment(), folder), **own}, from_file)
        if url:
            argv, env = [sys.executable, "-P", "-m", "ys.system.fetch"], env | {"YS_POLL_URL": url}
        else:
            argv = shell_line((timing.poll if is_poll else schedule.only_if) or "", folder)
        answer = probe(argv, env, TIME_LIMIT, OUTPUT_LIMIT if is_poll else 0)
    except (Refused, OSError, ImportError) as error:
        return Outcome(None, f"could not start: {error}")
    errors = Masker(secret_values(schedule.env, from_file)).text(answer.errors.decode(errors="replace"))
    last = shorten(printable(errors.strip().rpartition("\n")[2]), 300)
    failed = "failed" if url and last else f"failed with exit code {answer.exit_code}"
    trouble = answer.stopped or failed + (f": {last}" if last else "")
    lines = lines_of(answer.output) if timing.each_line else {}
    return Outcome(answer.exit_code, trouble, answer.output, lines)


@contextmanager
def _event_file(content: bytes | None) -> Iterator[dict[str, str]]:
    """Give a check its own copy of the event's file, as the run's folder is not there yet."""
    if content is None:
        yield {}
        return
    import tempfile

    with tempfile.NamedTemporaryFile(prefix="ys-event-") as file:
        file.write(content)
        file.flush()
        yield {"YS_EVENT": file.name}


def _awaits_check(ctx: Context, entry: Entry) -> bool:
    return entry.reason_code == ReasonCode.CHECKING and ctx.owns(entry) and not ctx.is_absent(entry)


class Checks:
    """Runs the checks that entries wait for. One that a crash cuts short is simply run again."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._asked: dict[str, Schedule] = {}
        """By entry, the schedule as it was when its check began."""
        self._outcomes: dict[str, Outcome] = {}
        self.unfinished = False
        """Whether a poll has more new lines than the last pass took."""

    @property
    def has_outcomes(self) -> bool:
        return bool(self._outcomes)

    def start(self, ctx: Context) -> None:
        """Begin the checks that are waited for."""
        for entry in entries.with_status(ctx.db, Status.WAITING):
            if entry.id in self._asked or not _awaits_check(ctx, entry):
                continue
            if len(self._asked) >= _AT_ONCE:
                return
            schedule = ctx.schedule_of(entry)
            if schedule and has_check(entry, schedule) and (schedule.timing.polls or not entry.is_poll):
                self._asked[entry.id] = schedule
                content = entries.event_file(ctx.db, entry.id)
                arguments = (entry, schedule, ctx.config, run_variables(ctx, entry), content)
                threading.Thread(target=self._run, args=arguments, daemon=True).start()
            else:  # an edit has taken it away
                self._outcomes[entry.id] = Outcome(None, "")
                self._wake()

    def _run(
        self, entry: Entry, schedule: Schedule, config: Config, own: dict[str, str], content: bytes | None
    ) -> None:
        try:
            with _event_file(content) as variables:
                outcome = run_check(schedule, entry.is_poll, config, own | variables)
            self._outcomes[entry.id] = outcome
        except Exception as error:  # the entry would wait for ever
            self._outcomes[entry.id] = Outcome(None, f"met a fault of ys: {error!r}")
        self._wake()

    def apply(self, ctx: Context) -> set[str]:
        """Act on the outcomes so far, and return the entries that may start."""
        cleared, self.unfinished = set(), False
        for entry_id in list(self._outcomes):
            outcome, asked = self._outcomes.pop(entry_id), self._asked.pop(entry_id, None)
            entry = entries.get(ctx.db, entry_id)
            if not entry or not _awaits_check(ctx, entry):
                continue
            schedule = ctx.schedule_of(entry)
            if schedule and entry.is_poll and not schedule.timing.polls:
                finish(ctx, entry.becomes(Status.SKIPPED, ReasonCode.TIMING_CHANGED, "it no longer polls"))
            elif not schedule or schedule != asked:
                release(ctx, entry)  # and it is checked anew
            elif not entry.is_poll:
                if apply_only_if(ctx, schedule, entry, outcome.exit_code, outcome.trouble):
                    release(ctx, entry)
                    cleared.add(entry_id)
            elif outcome.exit_code != 0:
                fail_poll(ctx, schedule, entry, outcome.trouble)
            elif not apply_poll(ctx, schedule, entry, outcome.output, outcome.lines):
                self._outcomes[entry_id] = outcome  # for the next pass to go on with
                self._asked[entry_id] = schedule
                self.unfinished = True
                ctx.filling.add(schedule.id)
        return cleared
