"""Readers for the kinds of value that a file holds.

A shape takes a node and gives its value, or raises BadValue. Lists and mappings note a part's problem and go
on, so that one reading finds them all.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from ys.core.durations import parse_duration
from ys.errors import BadValue
from ys.steps.format.definition import MAX_PATTERN_CHARACTERS, MAX_PROBLEMS, Invalid, Problem
from ys.steps.format.document import Node
from ys.steps.format.variables import BOOLEANS, Escape, Template, Variable, Whole, from_json, in_pattern
from ys.text import did_you_mean, quoted

Shape = Callable[[Node, "Reading"], Any]


@dataclass
class Reading:
    source: str
    problems: list[Problem]
    stored: bool
    totals: Counter[str] = field(default_factory=Counter)
    uses: list[tuple[Variable, Node]] = field(default_factory=list)
    """The variables met so far. Whether they exist is known only once every step is read."""

    def read(self, shape: Shape, node: Node) -> Any:
        try:
            return shape(node, self)
        except BadValue as error:
            return self.note(node, str(error))

    def note(self, node: Node, message: str, at: str = "") -> None:
        self.problems.append(node.problem(message, at))
        if len(self.problems) > MAX_PROBLEMS:
            raise Invalid(self.source, self.problems, more=True)

    def count(self, what: str, amount: int, limit: int) -> None:
        """Add to the file's total of something that is slow to check, and raise BadValue past the limit."""
        self.totals[what] += amount
        if self.totals[what] > limit and not self.stored:
            raise BadValue(f"the file is over the limit of {limit:,} {what}.")

    def apart(self) -> "Reading":
        """The same reading, with a list of uses of its own."""
        return replace(self, uses=[])


def advice(typed: str, known: Iterable[str]) -> str:
    names = list(known)
    listed = f" Use one of: {', '.join(names[:20])}." if names else ""
    # Comparing takes time in the square of the lengths.
    return did_you_mean(typed[:40], names[:200]) or listed


def _misfit(node: Node, wanted: str) -> BadValue:
    found = {list: "a list", dict: "a mapping"}.get(type(node.value)) or quoted(node.value)
    return BadValue(f"expected {wanted}, found {'nothing' if node.is_null else found}.")


def literal(node: Node, reading: Reading) -> str:
    if not isinstance(node.value, str):
        raise _misfit(node, "text")
    return node.value


def matching(pattern: str, wanted: str) -> Shape:
    def read(node: Node, reading: Reading) -> str:
        if not isinstance(node.value, str) or not re.fullmatch(pattern, node.value, re.ASCII):
            raise _misfit(node, wanted)
        return node.value

    return read


def one_of(what: str, *choices: str) -> Shape:
    def read(node: Node, reading: Reading) -> str:
        if (word := literal(node, reading)) not in choices:
            raise BadValue(f"unknown {what} {quoted(word)}.{advice(word, choices)}")
        return word

    return read


def whole_number(node: Node, reading: Reading) -> int:
    return int(
        matching(r"0*[1-9]\d{0,8}(\.0)?", "a whole number from 1 up")(node, reading).removesuffix(".0")
    )


def boolean(node: Node, reading: Reading) -> bool:
    if not isinstance(node.value, str) or node.value.lower() not in BOOLEANS:
        raise _misfit(node, "true or false")
    return BOOLEANS[node.value.lower()]


def duration(node: Node, reading: Reading) -> float:
    typed = literal(node, reading)
    milliseconds = re.fullmatch(r"([0-9]{1,9}) ?ms", typed)
    if not (seconds := int(milliseconds[1]) / 1000 if milliseconds else parse_duration(typed)):
        raise BadValue(f"{quoted(typed)} is no time at all. Write it like 500ms, 30s or 5m.")
    return seconds


def text(node: Node, reading: Reading, escape: Escape | None = None) -> Template:
    template = Template.parse(literal(node, reading), escape)
    reading.uses += [(variable, node) for variable in template.variables]
    return template


def filled(node: Node, reading: Reading) -> Template:
    if not literal(node, reading).strip():
        raise BadValue("expected text, found nothing.")
    return text(node, reading)


def pattern(node: Node, reading: Reading) -> Template:
    template = text(node, reading, in_pattern)
    reading.count("characters in regular expressions", len(template.source), MAX_PATTERN_CHARACTERS)
    try:
        re.compile(template.render(lambda variable: "x"))
    except (re.error, OverflowError, RecursionError) as error:
        raise BadValue(f"{quoted(template.source)} is not a regular expression: {error}.") from None
    return template


def constant(node: Node, reading: Reading) -> Any:
    """Any JSON value. Without quotes, only what JSON would take for a number or a boolean is one."""
    if isinstance(node.value, list):
        return [constant(item, reading) for item in node.value]
    if isinstance(node.value, dict):
        return {key: constant(item, reading) for key, item in node.value.items()}
    if node.is_null:
        return None
    if node.plain and re.match(r"[-0-9]|true|false", node.value, re.IGNORECASE):
        with suppress(ValueError):
            return from_json(node.value.lower() if node.value.lower() in ("true", "false") else node.value)
    return node.value


def data(node: Node, reading: Reading) -> Any:
    """Any JSON value, with variables in its texts."""
    if not isinstance(node.value, str):
        return (list_of if isinstance(node.value, list) else mapping_of)(data)(node, reading)
    if not isinstance(value := constant(node, reading), str):
        return value
    template = text(node, reading)
    return Whole(value, template.parts) if len(template.parts) == len(template.variables) == 1 else template


def items(node: Node, reading: Reading) -> list[Node]:
    if isinstance(node.value, list):
        return node.value
    if node.is_null:
        return []
    raise _misfit(node, "a list")


def entries(node: Node, reading: Reading) -> dict[str, Node]:
    if isinstance(node.value, dict):
        return node.value
    if node.is_null:
        return {}
    raise _misfit(node, "a mapping of keys and values")


def list_of(shape: Shape) -> Shape:
    return lambda node, reading: [reading.read(shape, item) for item in items(node, reading)]


def one_or_more(shape: Shape) -> Shape:
    def read(node: Node, reading: Reading) -> Any:
        many = node.is_null or isinstance(node.value, list)
        return list_of(shape)(node, reading) if many else [shape(node, reading)]

    return read


def mapping_of(shape: Shape, key: Shape = literal) -> Shape:
    return lambda node, reading: {
        reading.read(key, node.keys[name]): reading.read(shape, item)
        for name, item in entries(node, reading).items()
    }


def record(
    what: str, shapes: Mapping[str, Shape], *, needs: str = "", one: str = "", at_most: str = ""
) -> Shape:
    """A mapping with these keys. It has all of `needs`, exactly one of `one` and at most one of `at_most`."""

    def read(node: Node, reading: Reading) -> dict[str, Any]:
        values, meant = {}, ""
        for key, item in entries(node, reading).items():
            if key in shapes:
                values[key] = reading.read(shapes[key], item)
            else:
                meant += did_you_mean(key, shapes)
                reading.note(node.keys[key], f"unknown key {quoted(key)} in {what}.{advice(key, shapes)}")
        for group in filter(None, [*([key] for key in needs.split()), one.split()]):
            if not any(key in values or quoted(key) in meant for key in group):
                wanted = f"one of {', '.join(group)}" if group[1:] else quoted(group[0])
                reading.note(node, f"{what} needs {wanted}.")
        for group in (one.split(), at_most.split()):
            if len(given := [key for key in values if key in group]) > 1:
                reading.note(node.keys[given[1]], f"{what} takes only one of {' and '.join(given)}.")
        return values

    return read
