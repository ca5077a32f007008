"""`ys service`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from ys.cli.common import json_option, open_client
from ys.cli.render.output import report, say, show_json, warn
from ys.text import plural

if TYPE_CHECKING:
    from ys.client.service import ServiceStatus


@click.group("service")
def group() -> None:
    """Keep the daemon running as a user service.

    systemd or launchd then starts it at login, and again if it dies. This needs no root.
    The service serves one home, and other homes ignore it.
    """


def _report(status: ServiceStatus, as_json: bool, text: str) -> None:
    report(status, as_json, text)
    for line in status.advice:
        warn(line)


def _in_words(status: ServiceStatus) -> str:
    if status.other_home:
        return f"No service is installed for this home. The one that there is serves {status.other_home}."
    if not status.installed:
        return "No service is installed. To install it: ys service install"
    if not status.daemon_running:
        state = "is installed, but not running. To start it: ys daemon start"
    elif status.running:
        state = f"is installed and running (process {status.pid})."
    else:
        state = "is installed, but the daemon runs outside it. To hand it over: ys service install"
    return f"The {status.manager} service {state}\nIts file is {status.path}"


@group.command()
@click.option("--print", "only_print", is_flag=True, help="Only show the daemon's unit or plist.")
@json_option
def install(only_print: bool, as_json: bool) -> None:
    """Install and start it, and return once the daemon answers.

    It takes over from a daemon that is running, whose runs go on. It can be run again at any time.
    """
    service = open_client().service
    if not only_print:
        status = service.install()
        _report(status, as_json, _in_words(status))
        warn(status.caveat)
    elif as_json:
        show_json(service.file())
    else:
        click.echo(service.file().content, nl=False)


@group.command()
@json_option
def uninstall(as_json: bool) -> None:
    """Stop it and remove it. Schedules and history stay, and runs go on."""
    status = open_client().service.uninstall()
    absent = _in_words(status) if status.other_home else "No service was installed."
    _report(status, as_json, "The service is removed." if status.removed else absent)
    if status.removed and not status.daemon_running:
        say("No daemon is running, so nothing will fire. Start one: ys daemon start")


@group.command("stop-runs")
@json_option
def stop_runs(as_json: bool) -> None:
    """Send TERM to every running job, and wait for them to end.

    systemd calls this at logout and shutdown. The runs are recorded as interrupted.
    """
    stopped = open_client().service.stop_runs()
    report({"stopped": stopped}, as_json, f"Stopped {plural(len(stopped), 'run')}")


@group.command()
@json_option
def status(as_json: bool) -> None:
    """Say whether it is installed and running, and exit 1 if not."""
    found = open_client().service.status()
    _report(found, as_json, _in_words(found))
    if not found.running:
        sys.exit(1)
