"""`ys schedule import`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from ys.cli.common import json_option, open_client
from ys.cli.host import addressed
from ys.cli.render.output import say, show_json, warn
from ys.text import quoted

if TYPE_CHECKING:
    from ys.client import Imported

_FILE = click.Path(exists=True, dir_okay=False, allow_dash=True)
_ANY_PATH = click.Path(allow_dash=True)  # the instance of a template has no file of its own
_LEAVING = {
    "cron": ("The crontab is", "Take the jobs that are on out of the crontab", "crontab -e"),
    "systemd": (
        "The units are",
        "Stop the timers of those that are on",
        "systemctl --user disable --now NAME.timer (for a system timer, sudo and no --user)",
    ),
    "launchd": (
        "The plists are",
        "Unload the jobs that are on",
        "launchctl unload -w FILE",
    ),
}
"""For each scheduler: what was read, what to do so that it stops running the jobs, and the command."""


@click.command("import")
@click.argument("files", type=_ANY_PATH, nargs=-1, metavar="[FILE]")
@click.option("--crontab", type=_FILE, metavar="FILE", help="Make one schedule of each job in this crontab.")
@click.option(
    "--systemd",
    type=_ANY_PATH,
    multiple=True,
    metavar="FILE...",
    help="Read these .timer files and their services.",
)
@click.option(
    "--launchd", type=_ANY_PATH, multiple=True, metavar="FILE...", help="Read these launchd plists."
)
@click.option("--system", is_flag=True, help="The crontab has a user column, as /etc/crontab does.")
@click.option("--enable", is_flag=True, help="Switch the jobs on, also those imported before.")
@click.option(
    "--if-missed",
    type=click.Choice(["skip", "once", "all"], case_sensitive=False),
    help="For the jobs' times that pass during sleep (for a crontab: skip, as cron does).",
)
@click.option("--dry-run", is_flag=True, help="Show what would be imported, but save nothing.")
@json_option
def import_(
    files: tuple[str, ...],
    crontab: str | None,
    systemd: tuple[str, ...],
    launchd: tuple[str, ...],
    system: bool,
    enable: bool,
    if_missed: str | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Read schedules from an export, a crontab, timers or plists. FILE may be - for stdin.

    It is all or nothing, and safe to repeat. An entry replaces the schedule of its name, and arrives off if
    it cannot run here. Another scheduler's files are never changed, and their jobs arrive off so that
    nothing runs twice.

    \b
    Examples:
      ys schedule import saved.json
      crontab -l | ys schedule import --crontab -
      ys schedule import --crontab /etc/cron.d/reports --system --dry-run
      ys schedule import --systemd ~/.config/systemd/user/*.timer
      ys schedule import --launchd ~/Library/LaunchAgents/local.backup.plist
    """
    # An option takes one value, so the rest of a shell's glob arrives as arguments.
    if systemd:
        systemd, files = systemd + files, ()
    elif launchd:
        launchd, files = launchd + files, ()
    elif len(files) > 1:
        raise click.UsageError("Give one file. Several timers need --systemd, and several plists --launchd.")
    file = files[0] if files else None
    imported = open_client().import_(
        file,
        crontab=crontab,
        systemd=systemd,
        launchd=launchd,
        system=system,
        enable=enable,
        if_missed=if_missed,
        dry_run=dry_run,
    )
    if as_json:
        show_json(imported)
    else:
        _show_imported(imported, dry_run)
    sys.stdout.flush()
    if not imported:
        what, path = ("jobs", crontab) if crontab else ("schedules", file)
        say(f"There are no {what} in {'stdin' if path == '-' else quoted(path)}, so nothing was imported.")
        return
    say(_summary(imported, dry_run))
    if not file and not dry_run:
        say(addressed(_next_steps(imported, "cron" if crontab else "systemd" if systemd else "launchd")))
    if not dry_run and any(each.enabled for each in imported):
        warn(imported[0].daemon_note)


def _show_imported(imported: list[Imported], dry_run: bool) -> None:
    from ys.cli.render.table import Cell, Column, Part, on_terminal, show_table
    from ys.cli.render.words import state_cell

    verbs = {"added": "would add", "changed": "would change"} if dry_run else {}
    rows: list[list[Cell]] = [
        [
            Part(each.name, "bold"),
            each.summary or "-",
            (each.when_words if on_terminal() else each.when) or "-",
            state_cell(each.state, each.attention),
            verbs.get(each.imported, each.imported),
        ]
        for each in imported
    ]
    show_table(
        [Column("NAME", 16), Column("WHAT", 12), Column("WHEN", 22), Column("STATE"), Column("")], rows
    )


def _summary(imported: list[Imported], dry_run: bool) -> str:
    from ys.cli.render.words import count_changes

    text = count_changes("schedule", [each.imported for each in imported], dry_run)
    return f"{text} Nothing was saved." if dry_run else text


def _next_steps(imported: list[Imported], scheduler: str) -> str:
    source, leave, how = _LEAVING[scheduler]
    off = [each for each in imported if not each.enabled and not each.obstacle]
    steps = []
    if off:
        steps += [
            f"Try one: {off[0].command_line('run')} --wait",
            f"Switch them on: repeat this import with --enable. For one: {off[0].command_line('resume')}",
        ]
    steps += [
        f"{leave}, or they run twice: {how}",
        "Keep ys running, also after a restart: ys service install",
    ]
    head = f"Jobs arrive off, as {scheduler} still runs them. Next:" if off else f"{source} untouched. Next:"
    return "\n".join([head, *(f"  {number}. {step}" for number, step in enumerate(steps, 1))])
