"""Results go to stdout and all else to stderr. Colour is for terminals, and honours NO_COLOR."""

import json
import os
import sys
from functools import cache, lru_cache
from typing import TextIO

import click

from ys.errors import Refused
from ys.text import printable


@lru_cache(maxsize=2)
def is_terminal(stream: TextIO) -> bool:
    """Say whether a stream is a terminal, asking the system only once."""
    return stream.isatty()


def paint(text: str, style: str | None, stream: TextIO | None = None) -> str:
    """Style text for a terminal. `style` is a colour, `bold` or `dim`."""
    if not style or not _has_colour(stream or sys.stdout):
        return text
    return f"{_style_code(style)}{text}\x1b[0m"


def _has_colour(stream: TextIO) -> bool:
    return is_terminal(stream) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


@cache
def _style_code(style: str) -> str:
    if style in ("bold", "dim"):
        return click.style("", bold=style == "bold" or None, dim=style == "dim" or None, reset=False)
    return click.style("", fg=style, reset=False)


def _clean(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def show(text: str = "", style: str | None = None) -> None:
    """Print a result on stdout."""
    click.echo(paint(_clean(text), style))


def say(text: str, style: str | None = None) -> None:
    """Print a remark on stderr."""
    click.echo(paint(_clean(text), style, sys.stderr), err=True)


def warn(text: str | None) -> None:
    """Print a warning on stderr, if there is one."""
    if text:
        say(text, "yellow")


def show_json(document: object) -> None:
    """Print one JSON document. The client's results may stand anywhere in it."""
    indent = 2 if sys.stdout.isatty() else None
    click.echo(json.dumps(document, indent=indent, default=lambda result: result.to_json()))


def report(result: object, as_json: bool, text: str) -> None:
    """Print a command's result: as JSON with --json, and otherwise as `text`."""
    if as_json:
        show_json(result)
    else:
        show(text)


def write_bytes(data: bytes, stream: TextIO | None = None) -> None:
    """Write raw bytes at once, to stdout unless a `stream` is given."""
    buffer = (stream or sys.stdout).buffer
    buffer.write(data)
    buffer.flush()


def confirm(question: str, flag: str = "--yes") -> None:
    """Raise Refused unless the person at the terminal agrees."""
    if not sys.stdin.isatty():
        raise Refused(f"{question} There is no terminal to ask on, so nothing was changed.", f"Give {flag}.")
    if not click.confirm(_clean(question), err=True):
        raise Refused("Nothing was changed.")
