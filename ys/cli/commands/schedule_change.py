"""`ys schedule pause`, `resume`, `run` and `remove`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from ys.cli.common import (
    json_option,
    key_option,
    open_client,
    open_session,
    revision_option,
    schedule_argument,
    schedules_argument,
    wait_option,
)
from ys.cli.render.output import confirm, show, show_json, warn
from ys.errors import BadValue

if TYPE_CHECKING:
    from ys.app.schedules.views import View
    from ys.app.session import Session

_all_option = click.option("--all", "everything", is_flag=True, help="Every schedule.")


def _selection(references: tuple[str, ...], everything: bool) -> tuple[str, ...] | None:
    if bool(references) == everything:
        raise BadValue("Name one or more schedules, or give --all" + (", not both." if everything else "."))
    return references or None


def _report(session: Session, views: list[View], as_json: bool) -> None:
    from ys.cli.render.words import both

    if as_json:
        show_json([view.to_json() | {"daemon_synced": session.daemon_synced} for view in views])
        return
    if not views:
        show("There are no schedules.")
    for view in views:
        following = f"; next {both(view.next_at, view.zone, view.now)}" if view.next_at else ""
        reason = f" ({view.state.reason})" if view.state.reason else ""
        show(f"{view.item.name}: {view.state.word}{reason}{following}")


@click.command()
@schedules_argument
@_all_option
@click.option("--until", metavar="TIME", help="Resume by itself at this time.")
@revision_option
@json_option
def pause(
    references: tuple[str, ...], everything: bool, until: str | None, if_revision: int | None, as_json: bool
) -> None:
    """Stop future times. A run that is going goes on."""
    from ys.app.schedules import pause_resume

    session = open_session()
    _report(
        session, pause_resume.pause(session, _selection(references, everything), until, if_revision), as_json
    )
    warn(session.daemon_note())


@click.command()
@schedules_argument
@_all_option
@click.option("--catch-up", is_flag=True, help="Hand the times in the pause to the --if-missed rule.")
@revision_option
@json_option
def resume(
    references: tuple[str, ...], everything: bool, catch_up: bool, if_revision: int | None, as_json: bool
) -> None:
    """Switch a paused or blocked schedule on, from now."""
    from ys.app.schedules import pause_resume

    session = open_session()
    _report(
        session,
        pause_resume.resume(session, _selection(references, everything), catch_up, if_revision),
        as_json,
    )
    warn(session.daemon_note())


@click.command()
@schedule_argument
@wait_option
@key_option
@json_option
def run(reference: str, wait: bool, key: str | None, as_json: bool) -> None:
    """Start a run now, and print its id.

    It runs whether the schedule is paused or not, and with or without a daemon. The timetable does not move.
    """
    from ys.app.runs.start import run_schedule
    from ys.cli.commands.run_wait import report_started

    session = open_session()
    report_started(open_client(), run_schedule(session, reference, key, wait).id, wait, as_json)


@click.command()
@schedules_argument
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@revision_option
@json_option
def remove(references: tuple[str, ...], yes: bool, if_revision: int | None, as_json: bool) -> None:
    """Delete schedules.

    Their runs can still be read under `ys run`, and one that is going goes on.
    """
    from ys.app.schedules import pause_resume

    if not references:
        raise BadValue("Name one or more schedules.")
    session = open_session()
    session.require_valid_schedules()
    items = pause_resume.chosen(session.schedules, references)
    if not yes:
        confirm(f"Remove {', '.join(item.name for item in items)}?")
    views = pause_resume.remove(session, [item.id for item in items], if_revision)
    if as_json:
        synced = {"removed": True, "daemon_synced": session.daemon_synced}
        show_json([{"id": view.item.id, "name": view.item.name, **synced} for view in views])
    else:
        show("\n".join(f"Removed {view.item.name} ({view.item.id})" for view in views))
    if session.schedules.items:
        warn(session.daemon_note())
