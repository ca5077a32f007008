"""The channels as the user's shell and the daemon each see them, and sending messages to them."""

import os
import socket
import sqlite3
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from ys.app.daemon_control import daemon_environment, reachable_service, service_of
from ys.app.session import Session
from ys.core.fields import TEXT_LIMIT
from ys.errors import BadValue, NotFound, Refused, option_name
from ys.notify.channel import Undelivered
from ys.notify.desktop import Desktop
from ys.notify.routes import channel_named, route, secret_on_file, shown
from ys.service.definition import Advice
from ys.store import database, entries
from ys.store.config import Config, load_config
from ys.store.daemon_lock import running_daemon
from ys.store.home import Home
from ys.store.outbox import Message
from ys.store.schedule_file import load_schedules
from ys.text import did_you_mean


def send_test(session: Session, name: str | None) -> dict[str, str | None]:
    """Send to one channel, or to each on the default route, and return the error of each, if it had one."""
    if session.settings.broken:  # a test of the last good config would pass for a test of this one
        raise Refused(f"{session.settings.broken}", "\nFix that first. Nothing was sent.")
    home, config = session.home, session.config
    known = config.channel_names
    if name is not None and name not in known:
        hint = did_you_mean(name, known) or f" Name it under [channels] in {home.settings}."
        raise NotFound(
            f"There is no channel {shown(name)}.", f"{hint.strip()} The channels are: {', '.join(known)}."
        )
    names = [name] if name else route((), config)[0]
    if not names:
        raise Refused(
            "The default route is empty, so nobody is notified.", f"Fill in notify.to in {home.settings}."
        )
    env = {**(daemon_environment(home) or {}), **os.environ}

    def try_out(channel: str) -> str | None:
        body = f"This is a test of the channel '{channel}', from {socket.gethostname()}."
        try:
            channel_named(channel, config, home, env).send("ys can reach you", body, False)
        except Undelivered as failure:
            return failure.reason
        return None

    with ThreadPoolExecutor(len(names)) as pool:
        errors = dict(zip(names, pool.map(try_out, names), strict=True))
    for channel in names:
        if errors[channel]:
            continue
        if advice := secret_advice(channel, config, home):
            session.warn(f"{advice.message} {advice.fix}")
        else:
            _note_working(home, channel)
    return errors


def send(session: Session, text: str, title: str | None, to: Sequence[str], topic: str = "") -> list[str]:
    """Put a message in the outbox, and return its channels. Inside a job, the default route is that job's.

    The job's secrets are masked, so nothing is sent if its --env-file can no longer be read.
    """
    from ys.app.schedules.checks import check_channels
    from ys.engine.alerts import masker_of, notify
    from ys.workspace.environment import env_file_variables

    if not text.strip():
        raise BadValue("The message is empty, so nothing was sent.", option="text")
    if len(f"{title}{text}".encode(errors="replace")) > TEXT_LIMIT:
        raise BadValue(
            "The message is longer than the limit of 64 KiB.", "Send its end: tail -n 50", option="text"
        )
    check_channels(session, to, "to")
    run = job = None
    if run_id := os.environ.get("YS_RUN_ID"):
        with session.writing(wait_for_daemon=False) as ctx:  # reading would ask a fleet's server
            run = entries.get(ctx.db, run_id)
            job = ctx.job_of(run) if run else None
    masker = masker_of(job, env_file_variables(job) if job else None)  # unlocked: its disk may hang
    with session.writing() as ctx:
        chosen = to or (job.notify_to if job else ())
        if not (channels := route(chosen, ctx.config)[0]):
            raise Refused("The default route is empty, so nobody is notified.", f"Give {option_name('to')}.")
        topic = topic or f"sent {entries.new_id()}"  # its own, so that it is never folded into another
        body = masker.text(text).replace("\r\n", "\n").strip("\n").expandtabs(4)
        title = masker.text(title or "") or (run.name if run else "ys")
        notify(ctx, Message(topic, title, body, False, run.id if run else None), chosen)
    return channels


def uses_desktop(home: Home, config: Config) -> bool:
    """Say whether the default route or any schedule sends to the desktop."""
    return "desktop" in route((), config)[0] or any(
        item.schedule and "desktop" in item.schedule.notify_to for item in load_schedules(home).items.values()
    )


def desktop_caveat(home: Home) -> str | None:
    """Say what the user must do to see this home's desktop messages, if anything."""
    config = load_config(home).config
    caveat = Desktop(config.desktop).caveat()
    return caveat if caveat and uses_desktop(home, config) else None


def secret_advice(name: str, config: Config, home: Home) -> Advice | None:
    """Warn if this shell has a channel's URL, and the daemon or the service has not."""
    variable = config.channels[name].url_env if name in config.channels else None
    if not variable or not os.environ.get(variable):
        return None
    on_file = None
    with suppress(Undelivered):
        on_file = secret_on_file(variable, home)
    daemon, service = daemon_environment(home), reachable_service(home)
    fix = f"Put {variable}=URL in {home.secrets}, with mode 600."
    if daemon is not None and not (daemon.get(variable) or on_file):
        return Advice(
            f"This shell has {variable}, but the daemon has not, so it cannot send to {name}.", fix, True
        )
    seen_in_service = daemon is not None and service_of(home, running_daemon(home))
    if service and not (on_file or seen_in_service or service.provides(variable)):
        return Advice(
            f"This shell has {variable}, but the service has not, so it cannot send to {name}.", fix, True
        )
    if daemon is not None and (daemon.get(variable) or on_file) != os.environ[variable]:
        return Advice(
            f"The daemon has another {variable} than this shell.",
            f"If the shell's is right, put it in {home.secrets}, and stop and start the daemon.",
        )
    return None


def _note_working(home: Home, channel: str) -> None:
    if os.path.exists(home.database):
        with suppress(sqlite3.Error, OSError, Refused), closing(database.open_for_writing(home)) as db:
            database.set_fact(db, f"tested {channel}", str(time.time()))
