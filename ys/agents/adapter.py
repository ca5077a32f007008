"""What each agent's adapter provides: how to start it, and a reader for what it prints."""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from ys.agents import events
from ys.agents.failure import AgentFailure
from ys.agents.task import Task
from ys.text import printable, shorten

QUICK_RETRIES = 2
LONG_WAIT = 10


@dataclass(frozen=True)
class Setting:
    """Where an agent is about to run."""

    env: Mapping[str, str]
    marks: Mapping[str, str]
    """Variables that the agent's commands must have too."""
    scratch: str
    """A private folder, which lasts as long as the run."""


@dataclass(frozen=True)
class Launch:
    arguments: list[str]
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    """Texts to write first, by path."""


class Report:
    """What an agent has said so far. A subclass reads one agent's events, and logs them for a person."""

    def __init__(self, task: Task, log: Callable[[str], None]) -> None:
        self.task, self._log = task, log
        self.final = False
        """Whether the agent has given its final report."""
        self.abandoned = False
        """Whether to stop it now, as when it begins a long wait to retry, which is for ys to make."""
        self.failure: AgentFailure | None = None
        self.denied: list[str] = []
        self.answer = ""
        self.used_tools = False
        self.session = ""
        self.cost: float | None = None
        self.tokens: dict[str, int] = {}
        self.remarks: deque[str] = deque(maxlen=3)
        """The last lines that were not events, which explain an end without a report."""

    def stdout(self, line: str) -> None:
        if (event := events.parse(line)) is None:
            self.remark(line)
        else:
            self.event(event)

    def stderr(self, line: str) -> None:
        self.remark(line)

    def event(self, event: object) -> None:
        raise NotImplementedError

    def end(self, exit_code: int | None) -> None:
        """All output has been read. There is no exit code if ys stopped the agent."""

    def say(self, words: str) -> None:
        """Log the agent's own words in full."""
        if words.strip():
            for line in words.strip("\n").splitlines():
                self._log("\t".join(map(printable, line.split("\t"))))

    def note(self, label: str, words: str) -> None:
        self._log(shorten(printable(f"[{label}] {words[:2000].strip()}"), 400).rstrip())

    def remark(self, line: str) -> None:
        if line := shorten(printable(line[:2000]).strip(), 400):
            self.remarks.append(line)
            self._log(line)

    def tool(self, name: str, subject: str) -> None:
        self.used_tools = True
        self.note(name, subject)

    def deny(self, name: str, subject: str = "") -> None:
        what = shorten(printable(f"{name} ({subject[:500]})" if subject else name or "a tool"), 120)
        if what not in self.denied:
            self.denied.append(what)
            self.note("denied", what)

    def count(self, tokens_in: int, tokens_out: int) -> None:
        for name, more in ("input", tokens_in), ("output", tokens_out):
            self.tokens[name] = self.tokens.get(name, 0) + more

    def retrying(self, failure: AgentFailure, wait: float, *, enough: bool) -> None:
        """The agent means to call its API again after `wait` seconds. It may, if that is soon."""
        if wait > LONG_WAIT or enough:
            self.failure = replace(failure, wait=wait) if wait > LONG_WAIT else failure
            self.final = self.abandoned = True
        else:
            self.note("retrying", failure.message)


@dataclass(frozen=True)
class Adapter:
    launch: Callable[[Task, Setting], Launch]
    """Pure. Raises `Refused` for what the agent cannot enforce."""
    report: type[Report]
    options: tuple[str, ...] = ()
    """The fields of `Task` that it can honour, beside the prompt."""
    resume: tuple[str, ...] = ()
    """The arguments that reopen a conversation, before its id."""
    login: str = ""
    """The command that logs in."""


def option(flag: str, value: object) -> list[str]:
    return [] if value is None else [flag, str(value)]
