"""The limits on a YAML file, and a quick look for a breach of them in a long one.

The parser that reads the file is pure Python, and needs many seconds to reach the end of a dense megabyte.
libyaml gets there at once, but knows only YAML 1.1, so what it cannot read is left to the other.
"""

from dataclasses import dataclass
from typing import Any

from ys.core.text import quoted
from ys.work.steps.definition import Problem

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 32
TOO_DEEP = f"the file is nested deeper than the limit of {MAX_DEPTH} levels"
TOO_LARGE = "with its aliases expanded, the file is over the limit of 1 MiB."
_LONG = 16 * 1024


def cycle(alias: str) -> str:
    return f"the alias {quoted(alias)} is inside its own anchor, which is a cycle."


@dataclass(slots=True)
class _Extent:
    event: Any
    size: int = 1
    depth: int = 0
    is_open: bool = False


def breach(text: str) -> Problem | None:
    """The first one, if the text is long. None is no promise that there is none."""
    if len(text) < _LONG:
        return None
    import yaml  # type: ignore[import-untyped, unused-ignore]

    try:
        return _scan(yaml, text) if yaml.__with_libyaml__ else None
    except yaml.YAMLError as error:
        if "nesting depth" in (getattr(error, "problem", None) or ""):  # its own limit, met in looking ahead
            return Problem(error.problem_mark.line + 1, 1, f"{TOO_DEEP}.")
        return None


def _scan(yaml: Any, text: str) -> Problem | None:
    anchors: dict[str, _Extent] = {}
    above = [_Extent(None)]  # the stream, and then the collections that are open
    for event in iter(yaml.CBaseLoader(text).get_event, None):
        kind, depth = type(event), 0
        if kind is yaml.ScalarEvent:
            size = 1 + len(event.value)
            if event.anchor:
                anchors[event.anchor] = _Extent(event, size)
        elif kind is yaml.AliasEvent:
            if not (named := anchors.get(event.anchor)):
                return None
            if named.is_open:
                return _at(event, cycle(event.anchor))
            size, depth = named.size, named.depth
            if len(above) + depth - 1 > MAX_DEPTH:
                return _at(event, f"{TOO_DEEP}.")
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(above) > MAX_DEPTH:
                return _at(event, f"{TOO_DEEP}.")
            anchors[event.anchor] = opened = _Extent(event, depth=1, is_open=True)
            above.append(opened)
            continue
        elif isinstance(event, yaml.CollectionEndEvent):
            closed = above.pop()
            closed.is_open, size, depth = False, closed.size, closed.depth
        else:
            continue
        parent = above[-1]
        parent.size += size
        if depth >= parent.depth:
            parent.depth = depth + 1
        if parent.size > MAX_BYTES and parent.event:
            return _at(parent.event, TOO_LARGE)
    return None


def _at(event: Any, message: str) -> Problem:
    return Problem(event.start_mark.line + 1, event.start_mark.column + 1, message)
