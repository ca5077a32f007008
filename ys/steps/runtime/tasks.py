"""Waiting for threads, and for work that must not be cut short."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")
_STOP_WITHIN = 3


def start_thread(call: Callable[[], T]) -> Future[T]:
    """Make a call in a thread of its own, which waits for no pool and cannot keep the process alive."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future


async def in_thread(call: Callable[[], T]) -> T:
    """Await a blocking call. Cancelling abandons its thread."""
    return await asyncio.wrap_future(start_thread(call))


async def allow_interrupt() -> None:
    """Pause for a TERM that may be on its way to this process.

    A shutdown signals the programs too, and they may be quicker. Their end must not pass for a failure.
    """
    await asyncio.sleep(0.5)


async def uninterrupted(work: Awaitable[T]) -> T:
    """Finish `work` even if cancelled meanwhile, and only then pass the cancellation on."""
    task = asyncio.ensure_future(work)
    cancellation = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation:
        if not task.cancelled():
            task.exception()  # seen, and overtaken by the cancellation
        raise cancellation
    return task.result()


async def stoppable(call: Callable[[threading.Event], T]) -> T:
    """Await a blocking call. Cancelling sets its event, and gives it a few seconds to return."""
    stop = threading.Event()
    answer = asyncio.wrap_future(start_thread(lambda: call(stop)))
    try:
        return await asyncio.shield(answer)
    except asyncio.CancelledError:
        stop.set()
        await uninterrupted(asyncio.wait([answer], timeout=_STOP_WITHIN))
        answer.cancel()
        raise
