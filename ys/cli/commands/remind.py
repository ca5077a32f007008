"""`ys remind`."""

from typing import Any

import click

from ys.cli.commands.schedule_save import report_saved
from ys.cli.common import json_option, open_client
from ys.cli.options import JobCommand, changes_from, flag_options

_TIMINGS = ("in", "at", "every", "hourly", "daily", "weekly", "monthly", "cron", "rrule")


@click.command(cls=JobCommand)
@click.argument("words", metavar="WHEN TEXT", nargs=-1, required=True)
@flag_options((*_TIMINGS, "tz", "start", "until", "except", "between", "notify-to", "on"))
@click.option("--name", metavar="NAME", help="Its name in `ys list` (made from the text).")
@json_option
def remind(words: tuple[str, ...], as_json: bool, **values: Any) -> None:
    """Send yourself a message later. If the computer sleeps then, it arrives on waking.

    WHEN is a time or a duration, and a day alone means 09:00. With a timing flag in its place, it repeats.
    To cancel one: ys rm NAME

    \b
    Examples:
      ys remind friday 9am Call the dentist
      ys remind 20m tea
      ys remind --weekly mon-fri 16:30 Fill in the time sheet
    """
    from ys.client.phrases import split_reminder

    client, options = open_client(), changes_from(values)
    when, text = (None, " ".join(words)) if options.keys() & _TIMINGS else split_reminder(words)
    report_saved(client, client.remind(when, text, **options), dry_run=False, as_json=as_json)
