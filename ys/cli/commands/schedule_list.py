"""`ys schedule list`, on its own so that it imports little."""

from collections.abc import Sequence
from typing import Any

import click

from ys.cli.common import json_option, open_client
from ys.cli.render.output import say, show_json, warn


@click.command("list")
@click.option("--attention", is_flag=True, help="Only those that need attention.")
@json_option
def list_(attention: bool, as_json: bool) -> None:
    """List schedules, soonest first."""
    client = open_client()
    schedules: Sequence[Any] = client.schedules() if as_json else client.schedule_rows()
    shown = [each for each in schedules if each.attention or not attention]
    if as_json:
        show_json(shown)
    elif schedules:
        from ys.cli.render.listing import show_schedules

        show_schedules(shown, len(schedules))
    else:
        say("No schedules yet. Add one, as in: ys schedule add --daily 02:00 -- ./backup.sh")
    if any(each.enabled for each in schedules):
        warn(client.daemon_note())
