"""The `run`, `shell`, `start` and `wait_for` actions.

Each program carries two marks in its environment, its own and its scope's. They find a descendant that has
left its parent and its process group. One that has shed its environment instead is found by its group.
"""

import asyncio
import os
import secrets
import signal
import time
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import cast

from ys.steps.actions.expectations import describe_exit, unmet_by_program
from ys.steps.format.action_keys import port_number
from ys.steps.runtime.context import KEPT_BYTES, Capture, LogStream, Scope, Settings, StepContext, StepFailed
from ys.steps.runtime.records import StepStatus
from ys.steps.runtime.tasks import allow_interrupt, in_thread, uninterrupted
from ys.system import processes

SCOPE_MARK = "YS_STEPS_MARK"
_OWN_MARK = "YS_STEP_MARK"
_GRACE = 2.0  # stopping the steps, the teardown and stopping the rest must fit in the keeper's ten seconds
_SETTLE_TIME = 0.25


class Program(asyncio.SubprocessProtocol):
    """A step's child process, with its output and the processes that it leaves behind."""

    transport: asyncio.SubprocessTransport

    def __init__(self, log: list[LogStream]) -> None:
        self.log, self.mark = log, secrets.token_hex(8)
        self.stdout, self.stderr = Capture(), Capture()
        self.exited: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.drained = asyncio.Event()
        self.orphans: list[str] = []

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        (self.stdout, self.stderr)[fd - 1].feed(data)
        if self.log:
            self.log[fd - 1].feed(data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if self.log and fd:
            self.log[fd - 1].close()

    def process_exited(self) -> None:
        group = self.transport.get_pid()  # asked now, as the number may later pass to another process
        with suppress(OSError):
            os.killpg(group, 0)
            self.orphans += (each.identity for each in processes.TABLE.processes() if each.group == group)
        self.exited.set_result(None)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.SubprocessTransport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self.transport.close()
        self.drained.set()

    async def finish(self) -> int:
        """Wait for its exit code, though not for a background child that keeps the pipes open."""
        try:
            await asyncio.shield(self.exited)
        except asyncio.CancelledError:
            await uninterrupted(self.stop())
            raise
        await self._drain()
        code = self.transport.get_returncode() or 0
        if code in (-signal.SIGTERM, 128 + signal.SIGTERM):
            await allow_interrupt()
        return code

    async def _drain(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.drained.wait(), _SETTLE_TIME)

    def identity(self) -> str | None:
        """Return its id with its start time, or None once it has exited."""
        return None if self.exited.done() else processes.identity(self.transport.get_pid())

    def roots(self) -> list[str | None]:
        """List the processes below which its descendants are found."""
        return [self.identity(), *self.orphans]

    async def stop(self) -> None:
        """End it and its descendants."""
        await in_thread(lambda: processes.stop(self.roots(), f"{_OWN_MARK}={self.mark}", grace=_GRACE))
        await self.close()

    async def close(self) -> None:
        """Read the rest of its output, and close the pipes."""
        await self._drain()
        self.transport.close()
        await self._drain()


async def launch(settings: Settings, context: StepContext, *, logged: bool = True) -> Program:
    """Start a step's program or shell line. If `logged`, what it prints is logged and is an output."""
    argv = ["/bin/sh", "-c", settings["line"]] if "line" in settings else [settings["program"]]
    program = Program([context.lines(), context.lines()] if logged else [])
    scope = context.scope
    folder = _folder(settings.get("cwd", ""), context)
    marks = {SCOPE_MARK: scope.mark, _OWN_MARK: program.mark}

    async def spawn() -> None:
        await asyncio.get_running_loop().subprocess_exec(
            lambda: program,
            *argv,
            *settings.get("args", []),
            stdin=PIPE if "stdin" in settings else DEVNULL,
            cwd=folder,
            env={**context.environment, "PWD": str(folder), **settings.get("env", {}), **marks},
            start_new_session=True,
        )
        running = (each for each in scope.programs if each.orphans or not each.drained.is_set())
        scope.programs[:] = [*running, program]

    try:
        await uninterrupted(spawn())
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise StepFailed(f"cannot start {context.show(argv[0])}: {cause}") from None
    if logged:
        context.record.outputs |= {"stdout": program.stdout.trimmed, "stderr": program.stderr.trimmed}
    if stdin := cast(asyncio.WriteTransport | None, program.transport.get_pipe_transport(0)):
        stdin.write(settings["stdin"].encode(errors="replace"))
        stdin.close()
    return program


async def stop_all(scope: Scope) -> None:
    """Stop whatever a scope's steps have left running."""
    mark = f"{SCOPE_MARK}={scope.mark}"
    roots = (root for each in scope.programs for root in each.roots())
    await in_thread(lambda: processes.stop(roots, mark, grace=_GRACE))
    await asyncio.gather(*(each.close() for each in scope.programs))


def _folder(cwd: str, context: StepContext) -> Path:
    folder = Path(os.path.realpath(context.workspace / cwd))
    if not folder.is_relative_to(os.path.realpath(context.workspace)):
        raise StepFailed(f"the folder {context.show(cwd)} is outside the workspace", retry=False)
    if not folder.is_dir():
        raise StepFailed(f"there is no folder {context.show(str(context.workspace / cwd))}")
    return folder


def fail_if_unmet(unmet: list[str], output: Capture) -> None:
    """Fail the step if there are unmet expectations."""
    if unmet:
        partly = f" (only {KEPT_BYTES >> 20} MiB were kept: the start and the end)" if output.left_out else ""
        raise StepFailed("; ".join(unmet) + partly)


async def run_program(settings: Settings, context: StepContext) -> None:
    """Run a program or a shell line to its end, and check `expect`."""
    program = await launch(settings, context)
    code = context.outputs["exit"] = context.record.facts["exit"] = await program.finish()
    got = (code, program.stdout.text(), program.stderr.text())
    fail_if_unmet(list(unmet_by_program(settings.get("expect", {}), *got, context.show)), program.stdout)


async def start(settings: Settings, context: StepContext) -> None:
    """Start a program that has to keep running until the teardown."""
    program = await launch(settings, context)
    context.outputs["pid"] = program.transport.get_pid()

    async def early_exit_reason() -> str:
        code = await program.finish()
        detail = program.stderr.trimmed() or program.stdout.trimmed()
        last_output = f", after printing {context.show(detail)}" if detail else ""
        return f"{context.show(settings['program'])} ended early with {describe_exit(code)}{last_output}"

    async def check_alive() -> None:
        if not program.identity():
            context.run.end(context.record, StepStatus.FAILED, await early_exit_reason())

    await asyncio.wait([program.exited], timeout=_SETTLE_TIME)
    if program.exited.done():
        raise StepFailed(await early_exit_reason())
    program.exited.add_done_callback(lambda _: context.scope.abort())
    context.scope.health_checks.append(check_alive)


async def _probe_port(settings: Settings, context: StepContext) -> None:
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
    raise StepFailed(cause)


async def _probe_url(settings: Settings, context: StepContext) -> None:
    from ys.steps.actions.web import response_to

    response = await response_to("GET", settings["url"], context)
    if response.status_code >= 400:
        raise StepFailed(f"got status {response.status_code}")


async def _probe_file(settings: Settings, context: StepContext) -> None:
    if not settings["file"] or not os.path.exists(context.workspace / settings["file"]):
        raise StepFailed("it does not exist")


async def _probe_program(settings: Settings, context: StepContext) -> None:
    program = await launch(settings, context, logged=False)
    if code := await program.finish():
        detail = program.stderr.trimmed()
        raise StepFailed(f"got {describe_exit(code)}" + (f" and {context.show(detail)}" if detail else ""))


_PROBES = {"port": _probe_port, "url": _probe_url, "file": _probe_file, "program": _probe_program}


async def wait_for(settings: Settings, context: StepContext) -> None:
    """Probe a port, URL, file or program until the probe no longer raises StepFailed."""
    kind = next(kind for kind in _PROBES if kind in settings)
    began = time.monotonic()
    context.waiting_for = subject = f"{kind} {context.show(settings[kind])}"
    while True:
        try:
            await _PROBES[kind](settings, context)
            break
        except StepFailed as not_yet:
            context.waiting_for = f"{subject}: {not_yet}"
        await asyncio.sleep(settings.get("interval", 1))
    context.outputs["waited"] = round(time.monotonic() - began, 3)
