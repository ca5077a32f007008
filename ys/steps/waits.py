"""The `wait_for` action. Each probe returns once its thing is there, and raises Failed if it is not."""

import asyncio
import os
import time

from ys.steps.context import Context, Failed, Settings
from ys.steps.expectations import ending
from ys.steps.grammar import port_number
from ys.steps.programs import launch


async def _port(settings: Settings, context: Context) -> None:
    cause = "nothing listens on it"
    for address in ("127.0.0.1", "::1"):
        try:
            _, connection = await asyncio.open_connection(address, port_number(settings["port"].strip()))
        except OSError as error:
            if address != "::1" and not isinstance(error, ConnectionRefusedError):  # IPv6 may be off
                cause = f"it cannot be tried: {error}"
            continue
        connection.close()
        return
    raise Failed(cause)


async def _url(settings: Settings, context: Context) -> None:
    from ys.steps.web import response_to

    async with response_to("GET", settings["url"], context) as response:
        if response.status_code >= 400:
            raise Failed(f"got status {response.status_code}")


async def _file(settings: Settings, context: Context) -> None:
    if not settings["file"] or not os.path.exists(context.workspace / settings["file"]):
        raise Failed("it does not exist")


async def _program(settings: Settings, context: Context) -> None:
    program = await launch(settings, context, logged=False)
    if code := await program.finish():
        said = program.stderr.trimmed()
        raise Failed(f"got {ending(code)}" + (f" and {context.show(said)}" if said else ""))


_PROBES = {"port": _port, "url": _url, "file": _file, "program": _program}


async def wait_for(settings: Settings, context: Context) -> None:
    kind, began = next(kind for kind in _PROBES if kind in settings), time.monotonic()
    context.waiting_for = subject = f"{kind} {context.show(settings[kind])}"
    while True:
        try:
            await _PROBES[kind](settings, context)
            break
        except Failed as not_yet:
            context.waiting_for = f"{subject}: {not_yet}"
        await asyncio.sleep(settings.get("interval", 1))
    context.leaves["waited"] = round(time.monotonic() - began, 3)
