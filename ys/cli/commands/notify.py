"""`ys notify`."""

import sys

import click

from ys.cli.common import json_option, open_client
from ys.cli.render.output import show, show_json, warn


@click.group("notify")
def group() -> None:
    """Try out a notification channel."""


@group.command()
@click.argument("channel", required=False)
@json_option
def test(channel: str | None, as_json: bool) -> None:
    """Send a message, and report what really happened.

    CHANNEL is `desktop` or a name under [channels] in config.toml. Without one, each channel of the
    default route gets the message. Exits 1 if any could not be reached.
    """
    results = open_client().channels.test(channel)
    if as_json:
        show_json(results)
    else:
        for each in results:
            if each.error:
                show(f"{each.channel}: not delivered: {each.error}", "red")
            elif each.caveat:
                show(f"{each.channel}: sent, but not confirmed", "yellow")
            else:
                show(f"{each.channel}: delivered", "green")
    for each in results:
        warn(each.caveat)
    if any(each.error for each in results):
        sys.exit(1)
