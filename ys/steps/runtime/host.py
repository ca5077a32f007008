"""What the engine needs from the program that calls it."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from ys.agents.slots import AgentSlot
from ys.agents.task import AgentChoice
from ys.core.result import RunResult
from ys.steps.format.definition import Definition


@dataclass(frozen=True)
class Facts:
    project_name: str
    project_root: Path
    workspace_name: str
    workspace_branch: str
    workspace_path: Path
    environment: Mapping[str, str]
    """The whole environment that programs start from."""
    test_environment: Mapping[str, str]
    """The values of `env.NAME`, which are masked in all that is stored."""
    attended: bool
    """Whether a person started the run and can answer a question."""


@dataclass(frozen=True)
class RunFacts:
    id: str
    scratch: Path
    """`run.dir`. The engine makes it; the caller removes it."""
    artefacts: Path
    """Where screenshots are kept. Made when the first is taken."""
    locks: Path
    """Where the runs that may meet in a workspace take turns."""
    has_timeout: bool = False
    """Whether the job has a --timeout, which its runner enforces."""
    secrets: tuple[str, ...] = ()
    """The values of the job's --env-file, which are masked in reasons and notifications."""


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    title: str


@dataclass(frozen=True)
class Answer:
    passed: bool
    note: str = ""


class CheckHost(Protocol):
    """Enough for `check`. Each method raises Refused where it cannot give what is asked."""

    @property
    def facts(self) -> Facts: ...

    def test(self, id: str) -> Definition:
        """The approved content of a test. Unless the run is attended, this never waits for approval."""

    def workflow(self, id: str) -> Definition:
        """A child workflow, at its pinned version if it has one."""

    def pull_request(self) -> PullRequest:
        """The open pull request of the workspace's branch. Asked only if a `pr.*` variable is used."""

    def check_agent(self, choice: AgentChoice) -> None: ...


class RunHost(CheckHost, Protocol):
    """Enough for `run`. No method is called on the main thread once the steps have begun.

    `write` and `progress` are called from one thread, should be quick and must not raise. The others may
    block, and several may be going at once. A Refused from one of them fails its step.
    """

    @property
    def run(self) -> RunFacts: ...

    def write(self, output: bytes) -> None:
        """Whole lines of the run's output, already masked."""

    def progress(self, steps: list[dict[str, Any]]) -> None:
        """The `steps` details as they stand, at most ten times a second and once at the end."""

    def ask(self, prompt: str, stop: threading.Event) -> Answer:
        """Put a manual step to the person. Give up once `stop` is set."""

    def notify(self, title: str, body: str) -> None: ...

    def agent_slot(self) -> AgentSlot:
        """Make a new claim to a place among the agents."""

    def agent(
        self, choice: AgentChoice, prompt: str, write: Callable[[bytes], None], stop: threading.Event
    ) -> RunResult:
        """Run an agent in the workspace until it ends or `stop` is set. Its answer is `details["answer"]`.

        Its output goes to `write`, which masks it.
        """
