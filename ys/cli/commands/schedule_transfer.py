"""`ys schedule import` and `export`."""

from __future__ import annotations

import sys
from collections import Counter
from typing import TYPE_CHECKING

import click

from ys.cli.common import json_option, open_session
from ys.cli.host import addressed
from ys.cli.render.output import say, show_json, warn, write_bytes
from ys.errors import BadValue
from ys.text import plural, quoted

if TYPE_CHECKING:
    from ys.app.transfer.importer import Arrival

_FILE = click.Path(exists=True, dir_okay=False, allow_dash=True)


@click.command()
@click.option("--json", is_flag=True, expose_value=False, help="The same: an export is always JSON.")
def export() -> None:
    """Print the schedules as JSON, for `ys schedule import` to read. History is left out.

    \b
    Examples:
      ys schedule export > saved.json
      ys schedule export | ys --host box schedule import -
    """
    from ys.app.transfer import export_file

    write_bytes(export_file.export(open_session()))


@click.command("import")
@click.argument("file", type=_FILE, required=False)
@click.option("--crontab", type=_FILE, metavar="FILE", help="Make one schedule of each job in this crontab.")
@click.option("--system", is_flag=True, help="The crontab has a user column, as /etc/crontab does.")
@click.option("--enable", is_flag=True, help="Switch the crontab's jobs on, also those imported before.")
@click.option(
    "--if-missed",
    type=click.Choice(["skip", "once", "all"], case_sensitive=False),
    help="For the crontab's times that pass during sleep (skip, as cron does).",
)
@click.option("--dry-run", is_flag=True, help="Show what would be imported, but save nothing.")
@json_option
def import_(
    file: str | None,
    crontab: str | None,
    system: bool,
    enable: bool,
    if_missed: str | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Read schedules from an export, a schedules.json or a crontab. FILE may be - for stdin.

    It is all or nothing, and safe to repeat. An entry replaces the schedule of its name, and arrives off if
    it cannot run here. A crontab is never changed, and its jobs arrive off so that nothing runs twice.

    \b
    Examples:
      ys schedule import saved.json
      crontab -l | ys schedule import --crontab -
      ys schedule import --crontab /etc/cron.d/reports --system --dry-run
    """
    from ys.app.transfer.crontab import import_crontab
    from ys.app.transfer.export_file import import_schedules
    from ys.core.crontab import SIZE_LIMIT as CRONTAB_LIMIT
    from ys.store.schedule_file import SIZE_LIMIT

    path = file or crontab
    if not path or (file and crontab):
        raise BadValue("Give one file to import: FILE for an export, or --crontab FILE. - is stdin.")
    for flag, given in {"--system": system, "--enable": enable, "--if-missed": if_missed}.items():
        if given and not crontab:
            raise BadValue(f"{flag} goes with --crontab. An export has its own settings.")
    source = "stdin" if path == "-" else path
    content = _read(path, CRONTAB_LIMIT if crontab else SIZE_LIMIT)
    session = open_session()
    if crontab:
        arrivals = import_crontab(session, content, source, system, enable, if_missed, dry_run)
    else:
        arrivals = import_schedules(session, content, source, dry_run)

    if as_json:
        synced = {"daemon_synced": session.daemon_synced}
        show_json([each.view.to_json() | {"imported": each.outcome} | synced for each in arrivals])
    else:
        _show_arrivals(arrivals, dry_run)
    sys.stdout.flush()
    if not arrivals:
        what = "jobs" if crontab else "schedules"
        say(f"There are no {what} in {source if path == '-' else quoted(source)}, so nothing was imported.")
        return
    say(_summary(arrivals, dry_run))
    if crontab and not dry_run:
        say(addressed(_next_steps(arrivals)))
    if not dry_run and any(each.view.enabled for each in arrivals):
        warn(session.daemon_note())


def _read(path: str, limit: int) -> bytes:
    from ys.system.files import read_bounded

    if path in ("-", "/dev/stdin"):
        return sys.stdin.buffer.read(limit + 1)
    try:
        return read_bounded(path, limit, allow_pipe=True)
    except OSError as error:
        raise BadValue(f"{quoted(path)} cannot be read: {error.strerror}.") from None


def _show_arrivals(arrivals: list[Arrival], dry_run: bool) -> None:
    from ys.cli.render.table import Cell, Column, Part, show_table
    from ys.cli.render.words import state_cell

    verbs = {"added": "would add", "changed": "would change"} if dry_run else {}
    rows: list[list[Cell]] = [
        [
            Part(view.item.name, "bold"),
            view.item.schedule.target.summary() if view.item.schedule else "-",
            view.when or "-",
            state_cell(view.state.word, view.state.attention),
            verbs.get(outcome, outcome),
        ]
        for view, outcome, _ in arrivals
    ]
    show_table(
        [Column("NAME", 16), Column("WHAT", 12), Column("WHEN", 22), Column("STATE"), Column("")], rows
    )


def _summary(arrivals: list[Arrival], dry_run: bool) -> str:
    counts = Counter(each.outcome for each in arrivals)
    parts = ", ".join(
        f"{count:,} {'to be ' if dry_run and outcome != 'unchanged' else ''}{outcome}"
        for outcome, count in counts.items()
    )
    return f"{plural(len(arrivals), 'schedule')}: {parts}.{' Nothing was saved.' if dry_run else ''}"


def _next_steps(arrivals: list[Arrival]) -> str:
    from ys.engine.alerts import command

    off = [each.view.item.name for each in arrivals if not each.view.enabled and not each.obstacle]
    steps = []
    if off:
        steps += [
            f"Try one: {command('run', off[0])} --wait",
            f"Switch them on: repeat this import with --enable. For one: {command('resume', off[0])}",
        ]
    steps += [
        "Take the jobs that are on out of the crontab, or they run twice: crontab -e",
        "Keep ys running, also after a restart: ys service install",
    ]
    head = "Jobs arrive off, as cron still runs them. Next:" if off else "The crontab is untouched. Next:"
    return "\n".join([head, *(f"  {number}. {step}" for number, step in enumerate(steps, 1))])
