"""`ys notify`."""

import sys

import click

from ys.cli.common import json_option, open_session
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
    from ys.app.channels import send_test

    trials = send_test(open_session(), channel)
    if as_json:
        show_json(
            [{"channel": each.channel, "delivered": each.delivered, "error": each.error} for each in trials]
        )
    else:
        for name, error, caveat in trials:
            if error:
                show(f"{name}: not delivered: {error}", "red")
            elif caveat:
                show(f"{name}: sent, but not confirmed", "yellow")
            else:
                show(f"{name}: delivered", "green")
    for trial in trials:
        warn(trial.caveat)
    if any(trial.error for trial in trials):
        sys.exit(1)
