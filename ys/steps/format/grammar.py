"""The actions: the keys that each takes and the fields that it leaves."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ys.errors import BadValue
from ys.steps.format.document import Node
from ys.steps.format.shapes import (
    Reading,
    Shape,
    boolean,
    data,
    duration,
    filled,
    items,
    list_of,
    literal,
    mapping_of,
    matching,
    one_of,
    one_or_more,
    pattern,
    record,
    text,
)
from ys.steps.format.variables import Template, Whole, in_url
from ys.text import quoted

MAX_ITEMS = 100

file_id = matching(r"[a-z0-9][a-z0-9-]{0,199}", "an id of lowercase letters, digits and -")
name = matching(r"\w[\w-]{0,199}", "an id of letters, digits, _ and -")


def _line(node: Node, reading: Reading) -> Template:
    template: Template = filled(node, reading.apart())
    for variable in template.variables:
        given_as = {
            "inputs": f"YS_INPUT_{'_'.join(variable[1:2])}".upper().replace("-", "_"),
            "env": f"YS_ENV_{'_'.join(variable[1:])}",
        }.get(variable[0])
        if variable in [("run", "port"), ("run", "dir"), ("workspace", "path"), ("item",)]:
            given_as = f"YS_{'_'.join(variable)}".upper()
        fix = f'Write "${given_as}"' if given_as else "Pass it under env"
        dotted = ".".join(variable)
        reading.note(node, f"a shell line may hold no variable. {fix} in place of {quoted(dotted)}.", dotted)
    return template


def _cwd(node: Node, reading: Reading) -> Template:
    template = text(node, reading)
    if not template.variables and os.path.normpath(template.source).split("/")[0] == "..":
        raise BadValue(f"the folder {quoted(template.source)} is outside the workspace.")
    return template


def _port(node: Node, reading: Reading) -> Template:
    template = text(node, reading)
    if not template.variables:
        port_number(template.source)
    return template


def port_number(typed: str) -> int:
    if not re.fullmatch(r"[0-9]{1,5}", typed) or not 0 < int(typed) < 65536:
        raise BadValue(f"{quoted(typed)} is not a port. Give a number from 1 to 65535.")
    return int(typed)


def _address(node: Node, reading: Reading) -> Template:
    return text(node, reading, in_url)


def _url(node: Node, reading: Reading) -> Template:
    template = _address(node, reading)
    if not re.match(r"https?://|\{\{", template.source, re.IGNORECASE):
        raise BadValue(f"{quoted(template.source)} is not a URL. Start it with http:// or https://.")
    return template


def _text_or(shape: Shape) -> Shape:
    return lambda node, reading: (shape if isinstance(node.value, dict) else filled)(node, reading)


def for_each(node: Node, reading: Reading) -> Any:
    if not isinstance(value := data(node, reading), list | Whole):
        raise BadValue(
            'for_each takes a list, or one variable that holds a list, as in "{{ inputs.names }}".'
        )
    return value


condition = record(
    "if", {"value": data, "equals": text, "not_equals": text}, needs="value", one="equals not_equals"
)

_PLACE = {"cwd": _cwd, "env": mapping_of(text, matching(r"[^=\x00]+", "a variable's name, without ="))}
_PROGRAM = {"program": filled, "args": list_of(text)}
_EXPECT_OF_PROGRAM = record(
    "expect",
    {
        "exit": matching(r"\d{1,3}|nonzero", "an exit code or nonzero"),
        "stdout_contains": one_or_more(text),
        "stdout_matches": one_or_more(pattern),
        "stderr_empty": boolean,
        "stdout_json": one_or_more(
            record("stdout_json", {"path": text, "equals": data}, needs="path equals")
        ),
    },
)
METHODS = ("get", "post", "put", "patch", "delete")
_HTTP = {
    **dict.fromkeys(METHODS, _url),
    "headers": mapping_of(text, matching(r"[\w!#$%&'*+.^`|~-]+", "a header's name")),
    "body": text,
    "json": data,
    "expect": record(
        "expect",
        {
            "status": matching(r"[1-5](\d\d|xx|XX)", "a status such as 200, or a class such as 2xx"),
            "json": data,
            "body_contains": one_or_more(text),
            "body_matches": one_or_more(pattern),
            "header": one_or_more(record("header", {"name": filled, "contains": text}, needs="name")),
        },
    ),
}
_DO: dict[str, Shape] = {
    "goto": _address,
    "click": filled,
    "fill": record("fill", {"selector": filled, "text": text}, needs="selector text"),
    "press": filled,
    "select": record("select", {"selector": filled, "value": text}, needs="selector value"),
    "wait_for": _text_or(record("wait_for", {"text": filled}, needs="text")),
    **dict.fromkeys(["expect_text", "expect_visible", "expect_hidden", "expect_url", "expect_title"], filled),
    "screenshot": text,
}


def _do(node: Node, reading: Reading) -> Any:
    if not items(node, reading):
        raise BadValue("do needs at least one item, such as goto.")
    return list_of(_do_item)(node, reading)


def _do_item(node: Node, reading: Reading) -> Any:
    if node.value == "screenshot":
        return {"screenshot": ""}
    if isinstance(node.value, str) and not node.is_null:
        raise BadValue(
            f"expected a key and its value, as in click: button, found {quoted(literal(node, reading))}."
        )
    return record("an item of do", _DO, one=" ".join(_DO))(node, reading)


_BROWSER = {
    "do": _do,
    "screenshots": one_of("choice of screenshots", "on_failure", "every_step", "never"),
    "viewport": matching(r"[1-9]\d{0,3}x[1-9]\d{0,3}", "a size such as 1280x800"),
    "headed": boolean,
}


@dataclass(frozen=True)
class Action:
    keys: Mapping[str, Shape]
    leaves: str
    needs: str = ""
    one: str = ""
    at_most: str = ""
    only_in: str | None = None
    timeout: float | None = 300


ACTIONS = {
    "run": Action(
        {**_PROGRAM, **_PLACE, "stdin": text, "expect": _EXPECT_OF_PROGRAM}, "exit stdout stderr", "program"
    ),
    "shell": Action({"line": _line, **_PLACE, "expect": _EXPECT_OF_PROGRAM}, "exit stdout stderr", "line"),
    "start": Action({**_PROGRAM, **_PLACE}, "pid stdout stderr", "program", only_in="test"),
    "wait_for": Action(
        {"port": _port, "url": _url, "file": filled, **_PROGRAM, "interval": duration},
        "waited",
        one="port url file program",
    ),
    "http": Action(_HTTP, "status body headers", one=" ".join(METHODS), at_most="body json"),
    "browser": Action(_BROWSER, "url title", "do", only_in="test"),
    "manual": Action({"prompt": filled}, "note", "prompt", only_in="test"),
    "agent": Action(
        {"prompt": filled, "agent": text, "model": text, "effort": text, "tools": one_or_more(filled)},
        "answer",
        "prompt",
        only_in="workflow",
        timeout=3600,
    ),
    # A child has a timeout of its own.
    "run_test": Action(
        {"test": filled, "inputs": mapping_of(data)},
        "verdict summary",
        "test",
        only_in="workflow",
        timeout=None,
    ),
    "workflow": Action(
        {"workflow": file_id, "inputs": mapping_of(data)},
        "result",
        "workflow",
        only_in="workflow",
        timeout=None,
    ),
    "notify": Action({"title": filled, "body": text}, "", "title", only_in="workflow"),
}
