"""Running a smoke test or a workflow.

The steps run on an event loop in a thread of their own. The calling thread only waits, so a
KeyboardInterrupt can land nowhere but in that wait, and never in the middle of a teardown.
"""

from __future__ import annotations

import asyncio
import json
import os
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from concurrent.futures import Future, wait
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from ys.agents.slots import POLL, try_lock
from ys.core.enums import Status
from ys.core.result import RunResult
from ys.errors import Refused
from ys.steps.actions import perform
from ys.steps.actions.programs import stop_all
from ys.steps.format.definition import Definition, Step
from ys.steps.format.grammar import ACTIONS, MAX_ITEMS
from ys.steps.format.inputs import bind_inputs
from ys.steps.format.variables import Variable, as_text, from_json, reads_as, render, variables_in
from ys.steps.runtime.checks import check
from ys.steps.runtime.context import Namespace, RunContext, Scope, StepContext, StepFailed, settled
from ys.steps.runtime.host import RunHost
from ys.steps.runtime.records import StepRecord, StepStatus, seconds
from ys.steps.runtime.tasks import let_interrupt_land, started, undisturbed
from ys.text import plural

MAX_RESULT_BYTES = 64 * 1024


def run(definition: Definition, inputs: Mapping[str, object], host: RunHost) -> RunResult:
    """Make every check, then run the steps. The details are `steps`, `result` and `notes`.

    A refusal is the outcome `refused`. A KeyboardInterrupt stops the steps, waits for the teardown and gives
    a failure that is not to be retried.
    """
    shared = RunContext(host)
    try:
        check(definition, inputs, shared.known)
    except Refused as refusal:
        return RunResult(
            Status.REFUSED, shared.storable(str(refusal)), details={"steps": [], "result": None, "notes": []}
        )
    execution = Execution(definition, bind_inputs(definition, inputs), shared)
    interrupt: Future[None] = Future()
    ended = started(lambda: asyncio.run(_supervise(execution, interrupt)))
    while not ended.done():
        try:
            wait([ended], timeout=0.05)  # a signal that reaches another thread does not end this wait
        except KeyboardInterrupt:
            interrupt.cancel()
    return ended.result()


async def _supervise(execution: Execution, interrupt: Future[None]) -> RunResult:
    shared, task = execution.shared, asyncio.create_task(execution.execute())
    asyncio.wrap_future(interrupt).add_done_callback(lambda _: task.cancel())
    await asyncio.wait([task])
    outcome = RunResult(Status.FAILED, "interrupted") if task.cancelled() else task.result()
    result = _storable(outcome.details.get("result") or None, shared)
    return outcome._replace(details={"steps": shared.report(), "result": result, "notes": shared.notes})


def _storable(result: Any, shared: RunContext) -> Any:
    text = json.dumps(shared.masker.value(result), ensure_ascii=False).encode(errors="replace")
    if len(text) <= MAX_RESULT_BYTES:
        return json.loads(text)
    shared.note(f"The result is left out: its {len(text):,} bytes are over the limit of 64 KiB.")
    return None


MAX_SIDE_BY_SIDE = 64
"""More programs than this would use up the open files that macOS allows."""
_FAILURES_NAMED = 5


class Execution:
    def __init__(
        self,
        definition: Definition,
        inputs: dict[str, Any],
        shared: RunContext,
        parent: StepContext | None = None,
    ) -> None:
        self.definition, self.shared = definition, shared
        scratch = shared.host.run.scratch
        scratch.mkdir(parents=True, exist_ok=True)
        if parent:
            scratch = Path(tempfile.mkdtemp(prefix=f"{definition.id}-", dir=scratch))
        self.scope, self.names = Scope(), Namespace(definition, inputs, scratch, shared)
        covered = parent.under_timeout if parent else shared.host.run.has_timeout
        self.limit = definition.timeout if definition.sets_timeout or not covered else None
        applies = {
            "setup": covered or definition.sets_timeout,
            "steps": covered or definition.sets_timeout,
            "on_failure": covered,
            "teardown": shared.host.run.has_timeout,  # no parent can interrupt it
        }
        timed = {phase for phase in applies if applies[phase]}
        # A verdict that a child only hands up in its result is lost unless the parent reads that.
        read = definition.fields_read(with_result=not parent or "result" in parent.read)
        self.stepper = Stepper(shared, self.scope, self.names, self._run_child, read, timed)
        above = f"{parent.record.label}/" if parent else ""
        self.records = {s.id: StepRecord(s.id, s.action, s.phase, above + s.id) for s in definition.steps}
        (parent.record.steps if parent else shared.records).extend(self.records.values())
        self.timeout_reason: str | None = None

    async def _run_child(self, child: Definition, inputs: dict[str, Any], parent: StepContext) -> RunResult:
        return await Execution(child, inputs, self.shared, parent).execute()

    async def execute(self) -> RunResult:
        """The outcome's only detail is `result`, not yet masked."""
        async with own_turn(self.definition, self.shared.host):
            return await self._execute()

    async def _execute(self) -> RunResult:
        self.scope.closing.push_async_callback(stop_all, self.scope)
        try:
            await self._steps()
            if reason := self._reason():
                self.names.values["run"]["reason"] = reason
                if handlers := self.definition.phase("on_failure"):
                    await let_interrupt_land()
                    await self._in_turn(handlers)
        finally:
            await undisturbed(self._tidy())
        details = {"result": render(self.definition.result, self.names.lookup(lenient=True))}
        if not (reason := self._reason()):
            return RunResult(Status.SUCCEEDED, details=details)
        return RunResult(
            Status.TIMED_OUT if self.timeout_reason else Status.FAILED,
            reason,
            self.stepper.retry,
            details=details,
        )

    async def _steps(self) -> None:
        is_test, limit = self.definition.kind == "test", self.limit
        steps = self.definition.phase("setup", "steps")
        try:
            async with asyncio.timeout(limit), asyncio.TaskGroup() as group:
                work = self._until_failure(steps) if is_test else self._side_by_side(steps)
                self.scope.abort = group.create_task(work).cancel
        except TimeoutError:
            cut = ", ".join(id for id, record in self.records.items() if record.status == "interrupted")
            self.timeout_reason = f"its {seconds(limit or 0)} ran out" + (f" in step {cut}" if cut else "")
        for health_check in self.scope.health_checks:
            await health_check()
        self._skip_rest(steps, "the run had failed")

    async def _until_failure(self, steps: list[Step]) -> None:
        for step in steps:
            await self._step(step)
            if self.records[step.id].failed:
                break

    async def _in_turn(self, steps: list[Step]) -> None:
        for step in steps:
            await self._step(step)

    async def _side_by_side(self, steps: list[Step]) -> None:
        room = asyncio.Semaphore(MAX_SIDE_BY_SIDE)
        tasks: dict[str, asyncio.Task[None]] = {}

        async def when_ready(step: Step) -> None:
            if step.needs:
                await asyncio.wait([tasks[need] for need in step.needs])
            async with room:
                await self._step(step)

        async with asyncio.TaskGroup() as group:
            for step in steps:
                tasks[step.id] = group.create_task(when_ready(step))

    async def _step(self, step: Step) -> None:
        record = self.records[step.id]
        if lacking := next((need for need in step.needs if self.records[need].status != "succeeded"), None):
            self.shared.end(record, "skipped", f"it needs {lacking}, which did not succeed")
        else:
            await self.stepper.step(step, record)
        self._leave_outcome(record)

    def _leave_outcome(self, record: StepRecord) -> None:
        self.names.leave(record.id, {"outcome": record.status, "reason": record.reason or ""})

    def _skip_rest(self, steps: list[Step], reason: str) -> None:
        for record in (self.records[step.id] for step in steps):
            if record.status == "pending":
                self.shared.end(record, "skipped", reason)
            self._leave_outcome(record)

    async def _tidy(self) -> None:
        async with self.scope.closing:
            self._skip_rest(self.definition.phase("setup", "steps"), "the run was interrupted")
            await self._in_turn(self.definition.phase("teardown"))
        for record in self.records.values():
            if record.status == "pending":  # on_failure, which goes unmentioned in the output
                record.end("skipped", "on_failure was not called for")

    def _reason(self) -> str | None:
        failed = [record for record in self.records.values() if record.failed]
        reasons = [self.timeout_reason] if self.timeout_reason else []
        reasons += [f"step {record.id}: {record.reason}" for record in failed[:_FAILURES_NAMED]]
        if rest := failed[_FAILURES_NAMED:]:
            reasons.append(f"and {plural(len(rest), 'more step')}")
        return "; ".join(reasons) or None


Ending = tuple[StepStatus, str | None]


@dataclass
class Stepper:
    shared: RunContext
    scope: Scope
    names: Namespace
    run_child: Callable[[Definition, dict[str, Any], StepContext], Awaitable[RunResult]]
    fields_read: set[Variable]
    phases_under_timeout: set[str]
    retry: bool = True
    """Whether every failure so far could go better another time."""

    async def step(self, step: Step, record: StepRecord) -> None:
        fields: dict[str, Any] = {}
        work = (
            self._each(step, record, fields)
            if "for_each" in step.settings
            else self._once(step, record, {}, fields)
        )
        try:
            await self._recorded(record, work)
        finally:
            self.names.leave(step.id, fields)

    async def _recorded(self, record: StepRecord, work: Awaitable[Ending]) -> None:
        try:
            self.shared.end(record, *await work)
        except asyncio.CancelledError:
            self.shared.end(record, "interrupted")
            raise
        except Refused as refusal:
            self.retry &= isinstance(refusal, StepFailed) and refusal.retry
            self.shared.end(record, "failed", str(refusal))
        except Exception as error:  # whatever went wrong, the teardown and the other steps must go on
            self.shared.end(record, "failed", f"{type(error).__name__}: {self.shared.show(str(error))}")

    def _unmet(self, step: Step, item: dict[str, Any]) -> str | None:
        """Why the step's condition does not hold."""
        if not (condition := render(step.settings.get("if"), self.names.lookup(item, lenient=True))):
            return None
        value, show = condition["value"], self.shared.show
        if "equals" in condition and not reads_as(value, condition["equals"]):
            return f"its condition is not met: {show(as_text(value))} is not {show(condition['equals'])}"
        if "not_equals" in condition and reads_as(value, condition["not_equals"]):
            return f"its condition is not met: the value is {show(as_text(value))}"
        return None

    async def _once(
        self, step: Step, record: StepRecord, item: dict[str, Any], fields: dict[str, Any]
    ) -> Ending:
        if unmet := self._unmet(step, item):
            return "skipped", unmet
        self.shared.begin(record)
        own = {key: value for key, value in step.settings.items() if key not in ("if", "for_each")}
        settings = render(own, self.names.lookup(item, lenient=step.action == "notify"))
        environment = self.names.environment | ({"YS_ITEM": as_text(item["item"])} if item else {})
        action = ACTIONS[step.action]
        read = {field for field in action.leaves.split() if (step.id, field) in self.fields_read}
        covered = "timeout" in settings or step.phase in self.phases_under_timeout
        context = StepContext(
            self.shared, self.scope, record, environment, self.run_child, read, covered, fields
        )
        default = None if covered and step.action in ("run", "shell") else action.timeout
        limit = settings.get("timeout", default)
        async with agent_turn(record.label, self.shared.host) if step.action == "agent" else nullcontext():
            try:
                async with asyncio.timeout(limit) as deadline:
                    await perform(step.action, settings, context)
            except TimeoutError:
                if not deadline.expired():
                    raise
                waiting = f" waiting for {context.waiting_for}" if context.waiting_for else ""
                return "timed_out", f"its {seconds(limit)} ran out{waiting}"
        return "succeeded", None

    async def _each(self, step: Step, record: StepRecord, fields: dict[str, Any]) -> Ending:
        """The items take turns, up to the first that fails. Each field is the list of the items' values."""
        asks_of_item = any(variable[0] == "item" for variable in variables_in(step.settings.get("if")))
        if not asks_of_item and (unmet := self._unmet(step, {})):
            return "skipped", unmet
        self.shared.begin(record)
        items = self._items(step)
        fields |= self.names.used(step.id, {field: [] for field in ACTIONS[step.action].leaves.split()})
        for index, item in enumerate(items):
            turn = StepRecord(f"{step.id}[{index}]", step.action, step.phase, f"{record.label}[{index}]")
            turn.facts["item"] = shown = self.shared.show(item)
            record.steps.append(turn)
            left: dict[str, Any] = {}
            await self._recorded(turn, self._once(step, turn, {"item": item}, left))
            for field, values in fields.items():
                values.append(settled(left.get(field)))
            if turn.failed:
                return turn.status, f"for the item {shown}: {turn.reason}"
        return "succeeded", None

    def _items(self, step: Step) -> list[Any]:
        given = items = render(step.settings["for_each"], self.names.lookup())
        if isinstance(given, str):
            try:
                items = from_json(given)
            except ValueError:
                items = None
        if not isinstance(items, list):
            raise StepFailed(
                f"for_each needs a list, or JSON text of one, and got {self.shared.show(as_text(given))}"
            )
        if len(items) > (limit := step.settings.get("max_items", MAX_ITEMS)):
            raise StepFailed(
                f"{len(items)} items are over the limit of {limit}. Raise max_items.", retry=False
            )
        return items


@asynccontextmanager
async def own_turn(definition: Definition, host: RunHost) -> AsyncIterator[None]:
    """Allow one run of a test or workflow in a workspace at a time, also where it is a step of another."""
    what = f"{definition.kind} {definition.id}"
    path = host.run.locks / sha256(os.fsencode(f"{what} in {host.facts.workspace_path}")).hexdigest()[:32]
    if not (lock := try_lock(path)):
        host.write(f"Waiting for another run of the {what} in this workspace to end.\n".encode())
        while not (lock := try_lock(path)):
            await asyncio.sleep(POLL)
    with lock:
        yield


@asynccontextmanager
async def agent_turn(label: str, host: RunHost) -> AsyncIterator[None]:
    """Wait for one of the `max_agents` places, and hold it."""
    with host.agent_slot() as slot:
        if not slot.take():
            host.write(f"{label}: {slot.waiting}\n".encode())
            while not slot.take():
                await asyncio.sleep(POLL)
        yield
