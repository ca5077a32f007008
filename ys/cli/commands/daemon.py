"""`ys daemon`."""

import sys

import click

from ys import __version__
from ys.cli.common import current_home, json_option
from ys.cli.render.output import show, show_json, warn

NOT_RUNNING = 3


@click.group("daemon", invoke_without_command=True)
@click.pass_context
def group(ctx: click.Context) -> None:
    """Run, start or stop the daemon that fires schedules.

    On its own, `ys daemon` runs in the foreground. There is one daemon for each home.
    """
    if ctx.invoked_subcommand is None:
        from ys.daemon.loop import serve
        from ys.service.manager import installed_for

        home = current_home()
        if service := installed_for(home.folder):
            service.protect_log()  # launchd makes a deleted one again, readable by all
        serve(home)


def _report(as_json: bool, text: str) -> bool:
    from ys.app.daemon_control import service_of
    from ys.service.manager import installed_for
    from ys.store.daemon_lock import running_daemon

    home = current_home()
    daemon = running_daemon(home)
    service = service_of(home, daemon)
    if as_json:
        facts = {"pid": daemon and daemon.pid, "version": daemon and daemon.version}
        show_json({"running": bool(daemon), **facts, "service": service.name if service else None})
    else:
        show(
            text
            + (f" (process {daemon.pid}{f', under {service.name}' if service else ''})" if daemon else "")
        )
    if daemon and not service and installed_for(home.folder):
        warn("It runs outside the service, so nothing restarts it. To hand it over: ys service install")
    if daemon and daemon.version not in (None, __version__):
        warn(f"It is ys {daemon.version}, and this is {__version__}. Stop it and start it again.")
    return bool(daemon)


@group.command()
@json_option
def start(as_json: bool) -> None:
    """Start it in the background, and return once it is ready."""
    from ys.app import daemon_control
    from ys.store.schedule_file import load_schedules

    _, started = daemon_control.start(current_home())
    _report(as_json, "The daemon has started" if started else "The daemon is already running")
    warn(str(load_schedules(current_home()).broken or ""))


@group.command()
@json_option
def stop(as_json: bool) -> None:
    """Stop it. Runs that are going go on."""
    from ys.app import daemon_control

    _report(
        as_json, "The daemon has stopped" if daemon_control.stop(current_home()) else "No daemon was running"
    )


@group.command()
@json_option
def status(as_json: bool) -> None:
    """Say whether it is running, and exit 3 if not."""
    from ys.store.daemon_lock import running_daemon

    running = running_daemon(current_home())
    if not _report(
        as_json, "The daemon is running" if running else "No daemon is running. Start one: ys daemon start"
    ):
        sys.exit(NOT_RUNNING)
