"""The grammar of each action: the keys that it takes, and the outputs that it gives."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from ys.errors import BadValue
from ys.steps.format.document import Node
from ys.steps.format.grammar import (
    Reader,
    Shape,
    boolean,
    data,
    duration,
    file_id,
    items,
    list_of,
    mapping_of,
    matching,
    nonempty,
    one_of,
    one_or_more,
    pattern,
    record,
    text,
)
from ys.steps.format.variables import Template, Variable, as_number, in_url
from ys.text import quoted


def _environment_name(variable: Variable) -> str | None:
    """Return the name under which a program finds a variable in its environment, if it does."""
    if variable[0] == "inputs":
        return f"YS_INPUT_{'_'.join(variable[1:2])}".upper().replace("-", "_")
    if variable[0] == "env":
        return f"YS_ENV_{'_'.join(variable[1:])}"
    if variable in [("run", "port"), ("run", "dir"), ("workspace", "path"), ("item",)]:
        return f"YS_{'_'.join(variable)}".upper()
    return None


def _line(node: Node, reader: Reader) -> Template:
    template: Template = nonempty(node, reader.fork())
    for variable in template.variables:
        in_environment = _environment_name(variable)
        fix = f'Write "${in_environment}"' if in_environment else "Pass it under env"
        dotted = ".".join(variable)
        message = f"a shell line may hold no variable. {fix} in place of {quoted(dotted)}."
        reader.add_problem(node, message, dotted)
    return template


def _cwd(node: Node, reader: Reader) -> Template:
    template = text(node, reader)
    if not template.variables and os.path.normpath(template.source).split("/")[0] == "..":
        raise BadValue(f"the folder {quoted(template.source)} is outside the workspace.")
    return template


def _port(node: Node, reader: Reader) -> Template:
    template = text(node, reader)
    if not template.variables:
        port_number(template.source)
    return template


def port_number(typed: str) -> int:
    """Parse a TCP port, or raise BadValue."""
    if not re.fullmatch(r"[0-9]{1,5}", typed) or not 0 < int(typed) < 65536:
        raise BadValue(f"{quoted(typed)} is not a port.", "Give a number from 1 to 65535.")
    return int(typed)


def _url(node: Node, reader: Reader) -> Template:
    template = text(node, reader, in_url)
    if not re.match(r"https?://|\{\{", template.source, re.IGNORECASE):
        raise BadValue(f"{quoted(template.source)} is not a URL.", "Start it with http:// or https://.")
    return template


def _text_or(shape: Shape) -> Shape:
    return lambda node, reader: (shape if isinstance(node.value, dict) else nonempty)(node, reader)


def _amount(node: Node, reader: Reader) -> Template:
    template = text(node, reader)
    if not template.variables:
        dollars(template.source)
    return template


def dollars(typed: str) -> float:
    """Parse the `max_cost` of an agent, or raise BadValue."""
    if (amount := as_number(typed)) is None or amount <= 0:
        raise BadValue(f"max_cost {quoted(typed)} is not an amount.", "Give US dollars above 0, as in 0.50.")
    return amount


_PLACE = {"cwd": _cwd, "env": mapping_of(text, matching(r"[^=\x00]+", "a variable's name, without ="))}
_PROGRAM = {"program": nonempty, "args": list_of(text)}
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
            "header": one_or_more(record("header", {"name": nonempty, "contains": text}, needs="name")),
        },
    ),
}
_DO: dict[str, Shape] = {
    "goto": partial(text, escape=in_url),
    "click": nonempty,
    "fill": record("fill", {"selector": nonempty, "text": text}, needs="selector text"),
    "press": nonempty,
    "select": record("select", {"selector": nonempty, "value": text}, needs="selector value"),
    "wait_for": _text_or(record("wait_for", {"text": nonempty}, needs="text")),
    "expect_text": nonempty,
    "expect_visible": nonempty,
    "expect_hidden": nonempty,
    "expect_url": nonempty,
    "expect_title": nonempty,
    "screenshot": text,
}


def _do(node: Node, reader: Reader) -> Any:
    if not items(node, reader):
        raise BadValue("do needs at least one item, such as goto.")
    return list_of(_do_item)(node, reader)


def _do_item(node: Node, reader: Reader) -> Any:
    if node.value == "screenshot":
        return {"screenshot": ""}
    if isinstance(node.value, str) and not node.is_null:
        raise BadValue(f"expected a key and its value, as in click: button, found {quoted(node.value)}.")
    return record("an item of do", _DO, one=" ".join(_DO))(node, reader)


_BROWSER = {
    "do": _do,
    "screenshots": one_of("choice of screenshots", "on_failure", "every_step", "never"),
    "viewport": matching(r"[1-9]\d{0,3}x[1-9]\d{0,3}", "a size such as 1280x800"),
    "headed": boolean,
}


@dataclass(frozen=True)
class Action:
    """The keys that an action takes, with their rules as `record` has them, and the outputs that it gives."""

    keys: Mapping[str, Shape]
    outputs: str
    needs: str = ""
    one: str = ""
    at_most: str = ""
    only_in: str | None = None
    timeout: float | None = 300


_INPUTS = {"inputs": mapping_of(data)}
_CHILD: dict[str, Any] = {"only_in": "workflow", "timeout": None}  # a child has a timeout of its own
ACTIONS = {
    "run": Action(
        {**_PROGRAM, **_PLACE, "stdin": text, "expect": _EXPECT_OF_PROGRAM}, "exit stdout stderr", "program"
    ),
    "shell": Action({"line": _line, **_PLACE, "expect": _EXPECT_OF_PROGRAM}, "exit stdout stderr", "line"),
    "start": Action({**_PROGRAM, **_PLACE}, "pid stdout stderr", "program", only_in="test"),
    "wait_for": Action(
        {"port": _port, "url": _url, "file": nonempty, **_PROGRAM, "interval": duration},
        "waited",
        one="port url file program",
    ),
    "http": Action(_HTTP, "status body headers", one=" ".join(METHODS), at_most="body json"),
    "browser": Action(_BROWSER, "url title", "do", only_in="test"),
    "manual": Action({"prompt": nonempty}, "note", "prompt", only_in="test"),
    "agent": Action(
        {
            "prompt": nonempty,
            **dict.fromkeys(["agent", "model", "effort"], text),
            "tools": one_or_more(nonempty),
            "max_cost": _amount,
        },
        "answer",
        "prompt",
        only_in="workflow",
        timeout=3600,
    ),
    "run_test": Action({"test": nonempty, **_INPUTS}, "verdict summary", "test", **_CHILD),
    "workflow": Action({"workflow": file_id, **_INPUTS}, "result", "workflow", **_CHILD),
    "notify": Action({"title": nonempty, "body": text}, "", "title", only_in="workflow"),
    "fail": Action({"reason": nonempty}, "", "reason", only_in="workflow"),
}
