"""`ys schedule add` and `edit`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from ys.cli.common import here, json_option, open_session, revision_option, schedule_argument
from ys.cli.options import FLAGS, JobCommand, changes_from, flag_options, program_argument
from ys.cli.render.output import say, show, show_json, warn
from ys.errors import BadValue, Refused

if TYPE_CHECKING:
    from ys.app.schedules.add_edit import Saved
    from ys.app.session import Session

_dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Check it and show its times, but save nothing."
)


@click.command(cls=JobCommand)
@click.option("--name", metavar="NAME", help="Unique, in any letter case (made from what it runs).")
@flag_options(FLAGS)
@click.option("--example", metavar="NAME", help="Start from one of `ys schedule examples`.")
@click.option("--paused", is_flag=True, help="Save it switched off.")
@click.option("--replace", is_flag=True, help="Replace a different schedule of the same name.")
@_dry_run_option
@click.option("--wait", is_flag=True, help="Stay for the first run, and exit 0 only if it succeeds.")
@json_option
@program_argument
def add(
    example: str | None, paused: bool, replace: bool, dry_run: bool, wait: bool, as_json: bool, **values: Any
) -> None:
    """Check a schedule, save it, and show its next times.

    \b
    Examples:
      ys schedule add --name backup --daily 02:00 -- restic backup ~/work
      ys schedule add --command 'git fetch --all | tail -1' --every 2h
      ys schedule add --weekly mon-fri 9am --if-missed skip -- ./report.sh
    """
    from ys.app.schedules import add_edit

    if wait and (paused or dry_run):
        raise BadValue(f"--wait would never end with {'--paused' if paused else '--dry-run'}. Leave one out.")
    session, changes = open_session(), changes_from(values)
    if example is not None:
        from ys.app.schedules.add_edit import with_example

        changes = with_example(session, example, changes)
    if "workspace" not in changes:
        changes.setdefault("cwd", here())
    saved = add_edit.add(session, changes | {"enabled": not paused}, here(), replace, dry_run)
    saved = saved if dry_run else _offer_approval(session, saved)
    if not wait:
        _report(session, saved, dry_run, as_json)
        return
    say(_summary(saved, dry_run))
    _stay_for_first_run(session, saved, as_json)


@click.command(cls=JobCommand)
@schedule_argument
@click.option("--name", metavar="NAME", help="Rename it.")
@flag_options(FLAGS)
@click.option(
    "--unset", multiple=True, metavar="FLAG", help="Restore a default: until, env, env.NAME. Repeatable."
)
@revision_option
@_dry_run_option
@json_option
@program_argument
def edit(
    reference: str,
    unset: tuple[str, ...],
    if_revision: int | None,
    dry_run: bool,
    as_json: bool,
    **values: Any,
) -> None:
    """Change only the settings given.

    \b
    Examples:
      ys schedule edit backup --daily 03:30 --attempts 3
      ys schedule edit backup --unset until
    """
    from ys.app.schedules import add_edit

    session = open_session()
    saved = add_edit.edit(session, reference, changes_from(values, unset), here(), if_revision, dry_run)
    _report(session, saved if dry_run else _offer_approval(session, saved), dry_run, as_json)


def _offer_approval(session: Session, saved: Saved) -> Saved:
    """The schedule stays saved whatever the answer."""
    schedule = saved.view.item.schedule
    if not schedule or schedule.target.kind != "test":
        return saved
    from ys.app.schedules.views import view_of
    from ys.cli.common import open_client
    from ys.cli.prompts import offer_approval

    if offer_approval(open_client(), schedule.subject or "", schedule.name):
        return saved._replace(view=view_of(session.reading(), saved.view.item))
    return saved


def _report(session: Session, saved: Saved, dry_run: bool, as_json: bool) -> None:
    if as_json:
        show_json(saved.view.to_json(3) | {"daemon_synced": session.daemon_synced})
    else:
        show(_summary(saved, dry_run))
    if not dry_run:
        warn(session.daemon_note())


def _summary(saved: Saved, dry_run: bool) -> str:
    from ys.cli.render.words import both
    from ys.engine.alerts import command
    from ys.system.zone import zone_name

    view = saved.view
    verb = ("Would add" if saved.new else "Would change") if dry_run else "Added" if saved.new else "Changed"
    identity = "" if dry_run and saved.new else f" ({view.item.id})"
    head = f"{verb if saved.changed else 'No change to'} {view.item.name}{identity}"
    lines = [f"{head}: {view.when}, {zone_name(view.zone)}"]
    lines += [f"  {both(due, view.zone, view.now)}" for due in view.upcoming(3)]
    if not view.enabled:
        lines.append(f"  It is off. To switch it on: {command('resume', view.item.name)}")
    return "\n".join(lines)


def _stay_for_first_run(session: Session, saved: Saved, as_json: bool) -> None:
    from ys.app.runs.follow import first_run
    from ys.cli.commands.run_wait import stay
    from ys.store.daemon_lock import running_daemon

    view = saved.view
    if not running_daemon(session.home):
        raise Refused(f"The schedule is saved, but --wait has no run to wait for. {session.daemon_note()}")
    on_start = view.cursor and view.cursor.timing.on_start and view.enabled
    if on_start and not view.next_at:
        say("Its first run comes when the daemon next starts. Waiting for that.")
    if view.next_at or on_start:
        stay(session, first_run(session, view.item.id, {entry.id for entry in view.recent}).id, as_json)
    elif view.recent:
        stay(session, view.recent[0].id, as_json)
    else:
        raise Refused("The schedule has no time to come, so --wait has no run to wait for.")
