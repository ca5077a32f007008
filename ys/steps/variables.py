"""Text with `{{ variables }}` in it.

Text is split once, when its file is read. A value is only ever joined to the parts, so it is never expanded.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from ys.errors import BadValue
from ys.steps.values import as_text
from ys.text import quoted

Variable = tuple[str, ...]
Lookup = Callable[[Variable], Any]
Escape = Callable[[str, str], str]
"""Makes a value stand as plain text, given the value and all that comes before it."""

_OPENING = re.compile(r"\\\{\{|\{\{(?:\s*([\w-]+(?:\.[\w-]+)*)\s*\}\})?", re.ASCII)


@dataclass(frozen=True)
class Template:
    source: str
    parts: tuple[str | Variable, ...]
    escape: Escape | None = None

    @classmethod
    def parse(cls, source: str, escape: Escape | None = None) -> "Template":
        parts: list[str | Variable] = []
        position = 0
        for opening in _OPENING.finditer(source):
            if opening[0] == "{{":
                shown = "".join(source[opening.start() :].partition("}}")[:2])
                raise BadValue(
                    f"{quoted(shown)} is not a variable. Write a dotted name such as {{{{ run.port }}}}, "
                    "with no expression, or \\{{ for literal braces."
                )
            parts += [
                source[position : opening.start()],
                tuple(opening[1].split(".")) if opening[1] else "{{",
            ]
            position = opening.end()
        return cls(source, tuple(part for part in [*parts, source[position:]] if part), escape)

    @property
    def variables(self) -> list[Variable]:
        return [part for part in self.parts if isinstance(part, tuple)]

    def render(self, lookup: Lookup) -> Any:
        text = ""
        for part in self.parts:
            if isinstance(part, str):
                text += part
            else:
                value = as_text(lookup(part))
                text += self.escape(value, text) if self.escape else value
        return text


class Whole(Template):
    """A lone variable where any JSON value may stand. Its value keeps its type."""

    def render(self, lookup: Lookup) -> Any:
        return lookup(self.variables[0])


def render(value: Any, lookup: Lookup) -> Any:
    """A copy of `value` with every Template in it filled in."""
    if isinstance(value, Template):
        return value.render(lookup)
    if isinstance(value, Mapping):
        return {key: render(item, lookup) for key, item in value.items()}
    return [render(item, lookup) for item in value] if isinstance(value, list) else value


def variables_in(value: Any) -> Iterator[Variable]:
    if isinstance(value, Template):
        yield from value.variables
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from variables_in(item)


def in_url(value: str, before: str) -> str:
    """A value that opens a URL is the address itself. Anywhere else it cannot add a query or a fragment."""
    if not before:
        return value
    if re.fullmatch(r"\w+://[^/?#]*", before):  # a host and port, or the path that follows them
        return quote(value, safe="/" if value.startswith("/") else ":[]", errors="replace")
    return value.replace(".", "%2E") if value in (".", "..") else quote(value, safe="", errors="replace")


def in_pattern(value: str, before: str) -> str:
    return re.escape(value)
