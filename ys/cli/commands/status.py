"""`ys status`."""

import sys

import click

from ys.cli.common import current_home, json_option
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
    going, the last day's failures, and what needs attention, each with the command that mends it.
    """
    from ys.app.status.overview import daemon_answers, overview
    from ys.cli.render import status, timeline

    home, program = current_home(), as_called()
    if watch:
        if as_json or not on_terminal():
            ctx.fail("--watch draws on a terminal. In a script, run `ys status --json` again and again.")
        from ys.cli.render.watch import keep_live

        keep_live(home, program)
        return
    answers = daemon_answers(home)
    if on_terminal() and not as_json:
        width = terminal_width()
        seen = overview(home, answers, timeline.step_for(width))
        status.show_screen(seen, width, program)
    else:
        seen = overview(home, answers)
        for warning in seen.warnings:
            warn(warning)
        if as_json:
            show_json(status.document(seen, program))
        else:
            status.show_records(seen, program)
    sys.exit(1 if seen.concerns else 0)
