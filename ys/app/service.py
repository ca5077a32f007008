"""Handing the daemon to the user's service manager, and taking it back."""

import os
from contextlib import suppress
from typing import NamedTuple

from ys.app import daemon_control
from ys.errors import Refused
from ys.service.definition import Advice, Definition, refuse_another_home, stable_launcher
from ys.service.manager import Manager, find_manager, installed_for
from ys.store.daemon_lock import DaemonInfo, running_daemon
from ys.store.home import Home


class ServiceState(NamedTuple):
    """How the service and a home's daemon stand."""

    manager: Manager
    installed: bool
    """For this home."""
    other_home: str | None
    """The home that the service serves instead, in words."""
    daemon: DaemonInfo | None
    """This home's, whoever started it."""
    running: bool
    """Whether that daemon is the service's."""
    advice: list[Advice]


def status(home: Home) -> ServiceState:
    """Look at the service, as it concerns this home."""
    manager, daemon = find_manager(os.environ), running_daemon(home)
    if installed_for(home.folder):
        return ServiceState(
            manager, True, None, daemon, bool(daemon and manager.runs(daemon.pid)), manager.advice()
        )
    other = manager.definition()
    served = other.variables.get("YS_HOME", "your usual home") if other else None
    return ServiceState(manager, False, served, daemon, False, [])


def install(home: Home) -> None:
    """Install the service, and return once its daemon answers. If it does not, put back what there was."""
    manager, launcher = find_manager(os.environ), stable_launcher()
    before = manager.definition()
    refuse_another_home(before, home.folder, os.environ)
    manager.render(launcher, home.folder)  # whatever can be refused is, before a daemon is stopped
    home.prepare()
    had_daemon = running_daemon(home) is not None
    try:
        daemon_control.stop(home)
        _hand_over(manager, launcher, home)
    except Refused as error:
        raise Refused(str(error), f"\n{_roll_back(manager, before, launcher, home, had_daemon)}") from None
    except KeyboardInterrupt:
        _roll_back(manager, before, launcher, home, had_daemon)
        raise


def _hand_over(manager: Manager, launcher: list[str], home: Home) -> None:
    manager.install(launcher, home.folder)
    daemon_control.await_ready(home, "To see why, run it in the foreground: ys daemon")


def _roll_back(
    manager: Manager, before: Definition | None, tried: list[str], home: Home, had_daemon: bool
) -> str:
    """Undo a failed install, and say how things stand."""
    if before and before.argv[:-1] != tried:
        with suppress(Refused):
            _hand_over(manager, before.argv[:-1], home)
            return "The service runs as it did before."
    with suppress(Refused):
        if before:
            manager.stop()
        elif manager.definition():
            manager.uninstall()
    if not had_daemon:
        return "No daemon is running. To start one without the service: " + (
            "ys service uninstall; ys daemon start" if before else "ys daemon start"
        )
    try:
        daemon = running_daemon(home) or daemon_control.start_detached(home)
    except Refused as error:
        return f"No daemon is running, so nothing will fire. {error}"
    return f"A daemon runs without the service (process {daemon.pid}), so schedules still fire."


def uninstall(home: Home) -> bool:
    """Remove this home's service, and say whether there was one. Another home's is left alone."""
    manager = find_manager(os.environ)
    damaged = manager.definition() is None and manager.path.is_file()
    if not (damaged or installed_for(home.folder)):
        return False
    manager.uninstall()
    return True
