"""One definition from its first step to the end of its teardown.

Cancelling `execute` interrupts the steps. Nothing interrupts the teardown or the stopping of programs.
"""

import asyncio
import tempfile
from pathlib import Path
from typing import Any

from ys.core.enums import Status
from ys.core.result import RunResult
from ys.steps.context import Context, Scope, Shared
from ys.steps.definition import Definition, Step
from ys.steps.namespace import Namespace
from ys.steps.programs import stop_all
from ys.steps.records import Record, seconds
from ys.steps.stepping import Stepper
from ys.steps.tasks import let_interrupt_land, undisturbed
from ys.steps.turns import own_turn
from ys.steps.variables import render
from ys.text import plural

MAX_SIDE_BY_SIDE = 64
"""More programs than this would use up the open files that macOS allows."""
_FAILURES_NAMED = 5


class Execution:
    def __init__(
        self, definition: Definition, inputs: dict[str, Any], shared: Shared, parent: Context | None = None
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
        self.records = {s.id: Record(s.id, s.action, s.phase, above + s.id) for s in definition.steps}
        (parent.record.steps if parent else shared.records).extend(self.records.values())
        self.timeout_reason: str | None = None

    async def _run_child(self, child: Definition, inputs: dict[str, Any], parent: Context) -> RunResult:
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

    def _leave_outcome(self, record: Record) -> None:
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
