"""Running a smoke test or a workflow.

The steps run on an event loop in a thread of their own. The calling thread only waits, so a
KeyboardInterrupt can land nowhere but in that wait, and never in the middle of a teardown.
"""

import asyncio
import json
from collections.abc import Mapping
from concurrent.futures import Future, wait
from typing import Any

from ys.core.enums import Status
from ys.core.result import RunResult
from ys.errors import Refused
from ys.steps.checks import check
from ys.steps.context import Shared
from ys.steps.definition import Definition
from ys.steps.execution import Execution
from ys.steps.host import Host
from ys.steps.inputs import bind_inputs
from ys.steps.tasks import started

MAX_RESULT_BYTES = 64 * 1024


def run(definition: Definition, inputs: Mapping[str, object], host: Host) -> RunResult:
    """Make every check, then run the steps. The details are `steps`, `result` and `notes`.

    A refusal is the outcome `refused`. A KeyboardInterrupt stops the steps, waits for the teardown and gives
    a failure that is not to be retried.
    """
    shared = Shared(host)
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


def _storable(result: Any, shared: Shared) -> Any:
    text = json.dumps(shared.masker.value(result), ensure_ascii=False).encode(errors="replace")
    if len(text) <= MAX_RESULT_BYTES:
        return json.loads(text)
    shared.note(f"The result is left out: its {len(text):,} bytes are over the limit of 64 KiB.")
    return None
