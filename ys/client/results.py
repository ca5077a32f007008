"""What the client returns: plain, frozen data whose attributes are the keys of the CLI's JSON.

Times are RFC 3339 strings. A class's `not_in_json` attributes are further facts that a front end shows.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NoReturn, dataclass_transform

from ys.core.enums import OPEN, ReasonCode, State, Status, Trigger
from ys.text import plural

if TYPE_CHECKING:
    from zoneinfo import ZoneInfo


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Result:
    """The base of all results. A subclass declares its attributes as a dataclass does.

    The JSON holds the keywords that it was built with, in their order, less those in `not_in_json`. So an
    attribute that is left at its default has no key.
    """

    _not_in_json: ClassVar[frozenset[str]] = frozenset()

    def __init_subclass__(cls, not_in_json: Sequence[str] = ()) -> None:
        cls._not_in_json = cls._not_in_json.union(not_in_json)

    def __init__(self, /, **attributes: Any) -> None:
        vars(self).update(attributes)

    def to_json(self) -> dict[str, Any]:
        """Return a new copy of what the command prints with `--json`."""
        return {key: as_json(value) for key, value in vars(self).items() if key not in self._not_in_json}

    def __setattr__(self, name: str, _value: object = None) -> NoReturn:
        raise AttributeError(f"A {type(self).__name__} is frozen, so {name} cannot be changed.")

    __delattr__ = __setattr__

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.to_json() == other.to_json()

    def __repr__(self) -> str:
        shown = (f"{key}={value!r}" for key, value in self.to_json().items())
        return f"{type(self).__name__}({', '.join(shown)})"


def as_json(value: Any) -> Any:
    """Copy a value, with each result in it turned into its JSON."""
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, dict):
        return {key: as_json(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [as_json(each) for each in value]
    return value.to_json() if isinstance(value, Result) else value


class Run(Result, not_in_json=("created_at", "interactive", "details")):
    """An entry in the history: what became of one due time or one request to run."""

    id: str
    schedule: str | None
    schedule_id: str | None
    name: str
    trigger: Trigger
    status: Status
    reason: str | None
    reason_code: ReasonCode | None
    due_at: str | None
    count: int
    started_at: str | None
    ended_at: str | None
    exit_code: int | None
    attempts: int
    kind: str | None
    key: str | None
    event: str | None
    """What its job gets as YS_EVENT."""
    device: str | None
    """The device of the fleet that has claimed it."""
    created_at: str
    duration: float | None
    """The seconds that it ran, or has run so far."""
    ran: str | None
    """What it ran, in one line."""
    cpu_seconds: float | None
    peak_memory: int | None
    """In bytes."""
    workspace: str | None
    worktree: str | None
    """Its path, if it is in use or was kept."""
    cost: float | None
    """Of all its agents, in US dollars."""
    last_line: str | None
    """Of a failed command's output, with secrets masked."""
    interactive: bool
    """Whether it may put a question to the person who started it."""
    details: dict[str, Any]
    """What the run reports of itself, such as `steps` or `answer`."""

    @property
    def is_open(self) -> bool:
        return self.status in OPEN


class Notification(Result):
    """One message about a run, to one channel."""

    channel: str
    title: str
    state: str
    delivered: bool
    tries: int
    error: str | None
    sent_at: str | None
    held_until: str | None

    @property
    def outcome(self) -> str:
        """What has become of it, in words."""
        error = f": {self.error}" if self.error else ""
        match self.state:
            case "sent":
                return "delivered"
            case "folded":
                return "not delivered; counted in a later message"
            case "failed":
                return f"not delivered{error}"
            case _ if self.held_until:
                return f"held until {self.held_until}{error}"
            case _ if self.tries:
                return f"not delivered after {plural(self.tries, 'try', 'tries')}, to be retried{error}"
        return "not delivered yet; it waits for the daemon"


class RunReport(Run):
    """A run with all that is known of it. Each key of its `details` is an attribute too."""

    notes: list[str]
    notifications: list[Notification]
    steps: list[dict[str, Any]] | None = None
    result: dict[str, Any] | None = None
    answer: str | None = None

    if TYPE_CHECKING:

        def __getattr__(self, detail: str) -> Any: ...


class Schedule(
    Result,
    not_in_json=("summary", "folder", "local_next_at", "outcomes", "recent", "invalid", "chain", "options"),
):
    """A schedule and how it is doing. Unless it is invalid, each of its settings is an attribute too."""

    id: str
    name: str
    revision: int | None
    enabled: bool
    state: State
    reason: str | None
    attention: bool
    when: str | None
    when_words: str | None
    """`when`, with a cron expression or a rule spelled out."""
    timezone: str
    next_at: str | None
    skipping: list[str]
    """The coming times that will be skipped."""
    last_success_at: str | None
    owner: str | None
    """The device that shared it."""
    last_known: bool
    """Whether it is shared, and may have changed, as the fleet cannot be reached."""
    next: Sequence[str] = ()
    """Its next times, where more than one was asked for."""
    target: dict[str, Any] | None
    cwd: str | None
    last: Run | None
    timing: dict[str, Any] | None = None
    summary: str | None
    """What it runs, in one line."""
    folder: str | None
    """Where it runs, with the defaults applied."""
    local_next_at: str | None
    """`next_at` in the computer's zone."""
    outcomes: list[Status]
    """Of its last few entries, newest first."""
    recent: list[Run]
    """Those entries. A listing may give only the newest."""
    chain: Sequence[tuple[int, str, str]] = ()
    """From `Client.schedule`: the depth, name and timing of each schedule that it follows or leads."""
    invalid: Any = None
    """Its entry in schedules.json as it is written, if that is not a valid schedule."""
    options: Callable[[], dict[str, Any]]
    """Gives the keywords of `Client.add` that would make it."""

    if TYPE_CHECKING:

        def __getattr__(self, setting: str) -> Any: ...

    @property
    def pinned_sha256(self) -> str | None:
        """The SHA-256 of its workflow, if it is pinned to a version."""
        target = self.target or {}
        pin: dict[str, str] = target.get("pins", {}).get(target.get("workflow"), {})
        return pin.get("sha256")

    def command_line(self, verb: str) -> str:
        """Return the `ys schedule` command with this verb for it, ready to paste."""
        from ys.engine.alerts import command

        return command(verb, self.name)


class ScheduleRow(Result):
    """A schedule as `ys schedule list` shows it."""

    id: str
    name: str
    revision: int | None
    kind: str | None
    """Of its target."""
    on: str | None
    enabled: bool
    state: State
    reason: str | None
    attention: bool
    when: str | None
    when_words: str | None
    tz: str | None
    """Its own zone, or None if it follows the computer."""
    local_next_at: str | None
    """Its next time, in the computer's zone."""
    summary: str | None
    folder: str | None
    outcomes: list[Status]
    """Of its last few entries, newest first."""


Outcome = Literal["added", "changed", "unchanged"]


class Switched(Schedule, not_in_json=("daemon_note",)):
    """A schedule after `pause` or `resume`."""

    daemon_synced: bool
    """Whether a daemon confirmed that it has the change."""
    daemon_note: str | None
    """What to do if none did."""


class Saved(Switched, not_in_json=("outcome",)):
    """A schedule after `add` or `edit`, or as it would be after a dry run."""

    outcome: Outcome


class Imported(Switched, not_in_json=("obstacle",)):
    """A schedule after an import."""

    imported: Outcome
    obstacle: str | None
    """Why it cannot run here, and so is off."""


class Removed(Result, not_in_json=("daemon_note",)):
    """A schedule that has been deleted."""

    id: str
    name: str
    removed: bool
    daemon_synced: bool
    daemon_note: str | None


class Preview(Result, not_in_json=("now", "notes")):
    """A timing in words, and its next times."""

    when: str
    when_words: str
    timezone: str
    next: list[str]
    now: float
    """The moment from which the times count, in seconds since 1970."""
    notes: list[str]
    """What may surprise about the timing."""


class Backfill(Result, not_in_json=("daemon_note",)):
    """The past times that a backfill has queued, or would queue."""

    schedule: str
    schedule_id: str
    dry_run: bool
    times: list[str]
    left_out: list[str]
    """Those of the range that have succeeded or are under way."""
    runs: list[Run]
    daemon_note: str | None


class Example(Result, not_in_json=("agent_prompt",)):
    """A ready-made agent task."""

    name: str
    summary: str
    when: str
    timing: dict[str, Any]
    allow_tool: list[str]
    prompt: str
    agent_prompt: str
    """What to paste into an agent's chat, to have it set the task up."""


class Concern(Result, not_in_json=("commands",)):
    """Something that needs attention."""

    kind: str
    """`daemon`, `file`, `fleet`, `schedule`, `run`, `proposal` or `channel`."""
    subject: str
    problem: str
    fix: str
    """The commands that fix it, as one shell line."""
    commands: Sequence[str]
    """The same, one by one."""

    @property
    def needs_approval(self) -> bool:
        """Whether the fix is to read and approve something."""
        return self.commands[0].startswith("ys approve ")


class OpenRun(Run):
    """A run that is running or waiting."""

    queued_behind: int


class Failure(Run):
    """A job's last failure of the past day."""

    times: int
    recovered: bool
    """Whether its schedule has succeeded since."""


class TimelineRow(Result, not_in_json=("on_start", "on_event")):
    """A schedule's last and next 24 hours, in cells of equal length."""

    id: str
    name: str
    state: State
    attention: bool
    when: str | None
    when_words: str | None
    next_at: str | None
    past: list[str | None]
    """The worst outcome in each cell, oldest first: a status, or `overdue`."""
    ahead: list[bool]
    """Whether a time is due in each cell."""
    on_start: bool
    on_event: bool


class DaemonSummary(Result):
    """Whether a daemon runs, and whether it answers."""

    running: bool
    answers: bool | None
    pid: int | None
    version: str | None


class Overview(Result, not_in_json=("zone", "warnings")):
    """The day at a glance, as `ys status` shows it."""

    now: str
    timezone: str
    daemon: DaemonSummary
    attention: list[Concern]
    going: list[OpenRun]
    failures: list[Failure]
    queue: dict[str, int]
    """How many items are `running`, `waiting`, `pending` and `dead`."""
    timeline: dict[str, Any]
    """`from`, `to`, and `step`, the seconds in a cell."""
    schedules: list[TimelineRow]
    """Those in trouble first, and then the soonest."""
    zone: ZoneInfo
    warnings: Sequence[str]
    """About config.toml."""
