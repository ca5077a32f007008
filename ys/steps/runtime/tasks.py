"""Waiting for threads, and for work that must not be cut short."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def started(call: Callable[[], T]) -> Future[T]:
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
    return await asyncio.wrap_future(started(call))


async def let_interrupt_land() -> None:
    """A shutdown sends TERM to the programs and to this process at once, and the programs may be quicker.

    Their end must not be taken for a failure, which further steps would act on.
    """
    await asyncio.sleep(0.5)


async def undisturbed(work: Awaitable[T]) -> T:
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
