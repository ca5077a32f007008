"""What an action works with: the whole run, the scope of one definition, and the step itself."""

import asyncio
import json
import secrets
import socket
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from ys.core.masking import SHORT, LineBuffer, Masker
from ys.core.result import RunResult
from ys.errors import Refused
from ys.steps.format.definition import Definition
from ys.steps.format.variables import Lookup, Variable, as_text, descend
from ys.steps.runtime.excerpts import Allowance, Tail
from ys.steps.runtime.host import RunHost
from ys.steps.runtime.kept import Saved, SavedStep
from ys.steps.runtime.records import StepRecord, StepStatus, current_value, seconds
from ys.text import printable, shorten

KEPT_BYTES = 4 * 1024 * 1024
_EXCERPT = 200
_PROGRESS_EVERY = 0.1

Settings = dict[str, Any]
"""A step's keys, with their variables filled in."""


class LogStream:
    """Masks and labels one stream for the log."""

    def __init__(
        self, label: str, masker: Masker, write: Callable[[bytes], None], tail: Tail | None = None
    ) -> None:
        self._label, self._masker, self._write, self._tail = f"{label} | ", masker, write, tail
        self._lines = LineBuffer(masker)

    def feed(self, chunk: bytes) -> None:
        """Log the lines that this chunk completes."""
        for piece in self._lines.feed(chunk):
            self._send(piece)

    def close(self) -> None:
        """Log what is left."""
        if rest := self._lines.rest():
            self._send(f"{rest}\n")

    def _send(self, piece: str) -> None:
        if self._tail:
            self._tail.add(piece)
        masked = self._masker.text(piece.removesuffix("\n"))
        labelled = self._label + masked.replace("\n", "\n" + self._label) + "\n"
        self._write(labelled.encode(errors="surrogateescape"))


class Capture:
    """The start and the end of a stream, KEPT_BYTES in all."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self.left_out = 0

    def feed(self, chunk: bytes) -> None:
        """Add a chunk, dropping from the middle what is over the limit."""
        self._kept += chunk
        if (excess := len(self._kept) - KEPT_BYTES) > 0:
            del self._kept[KEPT_BYTES // 2 : KEPT_BYTES // 2 + excess]
            self.left_out += excess

    def text(self, encoding: str = "utf-8") -> str:
        """Decode what was kept, with a line that marks the gap."""
        gap = f"\n[{self.left_out:,} bytes left out]\n".encode() if self.left_out else b""
        half = KEPT_BYTES // 2
        return (self._kept[:half] + gap + self._kept[half:]).decode(encoding, "replace")

    def trimmed(self) -> str:
        """Return the text without closing newlines, as a shell's `$(…)` does."""
        return self.text().rstrip("\r\n")


class StepFailed(Refused):
    """A step did not do what it should. `retry` says whether another attempt could go better."""

    def __init__(
        self, reason: str, fix: str | None = None, *, retry: bool = True, retry_after: float | None = None
    ) -> None:
        super().__init__(reason, fix)
        self.retry, self.retry_after = retry, retry_after


class CachedHost:
    """A host that is asked each thing once, so that what was checked is what runs."""

    def __init__(self, host: RunHost) -> None:
        self.facts = host.facts
        self.test, self.workflow = cache(host.test), cache(host.workflow)
        self.pull_request, self.check_agent = cache(host.pull_request), cache(host.check_agent)


class RunContext:
    """What a run shares with its children: the host, the output and the records."""

    def __init__(self, host: RunHost) -> None:
        self.host, self.facts = host, host.facts
        self.cached_host = CachedHost(host)
        self.masker = Masker(host.facts.test_environment.values())
        values = [*host.facts.test_environment.values(), *host.run_facts.secrets]
        self.outgoing_masker = Masker(values)
        """For what may leave the machine."""
        # Values in a reason come through `show`. Masking its own words in full would hide an exit code.
        self._reason_masker = Masker(value for value in values if len(value) >= SHORT)
        self.records: list[StepRecord] = []
        self.notes: list[str] = []
        self.tests: list[str] = []
        """The ids of the tests that steps have started, at any depth."""
        self.allowance = Allowance()
        self._report: asyncio.TimerHandle | None = None

    def show(self, value: object) -> str:
        """Quote a value for a reason. It is masked before it is cut, so that no part of a secret is left."""
        text = self.outgoing_masker.text(as_text(value))
        if len(text) > _EXCERPT:
            text = f"{text[: _EXCERPT // 2]}…{text[-_EXCERPT // 2 :]}"
        return printable(json.dumps(text, ensure_ascii=False) if isinstance(value, str) else text)

    def storable(self, reason: str) -> str:
        """Mask a reason, and then make it one line of bounded length."""
        return shorten(printable(self._reason_masker.text(reason)), 2000)

    def note(self, note: str) -> None:
        """Add to the run's `notes`."""
        self.notes.append(self.storable(note))

    def begin(self, record: StepRecord) -> None:
        """Record and log that a step has started."""
        record.begin()
        self._changed(f"{record.label}: started ({record.action})")

    def end(self, record: StepRecord, status: StepStatus, reason: str | None = None) -> None:
        """Record and log how a step ended."""
        record.end(status, reason and self.storable(reason))
        if tail := record.tail:
            record.facts |= self.allowance.facts("output", *tail.excerpt(), important=record.failed)
            record.tail = None
        took = "" if record.duration is None else f" after {seconds(record.duration)}"
        why = f": {record.reason}" if reason else ""
        self._changed(f"{record.label}: {status.replace('_', ' ')}{took}{why}")

    def keep(self, record: StepRecord, saved: SavedStep) -> None:
        """Record and log that a step stands as an earlier run left it."""
        saved.restore(record)
        self.log(record, f"{record.status} in an earlier run, and is kept")

    def log(self, record: StepRecord, news: str) -> None:
        """Log a line about a step."""
        self._changed(f"{record.label}: {self.storable(news)}")

    def _changed(self, line: str) -> None:
        self.host.write(f"{line}\n".encode())
        self._report = self._report or asyncio.get_running_loop().call_later(_PROGRESS_EVERY, self.report)

    def report(self) -> list[dict[str, Any]]:
        """Give the host the records of the steps as JSON, and return them."""
        if self._report:
            self._report.cancel()
            self._report = None
        steps = [record.as_json() for record in self.records]
        self.host.progress(steps)
        return steps


@dataclass
class Scope:
    """What the steps of one definition share."""

    abort: Callable[[], object] = lambda: None
    """Stops the steps, though not the teardown."""
    health_checks: list[Callable[[], Awaitable[None]]] = field(default_factory=list)
    """Called once the steps are over."""
    closing: AsyncExitStack = field(default_factory=AsyncExitStack)
    """Unwound after the teardown."""
    programs: list[Any] = field(default_factory=list)
    """The programs that have not ended, have left processes behind, or whose output is still open."""
    pages: dict[bool, Any] = field(default_factory=dict)
    """The open browser pages, by whether they are headed."""
    mark: str = field(default_factory=lambda: secrets.token_hex(8))


@dataclass
class StepContext:
    """What an action is given beside its step's keys."""

    run: RunContext
    scope: Scope
    record: StepRecord
    environment: dict[str, str]
    run_child: Callable[[Definition, dict[str, Any], "StepContext"], Awaitable[RunResult]]
    read: set[str]
    """Those of the step's outputs that the file reads."""
    under_timeout: bool
    """Whether a timeout that someone set covers the step: its own, its file's, a parent's or the job's."""
    earlier: Saved
    """The steps of its child workflow, as the run that this one resumes left them."""
    is_last_attempt: bool
    waiting_for: str = ""
    """What to blame if the step times out now."""

    @property
    def outputs(self) -> dict[str, Any]:
        """The step's outputs. One that goes on changing is a function."""
        return self.record.outputs

    @property
    def workspace(self) -> Path:
        return self.run.facts.workspace_path

    def show(self, value: object) -> str:
        """Quote a value for a reason, masked and shortened."""
        return self.run.show(value)

    def lines(self) -> LogStream:
        """Open a stream to the run's log, labelled with this step."""
        self.record.tail = self.record.tail or Tail(self.run.outgoing_masker)
        return LogStream(self.record.label, self.run.masker, self.run.host.write, self.record.tail)


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Namespace:
    """The values of one definition's variables, and the environment that gives them to programs."""

    def __init__(
        self, definition: Definition, inputs: dict[str, Any], scratch: Path, run: RunContext
    ) -> None:
        facts = run.facts
        port = _free_port()
        used = definition.variables
        path = str(facts.workspace_path)
        self._used_outputs = {variable[1:3] for variable in used if variable[0] == "steps"}
        self.skipped: set[str] = set()
        self.values: dict[str, Any] = {
            "project": {"name": facts.project_name, "root": str(facts.project_root)},
            "workspace": {"name": facts.workspace_name, "branch": facts.workspace_branch, "path": path},
            "run": {"id": run.host.run_facts.id, "port": port, "dir": str(scratch)},
            "inputs": inputs,
            "env": dict(facts.test_environment),
            "steps": {step.id: {} for step in definition.steps},
        }
        if any(variable[0] == "pr" for variable in used):
            self.values["pr"] = vars(run.cached_host.pull_request())
        self.environment = {
            **facts.environment,
            "YS_RUN_PORT": str(port),
            "YS_RUN_DIR": str(scratch),
            "YS_WORKSPACE_PATH": path,
            **{each.environment_name: as_text(inputs[each.id]) for each in definition.inputs},
            **{f"YS_ENV_{name}": value for name, value in facts.test_environment.items()},
        }

    def used(self, step: str, outputs: dict[str, Any]) -> dict[str, Any]:
        """Keep the outputs that a variable names. Dropping the others bounds a run's memory."""
        return {name: value for name, value in outputs.items() if (step, name) in self._used_outputs}

    def store_outputs(self, step: str, outputs: dict[str, Any]) -> None:
        """Make a step's outputs available to later steps."""
        self.values["steps"][step] |= self.used(step, outputs)

    def lookup(
        self, item: dict[str, Any] | None = None, *, lenient: bool = False, joins: bool = False
    ) -> Lookup:
        """Make a lookup. A variable with no value fails the step or, if `lenient`, is null.

        For a step that `joins` branches, the outputs of a skipped step are null.
        """

        def value_of(variable: Variable) -> Any:
            is_header = variable[0] == "steps" and variable[2] == "headers"
            path = (*variable[:3], *map(str.lower, variable[3:])) if is_header else variable
            try:
                return current_value(descend({**self.values, **(item or {})}, path))
            except LookupError:
                if lenient or (joins and variable[0] == "steps" and variable[1] in self.skipped):
                    return None
                raise StepFailed(f"{'.'.join(variable)} has no value") from None

        return value_of
