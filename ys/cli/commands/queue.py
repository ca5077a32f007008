"""`ys queue`."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

import click

from ys.cli.common import json_option, open_client
from ys.cli.options import JobCommand, changes_from, flag_options
from ys.cli.render.output import confirm, report, say, show_json, warn
from ys.cli.render.table import Cell, Column, Part, on_terminal, show_table
from ys.errors import BadValue
from ys.options import OPTIONS, QUEUE_OPTIONS, TARGET_KINDS
from ys.text import plural, quoted, relative

if TYPE_CHECKING:
    from ys.client.queue import QueueItem

_COLOURS = {"running": "cyan", "waiting": "yellow", "completed": "green", "dead": "red"}
_items_argument = click.argument("references", metavar="ID...", nargs=-1, required=True)


@click.group("queue")
def group() -> None:
    """Hand the daemon work to do in order: oldest first, one at a time.

    ID is an item's id, the start of one, or its name.
    """


class _PromptOrProgram(JobCommand):
    """Words after `--` are a program, and one word without it is a prompt."""

    def handle_bare_words(self, ctx: click.Context, words: list[str]) -> None:
        if len(words) > 1 or ctx.params["prompt"] is not None:
            ctx.fail(f"Unexpected {quoted(words[-1])}. Quote a prompt, and put -- before a program.")
        ctx.params |= {"prompt": words[0], "argv": ()}


@group.command(cls=_PromptOrProgram)
@flag_options(OPTIONS[key].name for key in QUEUE_OPTIONS if key != "argv")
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
    changes = changes_from(values)
    if not changes.keys() & TARGET_KINDS.keys():
        raise BadValue(
            "Say what to run: a prompt in quotes, -- PROGRAM ARGS…, --command, --workflow or --test."
        )
    item = open_client().queue.add(name=name, backoff=backoff, **changes)
    report(item, as_json, item.id)
    if item.last_run and item.last_run.started_at and not as_json:
        say(f"To follow it: ys run logs --follow {item.run}", "dim")
    warn(item.daemon_note)


@group.command("list")
@click.option("--all", "everything", is_flag=True, help="Also those that are completed or dead.")
@json_option
def list_(everything: bool, as_json: bool) -> None:
    """List the items that are pending, running or waiting, oldest first."""
    queue = open_client().queue
    items = queue.items(all=everything)
    if as_json:
        show_json(items)
    else:
        columns = [Column("ITEM"), Column("STATE"), Column("WHAT", 16), Column("TRIED"), Column("RUN")]
        show_table([*columns, Column("REASON", 12)], [_row(item) for item in items])
        if not items:
            say("The queue is empty." if everything else "Nothing is pending or running.", "dim")
        if not everything and (dead := queue.count_dead()):
            say(f"{plural(dead, 'dead item')}: ys queue list --all", "red")
    warn(next((item.daemon_note for item in items if item.state == "pending"), None))


@group.command()
@_items_argument
@json_option
def remove(references: tuple[str, ...], as_json: bool) -> None:
    """Take items off the queue. A run that has started goes on."""
    items = open_client().queue.remove(*references)
    report(items, as_json, "\n".join(f"Removed {item.name} ({item.id})" for item in items))
    _mention_running(items)


@group.command()
@_items_argument
@json_option
def retry(references: tuple[str, ...], as_json: bool) -> None:
    """Give a dead item its attempts again, or end a pending one's delay."""
    items = open_client().queue.retry(*references)
    report(items, as_json, "\n".join(f"{item.name} ({item.id}): {item.state}" for item in items))
    warn(items[0].daemon_note)


@group.command()
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@json_option
def clear(yes: bool, as_json: bool) -> None:
    """Remove every item but the one that is running."""

    def ask(items: list[QueueItem]) -> None:
        pending = sum(item.state == "pending" for item in items)
        confirm(f"Remove {plural(len(items), 'item')} from the queue ({pending:,} pending)?")

    queue = open_client().queue
    removed = queue.clear() if yes else queue.clear(ask)
    report(removed, as_json, f"Removed {plural(len(removed), 'item')}")
    _mention_running(queue.items())


def _mention_running(items: list[QueueItem]) -> None:
    for item in items:
        if item.last_run and item.last_run.is_open:
            warn(f"The run of {item.name} goes on. To end it: ys run cancel {item.run}")


def _row(item: QueueItem) -> list[Cell]:
    from ys.cli.render.words import timestamp

    now = time.time()
    eligible_at = timestamp(item.eligible_at) if item.eligible_at else 0
    reasons = [f"again {relative(eligible_at, now)}" if eligible_at > now else None, item.reason]
    if item.reason and item.last_run and on_terminal():
        reasons.append(item.last_run.last_line)
    return [
        Part(item.id, "dim"),
        Part(item.state, _COLOURS.get(item.state)),
        [Part(f"{item.name}: " if item.named else "", "bold"), Part(item.summary)],
        f"{item.attempts}/{item.max_attempts}",
        Part(item.run or "-", "dim"),
        ": ".join(filter(None, reasons)),
    ]
