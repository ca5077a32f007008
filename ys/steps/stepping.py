"""Doing one step: its condition, its items, its timeout and its record."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from ys.core.result import RunResult
from ys.errors import Refused
from ys.steps.actions import perform
from ys.steps.context import Context, Failed, Scope, Shared
from ys.steps.definition import Definition, Step
from ys.steps.grammar import ACTIONS, MAX_ITEMS
from ys.steps.namespace import Namespace, settled
from ys.steps.records import Record, StepStatus, seconds
from ys.steps.turns import agent_turn
from ys.steps.values import as_text, from_json, reads_as
from ys.steps.variables import Variable, render, variables_in

Ending = tuple[StepStatus, str | None]


@dataclass
class Stepper:
    shared: Shared
    scope: Scope
    names: Namespace
    run_child: Callable[[Definition, dict[str, Any], Context], Awaitable[RunResult]]
    fields_read: set[Variable]
    phases_under_timeout: set[str]
    retry: bool = True
    """Whether every failure so far could go better another time."""

    async def step(self, step: Step, record: Record) -> None:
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

    async def _recorded(self, record: Record, work: Awaitable[Ending]) -> None:
        try:
            self.shared.end(record, *await work)
        except asyncio.CancelledError:
            self.shared.end(record, "interrupted")
            raise
        except Refused as refusal:
            self.retry &= isinstance(refusal, Failed) and refusal.retry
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

    async def _once(self, step: Step, record: Record, item: dict[str, Any], fields: dict[str, Any]) -> Ending:
        if unmet := self._unmet(step, item):
            return "skipped", unmet
        self.shared.begin(record)
        own = {key: value for key, value in step.settings.items() if key not in ("if", "for_each")}
        settings = render(own, self.names.lookup(item, lenient=step.action == "notify"))
        environment = self.names.environment | ({"YS_ITEM": as_text(item["item"])} if item else {})
        action = ACTIONS[step.action]
        read = {field for field in action.leaves.split() if (step.id, field) in self.fields_read}
        covered = "timeout" in settings or step.phase in self.phases_under_timeout
        context = Context(self.shared, self.scope, record, environment, self.run_child, read, covered, fields)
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

    async def _each(self, step: Step, record: Record, fields: dict[str, Any]) -> Ending:
        """The items take turns, up to the first that fails. Each field is the list of the items' values."""
        asks_of_item = any(variable[0] == "item" for variable in variables_in(step.settings.get("if")))
        if not asks_of_item and (unmet := self._unmet(step, {})):
            return "skipped", unmet
        self.shared.begin(record)
        items = self._items(step)
        fields |= self.names.used(step.id, {field: [] for field in ACTIONS[step.action].leaves.split()})
        for index, item in enumerate(items):
            turn = Record(f"{step.id}[{index}]", step.action, step.phase, f"{record.label}[{index}]")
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
            raise Failed(
                f"for_each needs a list, or JSON text of one, and got {self.shared.show(as_text(given))}"
            )
        if len(items) > (limit := step.settings.get("max_items", MAX_ITEMS)):
            raise Failed(f"{len(items)} items are over the limit of {limit}. Raise max_items.", retry=False)
        return items
