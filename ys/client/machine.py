"""`client.daemon`, `.service`, `.channels` and `.doctor`: ys on this machine.

Each call imports what it needs, so that asking after the daemon does not load the doctor's checks.
"""

import os
from collections.abc import Sequence
from typing import Any, Literal

from ys.client.access import Access
from ys.client.results import Result
from ys.store.home import Home


class DaemonStatus(Result, not_in_json=("changed", "outside_service")):
    """Whether a daemon runs for the home."""

    running: bool
    pid: int | None
    version: str | None
    service: str | None
    """`systemd` or `launchd`, if it runs under one."""
    changed: bool
    """Whether this call started or stopped it."""
    outside_service: bool
    """Whether it runs outside a service that is installed for its home."""


class Daemon:
    """The daemon that fires the home's schedules."""

    def __init__(self, access: Access) -> None:
        self._access = access

    def start(self) -> DaemonStatus:
        """Start it unless it is running, and return once it answers."""
        from ys.app import daemon_control
        from ys.store.schedule_file import load_schedules

        with self._access.home() as home:
            started = daemon_control.start(home)
            if broken := load_schedules(home).broken:
                self._access.warn(str(broken))
            return _daemon_status(home, started)

    def stop(self) -> DaemonStatus:
        """Stop it. Running jobs continue."""
        from ys.app import daemon_control

        with self._access.home() as home:
            return _daemon_status(home, daemon_control.stop(home))

    def status(self) -> DaemonStatus:
        """Say whether it is running."""
        with self._access.home() as home:
            return _daemon_status(home, changed=False)


def _daemon_status(home: Home, changed: bool) -> DaemonStatus:
    from ys.app.daemon_control import service_of
    from ys.service.manager import installed_for
    from ys.store.daemon_lock import running_daemon

    daemon = running_daemon(home)
    service = service_of(home, daemon)
    return DaemonStatus(
        running=bool(daemon),
        pid=daemon.pid if daemon else None,
        version=daemon.version if daemon else None,
        service=service.name if service else None,
        changed=changed,
        outside_service=bool(daemon and not service and installed_for(home.folder)),
    )


class ServiceStatus(Result, not_in_json=("daemon_running", "removed", "caveat")):
    """Whether the user service is installed for the home, and runs its daemon."""

    manager: str
    path: str
    installed: bool
    running: bool
    pid: int | None
    other_home: str | None
    """The home that the service serves instead, in words."""
    advice: list[str]
    daemon_running: bool
    """Whether the home has a daemon, whoever started it."""
    removed: bool = False
    """After `uninstall`, whether there was a service to remove."""
    caveat: str | None = None
    """After `install`, what the user must do to see desktop notifications."""


class ServiceFile(Result):
    """The unit or plist that `install` would write."""

    manager: str
    path: str
    content: str


class Service:
    """The systemd or launchd user service that keeps the daemon running."""

    def __init__(self, access: Access) -> None:
        self._access = access

    def status(self) -> ServiceStatus:
        """Say whether it is installed and running."""
        with self._access.home() as home:
            return _service_status(home)

    def file(self) -> ServiceFile:
        """Return its unit or plist, and install nothing."""
        from ys.service.definition import stable_launcher
        from ys.service.manager import platform_manager

        with self._access.home() as home:
            manager = platform_manager(os.environ)
            content = manager.render(stable_launcher(), home.folder)
        return ServiceFile(manager=manager.name, path=str(manager.path), content=content)

    def install(self) -> ServiceStatus:
        """Install and start it, and return once its daemon answers."""
        from ys.app import service
        from ys.app.channels import desktop_caveat
        from ys.app.doctor.surroundings import shell_advice

        with self._access.home() as home:
            service.install(home)
            return _service_status(home, shell_advice(home), caveat=desktop_caveat(home))

    def uninstall(self) -> ServiceStatus:
        """Stop it and remove it. Another home's service is left alone."""
        from ys.app import service

        with self._access.home() as home:
            return _service_status(home, removed=service.uninstall(home))

    def stop_runs(self) -> list[str]:
        """Interrupt every running job, wait for them to end, and return the runs' ids."""
        from ys.app import daemon_control

        with self._access.home() as home:
            return daemon_control.stop_runs(home)


def _service_status(home: Home, more_advice: Sequence[Any] = (), **more: Any) -> ServiceStatus:
    from ys.app import service

    found = service.status(home)
    return ServiceStatus(
        manager=found.manager.name,
        path=str(found.manager.path),
        installed=found.installed,
        running=found.running,
        pid=found.daemon.pid if found.daemon and found.running else None,
        other_home=found.other_home,
        advice=[f"{each.message} {each.fix}" for each in (*found.advice, *more_advice)],
        daemon_running=bool(found.daemon),
        **more,
    )


class ChannelTest(Result, not_in_json=("caveat",)):
    """What became of a test message."""

    channel: str
    delivered: bool | None
    """None if it was sent, but its arrival cannot be confirmed."""
    error: str | None
    caveat: str | None
    """Why it may not have been shown, though it was sent."""


class Channels:
    """The notification channels of config.toml."""

    def __init__(self, access: Access) -> None:
        self._access = access

    def test(self, channel: str | None = None) -> list[ChannelTest]:
        """Send a message to one channel, or to each on the default route, and wait for the outcomes."""
        from ys.app.channels import send_test

        with self._access.session() as session:
            return [
                ChannelTest(channel=name, delivered=None if caveat else not error, error=error, caveat=caveat)
                for name, error, caveat in send_test(session, channel)
            ]


class Finding(Result):
    """One thing that the doctor found."""

    level: Literal["ok", "warning", "problem"]
    message: str
    fix: str | None
    area: str
    schedules: tuple[str, ...]
    """The names of the schedules that it is about."""


class Diagnosis(Result):
    """All that the doctor found."""

    ok: bool
    """Whether there is no problem. There may be warnings."""
    findings: list[Finding]


class Doctor:
    """The checks of a home and its surroundings."""

    def __init__(self, access: Access) -> None:
        self._access = access

    def check(self, *, restore: bool = False) -> Diagnosis:
        """Check everything. With `restore`, first put the last good schedules.json back if it is broken."""
        from ys.app.doctor import examine

        with self._access.home() as home:
            findings = [Finding(**each._asdict()) for each in examine(home, restore)]
        return Diagnosis(ok=all(each.level != "problem" for each in findings), findings=findings)
