"""`ys run`."""

import time

import click

from ys.cli.common import complete_schedule, follow_option, json_option, limit_option, open_session
from ys.cli.render.output import say, show, show_json
from ys.core.enums import Status

_run_argument = click.argument("reference", metavar="RUN")


@click.group("run")
def group() -> None:
    """Look at, wait for and cancel runs.

    RUN is an id, or the start of one.
    """


@group.command("list")
@click.option(
    "--schedule", metavar="SCHEDULE", shell_complete=complete_schedule, help="Only this schedule's."
)
@click.option("--workflow", metavar="ID", help="Only this workflow's.")
@click.option("--test", metavar="ID", help="Only this smoke test's.")
@click.option(
    "--status",
    type=click.Choice([str(status) for status in Status]),
    multiple=True,
    metavar="STATUS",
    help="Only those with this status, such as running, failed or missed. Repeatable.",
)
@limit_option(20)
@json_option
def list_(
    schedule: str | None,
    workflow: str | None,
    test: str | None,
    status: tuple[str, ...],
    limit: int,
    as_json: bool,
) -> None:
    """List runs, whatever started them, newest first."""
    from ys.app.runs.history import zone_of
    from ys.app.schedules.views import entry_json
    from ys.cli.render.runs import show_entries
    from ys.engine.inspection import current
    from ys.store import entries

    session = open_session()
    equal = {"schedule_id": session.schedules.find(schedule).id} if schedule else {}
    if subject := workflow or test:
        equal |= {"kind": "workflow" if workflow else "test", "subject": subject.partition("@")[0]}
    # One stored as running may have ended since, if no daemon is there to record it.
    margin = len(entries.with_status(session.db, "running")) if limit else 0
    stored = entries.runs(session.db, limit + margin, status and (*status, "running"), **equal)
    seen = (current(session.home, entry) for entry in stored)
    found = [entry for entry in seen if not status or entry.status in status][: limit or None]
    if as_json:
        show_json([entry_json(entry, zone_of(session, entry)) for entry in found])
    elif found:
        show_entries(found, session.zone, time.time(), named=True)
    else:
        say("No runs.")


@group.command("show")
@_run_argument
@json_option
def show_(reference: str, as_json: bool) -> None:
    """Show how a run went, and who was told."""
    from ys.app.runs.follow import look_up
    from ys.app.runs.history import whole_entry, zone_of
    from ys.cli.render.runs import show_run

    session = open_session()
    entry = look_up(session, reference)
    document = whole_entry(session, entry)
    if as_json:
        show_json(document)
    else:
        show_run(entry, document, zone_of(session, entry), time.time())


@group.command()
@_run_argument
@follow_option
@json_option
def logs(reference: str, follow: bool, as_json: bool) -> None:
    """Print a run's output."""
    from ys.cli.commands.run_wait import print_output

    print_output(open_session(), reference, follow, as_json)


@group.command()
@_run_argument
@json_option
def wait(reference: str, as_json: bool) -> None:
    """Wait until a run is over, and exit 0 only if it succeeded."""
    from ys.app.runs.follow import look_up
    from ys.cli.commands.run_wait import stay

    session = open_session()
    stay(session, look_up(session, reference).id, as_json, stream=False)


@group.command()
@_run_argument
@json_option
def cancel(reference: str, as_json: bool) -> None:
    """End a run and all its processes: TERM, then KILL ten seconds later."""
    from ys.app.runs.history import whole_entry
    from ys.app.runs.start import cancel_run
    from ys.cli.commands.run_wait import ending

    session = open_session()
    entry = cancel_run(session, reference)
    if as_json:
        show_json(whole_entry(session, entry))
    else:
        show(ending(entry))
