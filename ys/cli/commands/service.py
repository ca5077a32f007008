"""`ys service`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from ys.cli.common import current_home, json_option
from ys.cli.render.output import say, show, show_json, warn

if TYPE_CHECKING:
    from ys.app.service import Status


@click.group("service")
def group() -> None:
    """Keep the daemon running as a user service.

    systemd or launchd then starts it at login, and again if it dies. This needs no root.
    The service serves one home, and other homes ignore it.
    """


def _report(status: Status, as_json: bool, text: str) -> None:
    advice = [f"{each.message} {each.fix}" for each in status.advice]
    if as_json:
        show_json(
            {
                "manager": status.manager.name,
                "path": str(status.manager.path),
                "installed": status.installed,
                "running": status.running,
                "pid": status.daemon.pid if status.daemon and status.running else None,
                "other_home": status.other_home,
                "advice": advice,
            }
        )
    else:
        show(text)
    for line in advice:
        warn(line)


def _in_words(status: Status) -> str:
    if status.other_home:
        return f"No service is installed for this home. The one that there is serves {status.other_home}."
    if not status.installed:
        return "No service is installed. To install it: ys service install"
    if not status.daemon:
        state = "is installed, but not running. To start it: ys daemon start"
    elif status.running:
        state = f"is installed and running (process {status.daemon.pid})."
    else:
        state = "is installed, but the daemon runs outside it. To hand it over: ys service install"
    return f"The {status.manager.name} service {state}\nIts file is {status.manager.path}"


@group.command()
@click.option("--print", "only_print", is_flag=True, help="Only show the daemon's unit or plist.")
@json_option
def install(only_print: bool, as_json: bool) -> None:
    """Install and start it, and return once the daemon answers.

    It takes over from a daemon that is running, whose runs go on. It can be run again at any time.
    """
    from ys.app import service

    home = current_home()
    if only_print:
        manager, text = service.rendered(home)
        if as_json:
            show_json({"manager": manager.name, "path": str(manager.path), "content": text})
        else:
            click.echo(text, nl=False)
        return
    from ys.app.channels import desktop_caveat
    from ys.app.doctor.surroundings import left_in_the_shell

    service.install(home)
    status = service.status(home)
    _report(status._replace(advice=status.advice + left_in_the_shell(home)), as_json, _in_words(status))
    warn(desktop_caveat(home))


@group.command()
@json_option
def uninstall(as_json: bool) -> None:
    """Stop it and remove it. Schedules and history stay, and runs go on."""
    from ys.app import service

    home = current_home()
    removed = service.uninstall(home)
    status = service.status(home)
    absent = _in_words(status) if status.other_home else "No service was installed."
    _report(status, as_json, "The service is removed." if removed else absent)
    if removed and not status.daemon:
        say("No daemon is running, so nothing will fire. Start one: ys daemon start")


@group.command("stop-runs")
@json_option
def stop_runs(as_json: bool) -> None:
    """Send TERM to every running job, and wait for them to end.

    systemd calls this at logout and shutdown. The runs are recorded as interrupted.
    """
    from ys.app import daemon_control
    from ys.text import plural

    stopped = daemon_control.stop_runs(current_home())
    if as_json:
        show_json({"stopped": stopped})
    else:
        show(f"Stopped {plural(len(stopped), 'run')}")


@group.command()
@json_option
def status(as_json: bool) -> None:
    """Say whether it is installed and running, and exit 1 if not."""
    from ys.app import service

    found = service.status(current_home())
    _report(found, as_json, _in_words(found))
    if not found.running:
        sys.exit(1)
