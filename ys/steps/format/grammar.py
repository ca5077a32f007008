"""The shapes that the grammar of steps is built from: a reader for each kind of value.

A shape takes a node and returns its value, or raises BadValue. Lists and mappings record a part's problem and
go on, so that one pass finds them all.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import islice
from typing import Any

from ys.core.durations import parse_duration, refuse_ambiguous
from ys.errors import BadValue
from ys.steps.format.definition import MAX_PATTERN_CHARACTERS, MAX_PROBLEMS, Invalid, Problem
from ys.steps.format.document import Node
from ys.steps.format.variables import (
    BOOLEANS,
    Escape,
    LoneVariable,
    Template,
    Variable,
    from_json,
    in_pattern,
)
from ys.text import quoted

Shape = Callable[[Node, "Reader"], Any]


@dataclass
class Reader:
    """The state of reading one file: its problems, and the variables that it uses."""

    source: str
    problems: list[Problem]
    stored: bool
    new: bool
    """Whether the file is being added or validated, and not one that may already be in use."""
    totals: Counter[str] = field(default_factory=Counter)
    uses: list[tuple[Variable, Node]] = field(default_factory=list)
    """The variables met so far. Whether they exist is known only once every step is read."""

    def read(self, shape: Shape, node: Node) -> Any:
        """Apply a shape to a node. If it does not fit, record the problem and return None."""
        try:
            return shape(node, self)
        except BadValue as error:
            return self.add_problem(node, str(error))

    def add_problem(self, node: Node, message: str, at: str = "") -> None:
        """Record a problem, and raise Invalid once there are too many."""
        self.problems.append(node.problem(message, at))
        if len(self.problems) > MAX_PROBLEMS:
            raise Invalid(self.source, self.problems, more=True)

    def count(self, what: str, amount: int, limit: int) -> None:
        """Add to the file's total of something that is slow to check, and raise BadValue past the limit."""
        self.totals[what] += amount
        if self.totals[what] > limit and not self.stored:
            raise BadValue(f"the file is over the limit of {limit:,} {what}.")

    def fork(self) -> "Reader":
        """Return a reader of the same file with its own list of `uses`."""
        return replace(self, uses=[])


def near_miss(typed: str, known: Iterable[str]) -> str | None:
    """Return the known name that `typed` is a slip for. A dotted stem that all names share does not count."""
    names = list(islice(known, 200))  # comparing takes time in the square of the lengths
    stem = typed[: typed.rfind(".") + 1]
    shared = len(stem) if all(name.startswith(stem) for name in names) else 0
    by_rest = {name[shared:].casefold(): name for name in names}
    close = get_close_matches(typed[shared:][:40].casefold(), by_rest, n=1, cutoff=0.72)
    return by_rest[close[0]] if close else None


def suggestion(typed: str, known: Iterable[str]) -> str:
    """Suggest the name that was nearly typed, or else list them, in a sentence with a leading space."""
    names = list(known)
    listed = f" Use one of: {', '.join(names[:20])}." if names else ""
    return f" Did you mean {quoted(near)}?" if (near := near_miss(typed, names)) else listed


def _unexpected(node: Node, wanted: str) -> BadValue:
    found = {list: "a list", dict: "a mapping"}.get(type(node.value)) or quoted(node.value)
    return BadValue(f"expected {wanted}, found {'nothing' if node.is_null else found}.")


def literal(node: Node, reader: Reader) -> str:
    """Read text in which no variable is looked for."""
    if not isinstance(node.value, str):
        raise _unexpected(node, "text")
    return node.value


def matching(pattern: str, wanted: str) -> Shape:
    """Make a shape for text that matches a regular expression."""

    def read(node: Node, reader: Reader) -> str:
        if not isinstance(node.value, str) or not re.fullmatch(pattern, node.value, re.ASCII):
            raise _unexpected(node, wanted)
        return node.value

    return read


def one_of(what: str, *choices: str) -> Shape:
    """Make a shape for one of a few words."""

    def read(node: Node, reader: Reader) -> str:
        if (word := literal(node, reader)) not in choices:
            raise BadValue(f"unknown {what} {quoted(word)}.", suggestion(word, choices).lstrip())
        return word

    return read


def whole_number(node: Node, reader: Reader) -> int:
    """Read an integer from 1 up."""
    return int(matching(r"0*[1-9]\d{0,8}(\.0)?", "a whole number from 1 up")(node, reader).removesuffix(".0"))


def boolean(node: Node, reader: Reader) -> bool:
    """Read true or false, also spelled yes, no, on or off."""
    if not isinstance(node.value, str) or node.value.lower() not in BOOLEANS:
        raise _unexpected(node, "true or false")
    return BOOLEANS[node.value.lower()]


def duration(node: Node, reader: Reader) -> float:
    """Read a duration above zero, in seconds."""
    typed = literal(node, reader)
    if reader.new:
        refuse_ambiguous(typed)
    milliseconds = re.fullmatch(r"([0-9]{1,9}) ?ms", typed)
    if not (seconds := int(milliseconds[1]) / 1000 if milliseconds else parse_duration(typed)):
        raise BadValue(f"{quoted(typed)} is no time at all.", "Write it like 500ms, 30s or 5m.")
    return seconds


def text(node: Node, reader: Reader, escape: Escape | None = None) -> Template:
    """Read text that may hold variables."""
    template = Template.parse(literal(node, reader), escape)
    reader.uses += [(variable, node) for variable in template.variables]
    return template


def nonempty(node: Node, reader: Reader) -> Template:
    """Read text that may hold variables, and is not blank."""
    if not literal(node, reader).strip():
        raise BadValue("expected text, found nothing.")
    return text(node, reader)


def pattern(node: Node, reader: Reader) -> Template:
    """Read a regular expression that may hold variables."""
    template = text(node, reader, in_pattern)
    reader.count("characters in regular expressions", len(template.source), MAX_PATTERN_CHARACTERS)
    try:
        re.compile(template.render(lambda variable: "x"))
    except (re.error, OverflowError, RecursionError) as error:
        raise BadValue(f"{quoted(template.source)} is not a regular expression: {error}.") from None
    return template


def constant(node: Node, reader: Reader) -> Any:
    """Read any JSON value. Without quotes, only what JSON would take for a number or a boolean is one."""
    if isinstance(node.value, list):
        return [constant(item, reader) for item in node.value]
    if isinstance(node.value, dict):
        return {key: constant(item, reader) for key, item in node.value.items()}
    if node.is_null:
        return None
    if node.plain and re.match(r"[-0-9]|true|false", node.value, re.IGNORECASE):
        with suppress(ValueError):
            return from_json(node.value.lower() if node.value.lower() in ("true", "false") else node.value)
    return node.value


def data(node: Node, reader: Reader) -> Any:
    """Read any JSON value, with variables in its texts."""
    if isinstance(node.value, list):
        return list_of(data)(node, reader)
    if isinstance(node.value, dict):
        return mapping_of(data)(node, reader)
    if not isinstance(value := constant(node, reader), str):
        return value
    template = text(node, reader)
    if len(template.parts) == len(template.variables) == 1:
        return LoneVariable(value, template.parts)
    return template


def items(node: Node, reader: Reader) -> list[Node]:
    """Return the nodes of a list. Null is an empty one."""
    if isinstance(node.value, list):
        return node.value
    if node.is_null:
        return []
    raise _unexpected(node, "a list")


def entries(node: Node, reader: Reader) -> dict[str, Node]:
    """Return the nodes of a mapping by key. Null is an empty one."""
    if isinstance(node.value, dict):
        return node.value
    if node.is_null:
        return {}
    raise _unexpected(node, "a mapping of keys and values")


def list_of(shape: Shape) -> Shape:
    """Make a shape for a list."""
    return lambda node, reader: [reader.read(shape, item) for item in items(node, reader)]


def one_or_more(shape: Shape) -> Shape:
    """Make a shape for a list, which may be written as its only item."""

    def read(node: Node, reader: Reader) -> Any:
        many = node.is_null or isinstance(node.value, list)
        return list_of(shape)(node, reader) if many else [shape(node, reader)]

    return read


def mapping_of(shape: Shape, key: Shape = literal) -> Shape:
    """Make a shape for a mapping with any keys."""
    return lambda node, reader: {
        reader.read(key, node.keys[name]): reader.read(shape, item)
        for name, item in entries(node, reader).items()
    }


def record(
    what: str, shapes: Mapping[str, Shape], *, needs: str = "", one: str = "", at_most: str = ""
) -> Shape:
    """Make a shape for fixed keys: all of `needs`, exactly one of `one` and at most one of `at_most`."""

    def read(node: Node, reader: Reader) -> dict[str, Any]:
        values: dict[str, Any] = {}
        misspelled: list[str | None] = []  # reported as unknown keys, so not also as missing ones
        for key, item in entries(node, reader).items():
            if key in shapes:
                values[key] = reader.read(shapes[key], item)
            else:
                misspelled.append(near_miss(key, shapes))
                message = f"unknown key {quoted(key)} in {what}.{suggestion(key, shapes)}"
                reader.add_problem(node.keys[key], message)
        named = {*values, *misspelled}
        for key in needs.split():
            if key not in named:
                reader.add_problem(node, f"{what} needs {quoted(key)}.")
        if one and named.isdisjoint(one.split()):
            reader.add_problem(node, f"{what} needs one of {', '.join(one.split())}.")
        for group in (one.split(), at_most.split()):
            present = [key for key in values if key in group]
            if len(present) > 1:
                message = f"{what} takes only one of {' and '.join(present)}."
                reader.add_problem(node.keys[present[1]], message)
        return values

    return read


MAX_ITEMS = 100

FILE_ID = r"[a-z0-9][a-z0-9-]{0,199}"
file_id = matching(FILE_ID, "an id of lowercase letters, digits and -")
name = matching(r"\w[\w-]{0,199}", "an id of letters, digits, _ and -")
