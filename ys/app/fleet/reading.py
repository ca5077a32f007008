"""Bringing this device's copy up to date for a command, and wording how a shared schedule stands."""

import os
import re
import shlex
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing, suppress

from ys.core.entry import Entry
from ys.core.enums import State, Status
from ys.core.health import StateInfo
from ys.core.schedule import Schedule
from ys.core.times.parse import rfc3339
from ys.engine.context import Context
from ys.errors import Refused, Unreachable
from ys.store import shared
from ys.store.config import load_config
from ys.store.daemon_lock import running_daemon
from ys.store.database import open_for_reading, open_for_writing
from ys.store.home import Home
from ys.system.files import private
from ys.text import compact, quoted

_ANSWER_WAIT, _OUTPUT_WAIT = 3, 20
_RETRY_AFTER = 20
"""With no daemon, the seconds for which commands do not wait again for a server that did not answer."""


def catch_up(home: Home, runs: Sequence[str] = ()) -> str | None:
    """Fetch what is new, and the output of these runs. Return why the copy may be out of date, if it may."""
    if home.foreign_folder():
        return "This home is another user's."
    try:
        if running_daemon(home):
            is_answered = _ask_daemon(home, runs)
            with closing(open_for_reading(home)) as db:
                trouble = shared.trouble(db)
            if trouble:
                return trouble.message
            return None if is_answered else "The fleet's server is slow to answer."
        _sync_here(home, runs)
    except Refused as error:
        return error.message
    return None


def _ask_daemon(home: Home, runs: Sequence[str]) -> bool:
    request = home.wake / f"{shared.REQUEST}{os.urandom(6).hex()}"
    with closing(open_for_reading(home)) as db:
        if shared.trouble(db):  # it tries again by itself
            return False
    with suppress(OSError):  # a full disk
        with open(home.fleet / request.name, "w", opener=private) as file:
            file.write(" ".join(runs))
        os.link(file.name, request)  # whole, and with the event of a new file
        os.unlink(file.name)
    deadline = time.monotonic() + (_OUTPUT_WAIT if runs else _ANSWER_WAIT)
    while request.exists() and time.monotonic() < deadline:
        time.sleep(0.002)
    return not request.exists()


def _sync_here(home: Home, runs: Sequence[str]) -> None:
    from ys.fleet import membership

    membership.require_extra()
    from ys.fleet import output, signing
    from ys.fleet.replica import Replica

    silent = home.fleet / "silent"
    with closing(open_for_writing(home)) as db:
        was_silent = silent.exists() and 0 <= time.time() - silent.stat().st_mtime < _RETRY_AFTER
        if was_silent and (trouble := shared.trouble(db)):
            raise Unreachable(trouble.message)
        replica = Replica(home, membership.load(home), db, lambda: load_config(home).config, signing.here)
        began = time.monotonic()
        with closing(replica), replica.noting_trouble():
            try:
                replica.connect(claims=False)
                replica.sync(everything=True)
                for run_id in runs:
                    output.download(replica, run_id)
            except Unreachable:
                if time.monotonic() - began > 1:
                    silent.touch()
                raise


def shared_names(home: Home) -> list[str]:
    """List the names of the shared schedules as last known, or none if state.db cannot be read."""
    with suppress(Refused, OSError, sqlite3.Error), closing(open_for_reading(home)) as db:
        return shared.names(db)
    return []


def is_from_another_device(home: Home, entry: Entry) -> bool:
    """Say whether a device started a run, and this one has no journal of it."""
    return bool(entry.device and entry.started_at) and not (home.runs / entry.id / "journal").exists()


def is_elsewhere(home: Home, entry: Entry) -> bool:
    """Say whether a run's output is on another device, and not all of it is here."""
    has_output = entry.kind != "message" and is_from_another_device(home, entry)
    return has_output and not (home.runs / entry.id / shared.COMPLETE).exists()


def state_in_fleet(
    ctx: Context, schedule: Schedule, state: StateInfo, open_entries: Sequence[Entry]
) -> StateInfo:
    """Add to a shared schedule's state what only the fleet shows."""
    row = shared.get(ctx.db, schedule.id)
    if row and row.refusal and row.revision == schedule.revision:
        return StateInfo(State.REFUSED, f"the fleet's definition of it is refused, as {row.refusal}", True)
    if ctx.fleet_trouble:
        since = rfc3339(ctx.fleet_trouble.since, ctx.zone)
        known = f"last known: the fleet has been out of reach since {since}"
        return state._replace(reason=f"{state.reason} ({known})" if state.reason else known)
    is_running = any(entry.status == Status.RUNNING for entry in open_entries)
    if state.attention or state.word not in (State.ON, State.RUNNING) or is_running:
        return state
    no_device_may_run = not any(device.may_run(schedule.runs_on) for device in ctx.devices)
    waits = absence(ctx, schedule)
    return StateInfo(state.word, waits, no_device_may_run) if waits else state


def absence(ctx: Context, schedule: Schedule) -> str | None:
    """Say whom a shared schedule waits for, if no device that may run it is awake."""
    able = [device for device in ctx.devices if device.may_run(schedule.runs_on)]
    if any(device.is_awake for device in able):
        return None
    if not able:
        return f"waits for a device that answers to {schedule.runs_on}, as there is none"
    names = " or ".join(device.name for device in able[:5])
    return f"waits for {names}, which {'is' if len(able) == 1 else 'are'} not awake"


def clash_in_words(row: shared.Shared) -> tuple[str, str]:
    """Say that a shared schedule has the id of a local one, and how to keep both."""
    problem = f"The shared schedule {quoted(row.name)} is not shown or run here, as {shared.ID_IN_USE}."
    name = shlex.quote(f"{row.name}-here")
    rename = f"ys edit {shlex.quote(row.id)} --name {name}"
    file = "schedule-" + re.sub(r"\W", "-", row.id) + ".json"  # a name that no file of the user's has
    save = f"ys schedule export {name} --portable > {file}"
    return problem, f"{rename} && {save} && ys rm {name} && ys schedule import {file}"


def skew_in_words(skew: float) -> str:
    """Say how this computer's clock differs from the server's."""
    difference = f"{compact(abs(skew), 2)} {'behind' if skew > 0 else 'ahead of'}"
    return f"This computer's clock is {difference} the fleet's. Shared schedules go by the fleet's."
