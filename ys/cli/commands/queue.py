"""`ys queue`."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

import click

from ys.cli.common import here, json_option, open_session
from ys.cli.options import GROUPS, JobCommand, changes_from, flag_options
from ys.cli.render.output import confirm, say, show, show_json, warn
from ys.cli.render.table import Cell, Column, Part, show_table
from ys.errors import BadValue
from ys.text import plural, quoted

if TYPE_CHECKING:
    from ys.app.queue import ItemView
    from ys.app.session import Session

_FLAGS = [
    *(flag.name for title in ("What to run (one)", "Where", "With") for flag in GROUPS[title]),
    *("timeout", "attempts", "retry-delay", "retry-on", "lock", "keep-awake", "notify", "notify-to"),
]
_TARGETS = {"argv", "command", "prompt", "prompt_file", "workflow", "test"}
_COLOURS = {"running": "cyan", "completed": "green", "dead": "red"}
_STALLED = "nothing in the queue will start"
_items_argument = click.argument("references", metavar="ID...", nargs=-1, required=True)


@click.group("queue")
def group() -> None:
    """Hand the daemon work to do in order: oldest first, one at a time.

    ID is an item's id, the start of one, or its name.
    """


class _PromptOrProgram(JobCommand):
    """Words after `--` are a program, and one word without it is a prompt."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        typed = list(args)
        rest = click.Command.parse_args(self, ctx, args)
        words = list(ctx.params.get("argv") or ())
        if words and typed[-len(words) - 1 :] != ["--", *words] and not ctx.resilient_parsing:
            if len(words) > 1 or ctx.params["prompt"] is not None:
                ctx.fail(f"Unexpected {quoted(words[-1])}. Quote a prompt, and put -- before a program.")
            ctx.params |= {"prompt": words[0], "argv": ()}
        return rest


@group.command(cls=_PromptOrProgram)
@flag_options(_FLAGS)
@click.option("--name", metavar="NAME", help="What lists and messages call it (made from what it runs).")
@click.option(
    "--backoff",
    type=click.Choice(["exponential", "fixed"], case_sensitive=False),
    default="exponential",
    help="Whether the wait between attempts doubles (exponential).",
)
@json_option
@click.argument("argv", metavar="[PROMPT | -- PROGRAM ARGS...]", nargs=-1)
def add(name: str | None, backoff: str, as_json: bool, **values: Any) -> None:
    """Add one piece of work, and print its id.

    \b
    Examples:
      ys queue add "Find out why the build is slow"
      ys queue add --command 'make release' --attempts 3
      ys queue add -- rsync -a photos/ nas:photos/
    """
    from ys.app import queue

    session, changes = open_session(), changes_from(values)
    if not changes.keys() & _TARGETS:
        raise BadValue(
            "Say what to run: a prompt in quotes, -- PROGRAM ARGS…, --command, --workflow or --test."
        )
    if "workspace" not in changes:
        changes.setdefault("cwd", here())
    view = queue.add(session, changes, here(), name, backoff)
    if as_json:
        show_json(_synced(session, view))
    else:
        show(view.item.id)
        if view.run and view.run.started_at:
            say(f"It has started. To follow it: ys run logs --follow {view.run.id}", "dim")
    warn(session.daemon_note(_STALLED))


@group.command("list")
@click.option("--all", "everything", is_flag=True, help="Also those that are completed or dead.")
@json_option
def list_(everything: bool, as_json: bool) -> None:
    """List the items that are pending or running, oldest first."""
    from ys.app import queue
    from ys.store.daemon_lock import running_daemon
    from ys.store.queue import STATES

    session = open_session()
    views = queue.listed(session, STATES if everything else queue.OPEN)
    if as_json:
        show_json([view.to_json(session.zone) for view in views])
    else:
        columns = [Column("ITEM"), Column("STATE"), Column("WHAT", 16), Column("TRIED"), Column("RUN")]
        show_table([*columns, Column("REASON", 12)], [_row(view) for view in views])
        if not views:
            say("The queue is empty." if everything else "Nothing is pending or running.", "dim")
        if not everything and (dead := queue.listed(session, ["dead"])):
            say(f"{plural(len(dead), 'dead item')}: ys queue list --all", "red")
    if any(view.item.state == "pending" for view in views) and not running_daemon(session.home):
        warn(session.daemon_note(_STALLED))


@group.command()
@_items_argument
@json_option
def remove(references: tuple[str, ...], as_json: bool) -> None:
    """Take items off the queue. A run that has started goes on."""
    from ys.app import queue

    session = open_session()
    views = queue.remove(session, references)
    if as_json:
        show_json([_synced(session, view) | {"removed": True} for view in views])
    else:
        show("\n".join(f"Removed {view.item.name} ({view.item.id})" for view in views))
    _mention_running(views)


@group.command()
@_items_argument
@json_option
def retry(references: tuple[str, ...], as_json: bool) -> None:
    """Give a dead item its attempts again, or end a pending one's delay."""
    from ys.app import queue

    session = open_session()
    views = queue.retry(session, references)
    if as_json:
        show_json([_synced(session, view) for view in views])
    else:
        show("\n".join(f"{view.item.name} ({view.item.id}): {view.item.state}" for view in views))
    warn(session.daemon_note(_STALLED))


@group.command()
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@json_option
def clear(yes: bool, as_json: bool) -> None:
    """Remove every item but the one that is running."""
    from ys.app import queue
    from ys.app.session import refuse_agent

    refuse_agent()
    session = open_session()
    items = [view.item for view in queue.listed(session, ["pending", "completed", "dead"])]
    if items and not yes:
        pending = sum(item.state == "pending" for item in items)
        confirm(f"Remove {plural(len(items), 'item')} from the queue ({pending:,} pending)?")
    views = queue.clear(session, [item.id for item in items]) if items else []
    if as_json:
        show_json([_synced(session, view) | {"removed": True} for view in views])
    else:
        show(f"Removed {plural(len(views), 'item')}")
    _mention_running(queue.listed(session, ["running"]))


def _synced(session: Session, view: ItemView) -> dict[str, Any]:
    return view.to_json(session.zone) | {"daemon_synced": session.daemon_synced}


def _mention_running(views: list[ItemView]) -> None:
    for view in views:
        if view.run and view.run.is_open:
            warn(f"The run of {view.item.name} goes on. To end it: ys run cancel {view.run.id}")


def _row(view: ItemView) -> list[Cell]:
    from ys.app.schedules.changes import name_from_target
    from ys.cli.render.words import relative

    item, now = view.item, time.time()
    waits = item.state == "pending" and item.eligible_at > now
    reasons = [f"again {relative(item.eligible_at, now)}" if waits else None, view.reason]
    name = "" if item.name == name_from_target(view.job) else f"{item.name}: "
    return [
        Part(item.id, "dim"),
        Part(item.state, _COLOURS.get(item.state)),
        [Part(name, "bold"), Part(view.job.target.summary())],
        f"{item.attempts}/{view.job.attempts}",
        Part(item.entry_id or "-", "dim"),
        ": ".join(filter(None, reasons)),
    ]
