"""`ys status`."""

import sys

import click

from ys.cli.common import json_option, open_client
from ys.cli.host import as_called
from ys.cli.render.output import show_json, warn
from ys.cli.render.table import on_terminal, terminal_width


@click.command()
@click.option("--watch", "-w", is_flag=True, help="Keep it live until Ctrl-C or q.")
@json_option
@click.pass_context
def status(ctx: click.Context, watch: bool, as_json: bool) -> None:
    """Show the day at a glance, and exit 1 if something needs attention.

    The timeline has a row for each schedule, from 24 hours back to 24 ahead. Below it are the runs that are
    running, the last day's failures, and what needs attention, each with the command that fixes it.
    """
    from ys.cli.render import status, timeline

    client, program = open_client(), as_called()
    if watch:
        if as_json or not on_terminal():
            ctx.fail("--watch draws on a terminal. In a script, run `ys status --json` again and again.")
        from ys.cli.render.watch import keep_live

        keep_live(client, program)
        return
    if on_terminal() and not as_json:
        width = terminal_width()
        overview = client.status(step=timeline.step_for(width), program=program)
        status.show_screen(overview, width, program)
    else:
        overview = client.status(program=program)
        for warning in overview.warnings:
            warn(warning)
        (show_json if as_json else status.show_records)(overview)
    sys.exit(1 if overview.attention else 0)
