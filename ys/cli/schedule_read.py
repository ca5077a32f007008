"""`ys schedule list`, `show`, `preview`, `runs` and `logs`. None of them changes anything."""

import time
from itertools import islice
from typing import Any

import click

from ys.cli.common import follow_option, json_option, limit_option, open_session, schedule_argument
from ys.cli.flags import WHEN, JobCommand, flag_options
from ys.cli.given import changes_from
from ys.cli.output import say, show, show_json, warn
from ys.core.errors import BadValue, Refused
from ys.core.text import quoted

PREVIEW_LIMIT = 10_000


@click.command("list")
@click.option("--attention", is_flag=True, help="Only those that need attention.")
@json_option
def list_(attention: bool, as_json: bool) -> None:
    """List schedules, soonest first."""
    from ys.app.views import all_views
    from ys.cli.schedule_tables import show_schedules
    from ys.store.presence import running_daemon

    session = open_session()
    turn = session.reading()
    views = all_views(turn)
    shown = [view for view in views if view.state.attention or not attention]
    if as_json:
        show_json([view.to_json() for view in shown])
    elif views:
        show_schedules(shown, len(views), turn)
    else:
        say("No schedules yet. Add one, as in: ys schedule add --daily 02:00 -- ./backup.sh")
    if any(view.enabled for view in views) and not running_daemon(session.home):
        warn(session.daemon_note())


@click.command("show")
@schedule_argument
@json_option
def show_(reference: str, as_json: bool) -> None:
    """Show a schedule's settings, next times and recent history."""
    from ys.app.views import view_of
    from ys.cli.schedule_tables import show_schedule

    turn = open_session().reading()
    view = view_of(turn, turn.book.find(reference))
    if as_json:
        show_json(view.to_json(5))
    else:
        show_schedule(view, turn)


@click.command(cls=JobCommand)
@flag_options(WHEN)
@click.option("--after", metavar="TIME", help="Take this time for now.")
@click.option("--count", type=int, default=5, metavar="N", help="How many times to show (5).")
@json_option
def preview(after: str | None, count: int, as_json: bool, **values: Any) -> None:
    """Show a timing in words and its next times, and save nothing.

    \b
    Example:
      ys schedule preview --cron "0 9 * * mon-fri" --tz europe/paris
    """
    from ys.app.preview import preview_timing
    from ys.cli.wording import both

    if not 1 <= count <= PREVIEW_LIMIT:
        raise BadValue(f"--count {count} is out of range. The limit is from 1 to {PREVIEW_LIMIT:,}.")
    found = preview_timing(changes_from(values), after)
    times = list(islice(found.times, count))
    if as_json:
        show_json(found.to_json(times))
    else:
        lines = [f"  {both(due, found.zone, found.now)}" for due in times]
        show("\n".join([f"{found.when}, {found.timezone}", *lines]))
    for note in found.notes:
        warn(note)


@click.command()
@schedule_argument
@limit_option(10)
@json_option
def runs(reference: str, limit: int, as_json: bool) -> None:
    """Show what became of each due time, newest first."""
    from ys.app.views import entry_json
    from ys.cli.run_tables import show_entries
    from ys.engine.observe import current
    from ys.store import entries

    session = open_session()
    item = session.book.find(reference)
    zone = item.schedule.zone(session.zone) if item.schedule else session.zone
    history = [current(session.home, entry) for entry in entries.of_schedule(session.db, item.id, limit)]
    if as_json:
        show_json([entry_json(entry, zone) for entry in history])
    elif history:
        show_entries(history, zone, time.time())
    else:
        say(f"{item.name} has no history yet.")


@click.command()
@schedule_argument
@follow_option
@json_option
def logs(reference: str, follow: bool, as_json: bool) -> None:
    """Print the output of the newest run."""
    from ys.cli.run_wait import print_output
    from ys.engine.telling import command
    from ys.store import entries

    session = open_session()
    item = session.book.find(reference)
    entry = entries.newest_run(session.db, item.id)
    if entry is None:
        raise Refused(f"{quoted(item.name)} has not run yet. To run it now: {command('run', item.name)}")
    print_output(session, entry.id, follow, as_json)
