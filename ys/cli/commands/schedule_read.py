"""`ys schedule list`, `show`, `preview`, `runs`, `logs` and `examples`. None of them changes anything."""

from __future__ import annotations

import time
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from ys.cli.common import follow_option, json_option, limit_option, open_session, schedule_argument
from ys.cli.options import WHEN, JobCommand, changes_from, flag_options
from ys.cli.render.output import say, show, show_json, warn
from ys.cli.render.table import Column, Part, show_fields, show_table
from ys.errors import BadValue, Refused
from ys.text import quoted

if TYPE_CHECKING:
    from ys.agents import Example

PREVIEW_LIMIT = 10_000


@click.command("list")
@click.option("--attention", is_flag=True, help="Only those that need attention.")
@json_option
def list_(attention: bool, as_json: bool) -> None:
    """List schedules, soonest first."""
    from ys.app.schedules.views import all_views
    from ys.cli.render.schedules import show_schedules
    from ys.store.daemon_lock import running_daemon

    session = open_session()
    ctx = session.reading()
    views = all_views(ctx)
    shown = [view for view in views if view.state.attention or not attention]
    if as_json:
        show_json([view.to_json() for view in shown])
    elif views:
        show_schedules(shown, len(views), ctx)
    else:
        say("No schedules yet. Add one, as in: ys schedule add --daily 02:00 -- ./backup.sh")
    if any(view.enabled for view in views) and not running_daemon(session.home):
        warn(session.daemon_note())


@click.command("show")
@schedule_argument
@json_option
def show_(reference: str, as_json: bool) -> None:
    """Show a schedule's settings, next times and recent history."""
    from ys.app.schedules.views import view_of
    from ys.cli.render.schedules import show_schedule

    ctx = open_session().reading()
    view = view_of(ctx, ctx.schedules.find(reference))
    if as_json:
        show_json(view.to_json(5))
    else:
        show_schedule(view, ctx)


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
    from ys.app.schedules.preview import preview_timing
    from ys.cli.render.words import both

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
    from ys.app.schedules.views import entry_json
    from ys.cli.render.runs import show_entries
    from ys.engine.inspection import current
    from ys.store import entries

    session = open_session()
    item = session.schedules.find(reference)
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
    from ys.cli.commands.run_wait import print_output
    from ys.engine.alerts import command
    from ys.store import entries

    session = open_session()
    item = session.schedules.find(reference)
    entry = entries.newest_run(session.db, item.id)
    if entry is None:
        raise Refused(f"{quoted(item.name)} has not run yet. To run it now: {command('run', item.name)}")
    print_output(session, entry.id, follow, as_json)


@click.command()
@click.argument("name", required=False)
@json_option
def examples(name: str | None, as_json: bool) -> None:
    """List ready-made agent tasks, or show one with its tools and prompt.

    \b
    Examples:
      ys schedule examples release-notes
      ys schedule add --example release-notes --weekly thu 17:00
    """
    from ys.agents import EXAMPLES, example

    if name is not None:
        _show_one(_document(example(name)), as_json)
    elif as_json:
        show_json([_document(each) for each in EXAMPLES])
    else:
        show_table(
            [Column("NAME"), Column("WHEN"), Column("WHAT", 20)],
            [[Part(each.name, "bold"), _document(each)["when"], each.summary] for each in EXAMPLES],
        )
        say("To read one: ys schedule examples NAME\nTo use one:  ys schedule add --example NAME", "dim")


def _document(example: Example) -> dict[str, Any]:
    from zoneinfo import ZoneInfo

    from ys.core.times.timing import Timing

    return {
        "name": example.name,
        "summary": example.summary,
        "when": Timing.from_json(dict(example.timing)).in_words(ZoneInfo("UTC")),
        "timing": dict(example.timing),
        "allow_tool": list(example.tools),
        "prompt": example.prompt,
    }


def _show_one(document: dict[str, Any], as_json: bool) -> None:
    if as_json:
        show_json(document)
        return
    tools = ", ".join(document["allow_tool"])
    show_fields([*((key, document[key]) for key in ("name", "summary", "when")), ("allow-tool", tools)])
    show(f"\n{document['prompt']}")
