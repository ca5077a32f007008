"""Waiting for a turn: in a workspace, and among the agents."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from hashlib import sha256

from ys.agents.slots import POLL, try_lock
from ys.steps.definition import Definition
from ys.steps.host import Host


@asynccontextmanager
async def own_turn(definition: Definition, host: Host) -> AsyncIterator[None]:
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
async def agent_turn(label: str, host: Host) -> AsyncIterator[None]:
    """Wait for one of the `max_agents` places, and hold it."""
    with host.agent_slot() as slot:
        if not slot.take():
            host.write(f"{label}: {slot.waiting}\n".encode())
            while not slot.take():
                await asyncio.sleep(POLL)
        yield
