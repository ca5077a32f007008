"""The methods of `ys.Client` for bringing in schedules from elsewhere."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ys.client.access import Part, checks_arguments
from ys.client.results import Imported
from ys.errors import BadValue, option_name


@checks_arguments
class ImportCalls(Part):
    """The part of `Client` that imports schedules."""

    def import_(
        self,
        file: str | os.PathLike[str] | None = None,
        *,
        crontab: str | os.PathLike[str] | None = None,
        systemd: Iterable[str | os.PathLike[str]] | None = None,
        launchd: Iterable[str | os.PathLike[str]] | None = None,
        system: bool = False,
        enable: bool = False,
        if_missed: str | None = None,
        dry_run: bool = False,
    ) -> list[Imported]:
        """Read schedules from an exported `file`, a `crontab`, `systemd` timers or `launchd` plists.

        It is all or nothing. `-` is stdin.
        """
        from ys.app.transfer.crontab import import_crontab
        from ys.app.transfer.export_file import import_schedules
        from ys.app.transfer.file_kind import refuse_other_kind
        from ys.app.transfer.timed_jobs import import_jobs
        from ys.client.describe import describe_change

        with self._access.session() as session:
            timers, plists = _paths(systemd, "systemd"), _paths(launchd, "launchd")
            flags = f"{option_name('crontab')}, {option_name('systemd')} or {option_name('launchd')}"
            if sum(map(bool, (file, crontab, timers, plists))) != 1:
                raise BadValue(f"Give one file to import: FILE for an export, or else {flags}. - is stdin.")
            if one := file or crontab:
                refuse_other_kind(os.fspath(one), "crontab" if crontab else "file")
            if system and not crontab:
                raise BadValue(
                    f"{option_name('system')} goes with {option_name('crontab')}.", option="system"
                )
            if crontab:
                imported = import_crontab(session, os.fspath(crontab), system, enable, if_missed, dry_run)
            elif file:
                if enable or if_missed:
                    key = "enable" if enable else "if_missed"
                    cause = f"{option_name(key)} goes with {flags}."
                    raise BadValue(f"{cause} An export has its own settings.", option=key)
                imported = import_schedules(session, os.fspath(file), dry_run)
            elif timers:
                from ys.app.transfer.systemd.reader import read_systemd

                imported = import_jobs(session, read_systemd, timers, enable, if_missed, dry_run)
            else:
                from ys.app.transfer.launchd import read_launchd

                imported = import_jobs(session, read_launchd, plists, enable, if_missed, dry_run)
            return [
                describe_change(Imported, session, view, imported=outcome, obstacle=obstacle)
                for view, outcome, obstacle in imported
            ]


def _paths(given: object, key: str) -> list[str]:
    """List the files of an argument that takes one or several."""
    if given is None:
        return []
    files = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    paths = [os.fspath(file) for file in files if isinstance(file, str | os.PathLike)]
    if len(paths) != len(files):
        raise BadValue(f"{key} must be a list of paths.", option=key)
    return paths
