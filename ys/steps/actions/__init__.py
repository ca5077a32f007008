"""Which function does each action, and the actions that the host or a child does."""

import asyncio
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from ys.core.result import RunResult
from ys.errors import Refused
from ys.steps.actions import programs
from ys.steps.format.definition import Definition
from ys.steps.format.inputs import bind_inputs
from ys.steps.runtime.checks import agent_choice, check
from ys.steps.runtime.context import Settings, StepContext, StepFailed
from ys.steps.runtime.tasks import in_thread, started, undisturbed
from ys.text import plural, printable

T = TypeVar("T")
_STOP_WITHIN = 3


async def perform(action: str, settings: Settings, context: StepContext) -> None:
    """Raises Refused if the step fails."""
    if action == "http":
        from ys.steps.actions.web import http as do
    elif action == "browser":
        from ys.steps.actions.browser import browser as do
    else:
        do = {
            "run": programs.run,
            "shell": programs.run,
            "start": programs.start,
            "wait_for": programs.wait_for,
            "manual": _manual,
            "agent": _agent,
            "notify": _notify,
            "run_test": _run_test,
            "workflow": _workflow,
        }[action]
    await do(settings, context)


async def _stoppable(call: Callable[[threading.Event], T]) -> T:
    stop = threading.Event()
    answer = asyncio.wrap_future(started(lambda: call(stop)))
    try:
        return await asyncio.shield(answer)
    except asyncio.CancelledError:
        stop.set()
        await undisturbed(asyncio.wait([answer], timeout=_STOP_WITHIN))
        answer.cancel()
        raise


async def _manual(settings: Settings, context: StepContext) -> None:
    shared, context.waiting_for = context.shared, "an answer"
    prompt = "\n".join(map(printable, shared.masker.text(settings["prompt"]).splitlines()))
    answer = await _stoppable(lambda stop: shared.host.ask(prompt, stop))
    context.leaves["note"] = answer.note
    context.record.facts["note"] = shared.masker.text(answer.note)
    if not answer.passed:
        note = f": {context.show(answer.note)}" if answer.note else ""
        raise StepFailed(f"the answer was fail{note}", retry=False)


async def _agent(settings: Settings, context: StepContext) -> None:
    shared, choice, lines = context.shared, agent_choice(settings), context.lines()
    loop = asyncio.get_running_loop()
    if not settings["prompt"].strip():
        raise StepFailed("the prompt is empty", retry=False)

    def write(output: bytes) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(lines.feed, output)

    await in_thread(lambda: shared.known.check_agent(choice))
    try:
        outcome = await _stoppable(lambda stop: shared.host.agent(choice, settings["prompt"], write, stop))
    finally:
        lines.close()
    context.leaves["answer"] = outcome.details.get("answer") or ""
    # The answer may be long. It is in the output, and in the result if the workflow puts it there.
    facts = {key: value for key, value in outcome.details.items() if key != "answer"}
    context.record.facts["agent"] = shared.masker.value(facts)
    if outcome.status != "succeeded":
        raise StepFailed(outcome.reason or f"the agent's run ended as {outcome.status}", retry=outcome.retry)


async def _notify(settings: Settings, context: StepContext) -> None:
    title, body = (context.shared.outgoing_masker.text(settings.get(key, "")) for key in ("title", "body"))
    body = "\n".join(map(printable, body.splitlines()))
    await in_thread(lambda: context.shared.host.notify(printable(title), body))


async def _child(
    find: Callable[[], Definition], settings: Settings, context: StepContext
) -> tuple[Definition, RunResult]:
    def prepare() -> tuple[Definition, dict[str, Any]]:
        child = find()
        inputs = bind_inputs(child, settings.get("inputs", {}), show=context.show)
        check(child, inputs, context.shared.known)
        return child, inputs

    child, inputs = await in_thread(prepare)
    return child, await context.run_child(child, inputs, context)


async def _run_test(settings: Settings, context: StepContext) -> None:
    shared, id = context.shared, settings["test"]
    try:
        test, outcome = await _child(lambda: shared.known.test(id), settings, context)
    except Refused as refusal:
        raise StepFailed(f"the test {context.show(id)} gave no verdict. {refusal}", retry=False) from None
    verdict = "passed" if outcome.status == "succeeded" else "failed"
    summary = outcome.reason or f"{plural(len(test.steps), 'step')} passed"
    context.leaves |= {"verdict": verdict, "summary": summary}
    context.record.facts |= context.leaves
    if verdict == "failed":
        if not context.read & {"verdict", "summary"}:
            raise StepFailed(f"the test {test.id} failed: {summary}", retry=outcome.retry)
        shared.note(f"The test {test.id} failed in step {context.record.label}: {summary}")


async def _workflow(settings: Settings, context: StepContext) -> None:
    child, outcome = await _child(
        lambda: context.shared.known.workflow(settings["workflow"]), settings, context
    )
    context.leaves["result"] = outcome.details["result"]
    if outcome.status != "succeeded":
        raise StepFailed(f"the workflow {child.id} failed: {outcome.reason}", retry=outcome.retry)
