"""`ys schedule examples`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from ys.cli.common import json_option
from ys.cli.output import say, show, show_json
from ys.cli.table import Column, Part, show_fields, show_table

if TYPE_CHECKING:
    from ys.work.agents import Example


@click.command()
@click.argument("name", required=False)
@json_option
def examples(name: str | None, as_json: bool) -> None:
    """List ready-made agent tasks, or show one with its tools and prompt.

    \b
    Examples:
      ys schedule examples release-notes
      ys schedule add --example release-notes --weekly thu 17:00
    """
    from ys.work.agents import EXAMPLES, example

    if name is not None:
        _show_one(_document(example(name)), as_json)
    elif as_json:
        show_json([_document(each) for each in EXAMPLES])
    else:
        show_table(
            [Column("NAME"), Column("WHEN"), Column("WHAT", 20)],
            [[Part(each.name, "bold"), _document(each)["when"], each.summary] for each in EXAMPLES],
        )
        say("To read one: ys schedule examples NAME\nTo use one:  ys schedule add --example NAME", "dim")


def _document(example: Example) -> dict[str, Any]:
    from zoneinfo import ZoneInfo

    from ys.core.times.timing import Timing

    return {
        "name": example.name,
        "summary": example.summary,
        "when": Timing.from_json(dict(example.timing)).in_words(ZoneInfo("UTC")),
        "timing": dict(example.timing),
        "allow_tool": list(example.tools),
        "prompt": example.prompt,
    }


def _show_one(document: dict[str, Any], as_json: bool) -> None:
    if as_json:
        show_json(document)
        return
    tools = ", ".join(document["allow_tool"])
    show_fields([*((key, document[key]) for key in ("name", "summary", "when")), ("allow-tool", tools)])
    show(f"\n{document['prompt']}")
