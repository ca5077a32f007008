"""A job: everything that one run needs, whether a schedule, the queue or a person starts it."""

import re
import shlex
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from ys.core.durations import LONGEST_RETRY_DELAY
from ys.core.fields import TEXT_LIMIT, Duration, Filled, Listed, Model, PositiveDuration, Text, at_least
from ys.errors import BadValue
from ys.text import HOUR, did_you_mean, quoted

_PLAIN = ("network", "power")
_EXAMPLES = {"path": "path:/media/backup", "command": "'command:ping -c1 nas'"}
_OTHER_WORDS = {
    word: kind
    for kind, words in {
        "network": "net internet online wifi wi-fi",
        "power": "ac mains charging charger plugged-in",
        "path": "dir folder file mount disk",
        "command": "cmd sh shell exec run",
    }.items()
    for word in words.split()
}


def parse_condition(typed: str) -> str:
    """The stored form: `network`, `power`, `path:DIR` or `command:LINE`."""
    kind, colon, value = (part.strip() for part in typed.partition(":"))
    kind = kind.lower()
    if "\0" in typed:
        raise BadValue(f"{quoted(typed)} holds a NUL character.")
    if kind in _PLAIN:
        if value:
            raise BadValue(f"{quoted(typed)}: {kind} takes no value. Write {kind}, or use command:LINE.")
        return kind
    if kind in _EXAMPLES:
        if not value:
            raise BadValue(f"{quoted(typed)} lacks its {kind}. Write it like {_EXAMPLES[kind]}.")
        return f"{kind}:{value}"
    if kind.startswith(("/", "~", ".")):
        hint = f" Did you mean {quoted('path:' + typed.strip())}?"
    else:
        known = [*_PLAIN, *(f"{name}:{value}" for name in _EXAMPLES)]
        hint = did_you_mean(_OTHER_WORDS.get(kind, kind) + colon + value, known)
    raise BadValue(f"{quoted(typed)} is not a condition. Use network, power, path:DIR or command:LINE.{hint}")


class CommandTarget(Model):
    kind: Literal["command"]
    command: Filled | None = None
    shell: Filled | None = None
    argv: tuple[Text, ...] = ()

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if bool(self.command) == bool(self.argv):
            raise BadValue("Give either a command line or a program with its arguments.")
        if self.shell and self.argv:
            raise BadValue("--shell goes with --command. A program after -- runs without a shell.")
        if sum(len(word.encode()) for word in self.argv) > TEXT_LIMIT:
            raise BadValue("The command is longer than the limit of 64 KiB. Put it in a script.")
        return self

    def words(self) -> list[str]:
        return [self.shell or "/bin/sh", "-c", self.command] if self.command else list(self.argv)

    def summary(self) -> str:
        return self.command or shlex.join(self.argv)


class PromptTarget(Model):
    kind: Literal["prompt"]
    prompt: Filled | None = None
    prompt_file: Filled | None = None
    agent: Filled | None = None
    model: Filled | None = None
    effort: Filled | None = None
    allow_tool: Annotated[tuple[Filled, ...], Listed] = ()
    max_cost: Annotated[float, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if bool(self.prompt) == bool(self.prompt_file):
            raise BadValue("Give either a prompt or a prompt file.")
        return self

    def summary(self) -> str:
        return f"{self.agent or 'agent'}: {self.prompt or self.prompt_file}"


class Pin(Model):
    version: int
    sha256: str


class WorkflowTarget(Model):
    kind: Literal["workflow"]
    workflow: Filled
    version: Annotated[int, Field(ge=1)] | None = None
    pins: dict[str, Pin] = Field(default={})
    """With a version: the workflow and its children, by id, as they were when it was pinned."""
    inputs: dict[str, Any] = Field(default={})

    def summary(self) -> str:
        return f"workflow {self.workflow}" + (f"@{self.version}" if self.version else "")


class SmokeTarget(Model):
    kind: Literal["test"]
    test: Filled
    inputs: dict[str, Any] = Field(default={})

    def summary(self) -> str:
        return f"test {self.test}"


Target = CommandTarget | PromptTarget | WorkflowTarget | SmokeTarget


def _variable(name: str) -> str:
    if not re.fullmatch(r"[^\s=\0]+", name):
        raise BadValue(f"{quoted(name)} is not the name of a variable.")
    return name


def _web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"\s", url):
        raise BadValue("It must be an http:// or https:// address.")
    return url


class Job(Model):
    target: Annotated[Target, Field(discriminator="kind")]
    cwd: Filled | None = None
    workspace: Filled | None = None
    worktree: Filled | None = None
    """The ref of which each run gets a fresh worktree."""
    path: Text | None = None
    """The PATH of the shell that saved it."""
    env: dict[Annotated[Text, AfterValidator(_variable)], Text] = Field(default={})
    env_file: Filled | None = None
    stdin: Text | None = None
    timeout: PositiveDuration | None = None
    attempts: Annotated[int, Field(ge=1, le=5)] = 1
    retry_delay: Annotated[Duration, at_least(1, LONGEST_RETRY_DELAY)] = 30
    retry_on: Annotated[tuple[Annotated[int, Field(ge=1, le=255)], ...], Listed] = ()
    lock: Filled | None = None
    wait_for: Annotated[tuple[Annotated[Text, AfterValidator(parse_condition)], ...], Listed] = ()
    wait_limit: PositiveDuration = HOUR
    keep_awake: bool = False
    notify: Literal["failure", "always", "never"] = "failure"
    notify_to: Annotated[tuple[Filled, ...], Listed] = ()
    ping: Annotated[Text, AfterValidator(_web_address)] | None = None

    @model_validator(mode="after")
    def _fits_target(self) -> Self:
        if self.target.kind != "command" and (self.stdin is not None or self.retry_on):
            raise BadValue(f"{'--retry-on' if self.retry_on else '--stdin'} goes with a command only.")
        return self

    @property
    def subject(self) -> str | None:
        """The id of the test or workflow."""
        if isinstance(self.target, SmokeTarget):
            return self.target.test
        return self.target.workflow if isinstance(self.target, WorkflowTarget) else None

    @property
    def work(self) -> str | None:
        """What only one run may do at a time: a given test or workflow in a given workspace."""
        if self.subject and not self.worktree:
            return f"{self.target.kind} {self.subject} in {self.workspace or self.cwd or '~'}"
        return None

    @property
    def time_limit(self) -> int | None:
        return self.timeout or (HOUR if self.target.kind == "prompt" else None)

    def snapshot(self) -> dict[str, Any]:
        """The job's own settings as JSON, without those of a schedule."""
        return self.model_dump(mode="json", exclude_defaults=True, include=set(Job.model_fields))
