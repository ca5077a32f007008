"""Why an agent failed, and whether that will pass."""

import re
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from ys.agents import events
from ys.agents.task import Task
from ys.text import printable, shorten

_STATUS = re.compile(r"(?:\bstatus:? |\"code\": ?|API Error: )([45]\d\d)\b")
_LOGIN = re.compile(
    r"not logged in|(log|sign) ?in again|/login|unauthori[sz]ed|unauthenticated|authentication.(failed|error)"
    r"|api.key (is )?(not valid|missing|expired)|invalid.api.key|missing environment variable|refresh token",
    re.IGNORECASE,
)
_PASSING = re.compile(
    r"connection.(dropped|error|failed|refused|reset|closed)|(unable to|cannot) connect|stream disconnected"
    r"|fetch failed|error sending request|ECONN[A-Z]+|ENOTFOUND|EAI_AGAIN|ETIMEDOUT|timed out"
    r"|high demand|overloaded|at capacity|too many requests|rate.limit",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class AgentFailure:
    kind: Literal["passing", "login", "other"]
    message: str
    wait: float | None = None
    """The seconds that the API asked for before the next try."""


def api_failure(message: str, status: float | None = None) -> AgentFailure:
    """Judge an API error by its HTTP status, or by its words where the agent gives no number."""
    if not status and (named := _STATUS.search(message)):
        status = int(named[1])
    if status and (status in (408, 429) or status >= 500):
        return AgentFailure("passing", message)
    if status in (401, 403) or _LOGIN.search(message):
        return AgentFailure("login", message)
    return AgentFailure("passing" if not status and _PASSING.search(message) else "other", message)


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
