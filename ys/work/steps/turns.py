"""One run of a test or workflow in a workspace at a time, also where it is a step of another."""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from hashlib import sha256
from typing import IO

from ys.work.steps.definition import Definition
from ys.work.steps.host import Host

_POLL = 0.1


def _taken(lock: IO[bytes]) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@asynccontextmanager
async def own_turn(definition: Definition, host: Host) -> AsyncIterator[None]:
    what = f"{definition.kind} {definition.id}"
    name = sha256(os.fsencode(f"{what} in {host.facts.workspace_path}")).hexdigest()[:32]
    host.run.locks.mkdir(exist_ok=True)
    with (host.run.locks / name).open("ab") as lock:
        if not _taken(lock):
            host.write(f"Waiting for another run of the {what} in this workspace to end.\n".encode())
            while not _taken(lock):
                await asyncio.sleep(_POLL)
        yield
