"""Running one step: its condition, its items, its attempts and their timeouts."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from ys.agents.slots import POLL
from ys.core.result import RunResult, retry_wait
from ys.errors import Refused
from ys.steps.actions import perform
from ys.steps.format.action_keys import ACTIONS
from ys.steps.format.definition import Definition, Step
from ys.steps.format.flow_keys import FLOW_KEYS, RETRY_DELAY
from ys.steps.format.grammar import MAX_ITEMS
from ys.steps.format.variables import Lookup, Variable, as_text, from_json, render
from ys.steps.runtime.conditions import why_unmet
from ys.steps.runtime.context import Namespace, RunContext, Scope, StepContext, StepFailed
from ys.steps.runtime.host import RunHost
from ys.steps.runtime.kept import Saved
from ys.steps.runtime.records import StepRecord, StepStatus, current_value, seconds


class StepEnd(NamedTuple):
    """How a step or one attempt at it ended."""

    status: StepStatus
    reason: str | None = None
    retry: bool = True
    """After a failure, whether another attempt could go better."""
    retry_after: float | None = None


@dataclass
class StepRunner:
    """Runs single steps of a definition, and keeps their records."""

    run: RunContext
    scope: Scope
    namespace: Namespace
    run_child: Callable[[Definition, dict[str, Any], StepContext], Awaitable[RunResult]]
    outputs_read: set[Variable]
    phases_under_timeout: set[str]
    retry: bool = True
    """Whether every failure so far could go better another time."""

    async def step(self, step: Step, record: StepRecord, earlier: Saved) -> None:
        """Run a step, and record how it ended. `earlier` has its items or its child's steps, to resume."""
        is_loop = "for_each" in step.settings
        work = self._each(step, record, earlier) if is_loop else self._once(step, record, {}, earlier)
        end = await self._recorded(step, record, work)
        if record.failed and step.continue_on_error:
            record.facts["continued"] = True
            self.run.note(f"The step {record.label} failed, and has continue_on_error: {record.reason}")
        elif record.failed:
            self.retry &= end.retry

    async def _recorded(self, step: Step, record: StepRecord, work: Awaitable[StepEnd]) -> StepEnd:
        try:
            end = await self._caught(work)
        except asyncio.CancelledError:
            self.run.end(record, StepStatus.INTERRUPTED)
            raise
        finally:
            record.outputs = self.namespace.used(step.id, record.outputs)
        record.finished = True
        self.run.end(record, end.status, end.reason)
        return end

    async def _caught(self, work: Awaitable[StepEnd]) -> StepEnd:
        try:
            return await work
        except StepFailed as failure:
            return StepEnd(StepStatus.FAILED, str(failure), failure.retry, failure.retry_after)
        except Refused as refusal:
            return StepEnd(StepStatus.FAILED, str(refusal), retry=False)
        except Exception as error:  # whatever went wrong, the teardown and the other steps must go on
            return StepEnd(StepStatus.FAILED, f"{type(error).__name__}: {self.run.show(str(error))}")

    async def _unmet(self, step: Step, item: dict[str, Any]) -> StepEnd | None:
        """Return the end of a step whose condition is not met."""
        condition = render(step.settings.get("if"), self.namespace.lookup(item, lenient=True))
        why = condition and await why_unmet(condition, self.run.show)
        return StepEnd(StepStatus.SKIPPED, f"its condition is not met: {why}") if why else None

    def _lookup(self, step: Step, item: dict[str, Any]) -> Lookup:
        is_message = step.action in ("notify", "fail")
        return self.namespace.lookup(item, lenient=is_message, joins=step.when != "succeeded")

    async def _once(self, step: Step, record: StepRecord, item: dict[str, Any], earlier: Saved) -> StepEnd:
        """Run a step, or one item of it, with all its attempts."""
        if (step.filters_items or not item) and (unmet := await self._unmet(step, item)):
            return unmet
        self.run.begin(record)
        own = {key: value for key, value in step.settings.items() if key not in FLOW_KEYS}
        settings = render(own, self._lookup(step, item))
        most = step.settings.get("attempts", 1)
        while True:
            record.begin_attempt()
            context = self._context(step, record, item, earlier, record.attempts == most)
            end = await self._caught(self._attempt(step, settings, context))
            if end.status == StepStatus.SUCCEEDED or not end.retry or context.is_last_attempt:
                return end
            wait = retry_wait(step.settings.get("retry_delay", RETRY_DELAY), record.attempts, end.retry_after)
            attempt = f"attempt {record.attempts} of {most}"
            self.run.log(record, f"{attempt} failed, the next is in {seconds(wait)}: {end.reason}")
            await asyncio.sleep(wait)

    def _context(
        self, step: Step, record: StepRecord, item: dict[str, Any], earlier: Saved, is_last: bool
    ) -> StepContext:
        environment = self.namespace.environment | ({"YS_ITEM": as_text(item["item"])} if item else {})
        read = {name for name in ACTIONS[step.action].outputs.split() if (step.id, name) in self.outputs_read}
        covered = "timeout" in step.settings or step.phase in self.phases_under_timeout
        return StepContext(
            self.run, self.scope, record, environment, self.run_child, read, covered, earlier, is_last
        )

    async def _attempt(self, step: Step, settings: dict[str, Any], context: StepContext) -> StepEnd:
        default_limit = ACTIONS[step.action].timeout
        if context.under_timeout and step.action in ("run", "shell"):
            default_limit = None  # a program may take all the time that someone has allowed
        limit = settings.get("timeout", default_limit)
        is_agent = step.action == "agent"
        async with _agent_slot(context.record.label, self.run.host) if is_agent else nullcontext():
            try:
                async with asyncio.timeout(limit) as deadline:
                    await perform(step.action, settings, context)
            except TimeoutError:
                if not deadline.expired():
                    raise
                waiting = f" waiting for {context.waiting_for}" if context.waiting_for else ""
                return StepEnd(StepStatus.TIMED_OUT, f"its {seconds(limit or 0)} ran out{waiting}")
        return StepEnd(StepStatus.SUCCEEDED)

    async def _each(self, step: Step, record: StepRecord, earlier: Saved) -> StepEnd:
        """Run the step for each item, up to the first failure. Each output is the list of their values."""
        if not step.filters_items and (unmet := await self._unmet(step, {})):
            return unmet
        self.run.begin(record)
        items = self._items(step)
        record.facts |= {"items": len(items), "items_done": 0}
        names = ACTIONS[step.action].outputs.split()
        record.outputs = self.namespace.used(step.id, {name: [] for name in names})
        for index, item in enumerate(items):
            part = StepRecord(f"{step.id}[{index}]", step.action, step.phase, f"{record.label}[{index}]")
            part.facts["item"] = shown = self.run.show(item)
            record.steps.append(part)
            saved = earlier.get(part.id)
            if saved and saved.details["item"] != shown:
                saved = None
            end = StepEnd(StepStatus.SUCCEEDED)
            if saved and saved.went_well:
                self.run.keep(part, saved)
                record.lost |= saved.lost
            else:
                part.folder = saved.folder if saved else None
                work = self._once(step, part, {"item": item}, saved.steps if saved else {})
                end = await self._recorded(step, part, work)
            for name, values in record.outputs.items():
                values.append(current_value(part.outputs.get(name)))
            if part.failed:
                return end._replace(reason=f"for the item {shown}: {part.reason}")
            record.facts["items_done"] = index + 1
        return StepEnd(StepStatus.SUCCEEDED)

    def _items(self, step: Step) -> list[Any]:
        value = items = render(step.settings["for_each"], self.namespace.lookup())
        if isinstance(value, str):
            with suppress(ValueError):
                items = from_json(value)
        if not isinstance(items, list):
            got = self.run.show(as_text(value))
            raise StepFailed(f"for_each needs a list, or JSON text of one, and got {got}")
        if len(items) > (limit := step.settings.get("max_items", MAX_ITEMS)):
            problem = f"{len(items)} items are over the limit of {limit}."
            raise StepFailed(problem, "Raise max_items.", retry=False)
        return items


@asynccontextmanager
async def _agent_slot(label: str, host: RunHost) -> AsyncIterator[None]:
    """Wait for one of the `max_agents` slots, and keep it for the block."""
    with host.agent_slot() as slot:
        if not slot.take():
            host.write(f"{label}: {slot.waiting}\n".encode())
            while not slot.take():
                await asyncio.sleep(POLL)
        yield
