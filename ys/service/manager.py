"""The service manager of this machine."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from ys.errors import Refused
from ys.service.definition import Advice, ServiceSpec, home_variables, same_home


class Manager(Protocol):
    """The operations that systemd and launchd have in common.

    `home` is always the YS_HOME folder, or None for the platform's usual folders.

    A call that fails raises `Refused`.
    """

    name: str
    path: Path
    """The unit or plist file."""

    def render(self, launcher: list[str], home: str | None) -> str:
        """Return the text of the unit or plist."""

    def definition(self) -> ServiceSpec | None:
        """Read the installed file, whichever home it serves."""

    def check_running(self) -> None:
        """Raise Refused unless the manager can be reached."""

    def install(self, launcher: list[str], home: str | None) -> None:
        """Write the file, enable the service and start it afresh. Refused if it serves another home."""

    def uninstall(self) -> None:
        """Stop the service, disable it and remove its files."""

    def start(self) -> None:
        """Start the daemon, unless it is running."""

    def stop(self) -> None:
        """Stop the daemon until the next `start` or login. Running jobs continue."""

    def active(self) -> bool:
        """Say whether the manager runs the daemon, or is about to start it again."""

    def runs(self, pid: int | None) -> bool:
        """Say whether the daemon with this process id is the service's."""

    def provides(self, variable: str) -> bool:
        """Say whether a daemon that the service starts has this variable."""

    def advice(self) -> list[Advice]:
        """List what could keep an installed service from running, each with its fix."""

    def protect_log(self) -> None:
        """Make the daemon's log readable by its user alone."""


def platform_manager(env: Mapping[str, str]) -> Manager:
    """Return the manager for this kind of system, running or not: enough to render and read its file."""
    system: str = sys.platform
    if system == "linux":
        from ys.service.systemd import Systemd

        return Systemd(env)
    if system == "darwin":
        from ys.service.launchd import Launchd

        return Launchd(env)
    if system in ("win32", "cygwin"):
        raise Refused(
            "On Windows, ys needs WSL.", "Install it with `wsl --install`, and install ys inside it."
        )
    raise Refused(
        f"ys has no service for this system ({system}), only for systemd and launchd.",
        "The daemon still runs: put `ys daemon start` in your login script.",
    )


def find_manager(env: Mapping[str, str]) -> Manager:
    """Return the manager, or raise Refused if it does not answer."""
    manager = platform_manager(env)
    manager.check_running()
    return manager


def installed_for(home: str | None, env: Mapping[str, str] = os.environ) -> Manager | None:
    """Return the manager if its service is installed for this home. Reads one file and runs nothing."""
    try:
        manager = platform_manager(env)
    except Refused:
        return None
    installed = manager.definition()
    return manager if installed and same_home(installed.variables, home_variables(home, env), env) else None


def served_home(manager: Manager) -> str | None:
    """Name the home that the service is installed for, in words, or return None if there is no service."""
    installed = manager.definition()
    return installed.variables.get("YS_HOME", "your usual home") if installed else None
