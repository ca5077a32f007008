"""`ys mcp`."""

import sys

import click

from ys.cli.render.output import say
from ys.errors import Refused


@click.command("mcp")
def serve() -> None:
    """Serve schedules to a coding agent, over MCP on stdio.

    The agent starts this itself. Register it once:

    \b
      claude mcp add --scope user ys -- ys mcp
      codex mcp add ys -- ys mcp
      gemini mcp add --scope user ys ys mcp
      opencode mcp add ys -- ys mcp

    An agent's changes wait for `ys approve`, unless agent_changes in config.toml is "allow" or "deny".
    """
    from importlib.util import find_spec

    from ys.cli.failure import explain

    if not find_spec("mcp"):
        raise Refused(
            "The MCP server needs the `mcp` extra.",
            "Install ys again with it, as in: pip install 'ys-schedule[mcp]'",
        )
    from ys.mcp import server

    if sys.stdin.isatty():
        say("Waiting for an MCP client on stdin. To register it with an agent: ys mcp --help", "dim")
    server.serve(explain)
