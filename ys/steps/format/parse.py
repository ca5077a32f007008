"""From a file's bytes to a Definition, or to all that is wrong with the file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import Any

from ys.errors import BadValue
from ys.steps.format import grammar, shapes
from ys.steps.format.definition import (
    FORMAT_VERSION,
    MAX_SCHEMA_VALUES,
    Definition,
    Input,
    Invalid,
    Kind,
    Step,
)
from ys.steps.format.document import Node, load
from ys.steps.format.grammar import ACTIONS
from ys.steps.format.inputs import check_schema, fit
from ys.steps.format.shapes import Reading, Shape, advice, record
from ys.steps.format.variables import Variable, variables_in
from ys.text import did_you_mean, quoted

TEST_TIMEOUT = 30 * 60
_PHASES = {"test": ("setup", "steps", "teardown"), "workflow": ("steps", "on_failure")}
_INPUT_KINDS = {"test": ("text", "choice"), "workflow": ("text", "choice", "number", "boolean", "json")}
_HEAD = {
    "id": grammar.file_id,
    "name": shapes.literal,
    "description": shapes.literal,
    "version": shapes.whole_number,
}
_FLOW = {
    "needs": shapes.one_or_more(shapes.literal),
    "if": grammar.condition,
    "for_each": grammar.for_each,
    "max_items": shapes.whole_number,
}


def parse_test(content: bytes, source: str) -> Definition:
    """Raises Invalid, whose problems name the file as `source`."""
    return _parse("test", content, source)


def parse_workflow(content: bytes, source: str, *, stored: bool = False) -> Definition:
    """Raises Invalid, whose problems name the file as `source`."""
    return _parse("workflow", content, source, stored)


def _parse(kind: Kind, content: bytes, source: str, stored: bool = False) -> Definition:
    reading = Reading(source, [], stored)
    root = load(content, source, reading.problems, stored=stored)
    definition: Definition = reading.read(lambda node, reading: _definition(kind, node, reading), root)
    if reading.problems:
        raise Invalid(source, reading.problems)
    return definition


def _definition(kind: Kind, root: Node, reading: Reading) -> Definition:
    entries = shapes.entries(root, reading)
    version = "version" in entries and reading.read(shapes.whole_number, entries["version"])
    if version and version > FORMAT_VERSION:
        head = replace(root, value={key: node for key, node in entries.items() if key in _HEAD})
        return _named(kind, record(f"a {kind}", _HEAD, needs="id")(head, reading))
    keys: dict[str, Shape] = {**_HEAD, "timeout": shapes.duration, "inputs": shapes.items}
    keys |= dict.fromkeys(_PHASES[kind], shapes.items)
    if kind == "workflow":
        keys["result"] = shapes.mapping_of(shapes.data)
    of_result = reading.apart()
    values = record(f"a {kind}", keys, needs="id steps")(root, of_result)
    if values.get("steps") == []:
        reading.note(root.keys["steps"], "steps is empty. Give at least one step.")
    inputs = _inputs(kind, values.get("inputs") or [], reading)
    placed: list[Placed] = []
    taken: set[str] = set()
    for phase in _PHASES[kind]:
        steps = [_step(kind, phase, node, taken, reading.apart()) for node in values.get(phase) or []]
        placed += in_order_of_needs([step for step in steps if step], reading)
    check_variables(kind, inputs, placed, of_result, reading)
    return replace(
        _named(kind, values),
        timeout=values.get("timeout", TEST_TIMEOUT if kind == "test" else None),
        sets_timeout="timeout" in values,
        inputs=tuple(inputs),
        steps=tuple(entry.step for entry in placed),
        result=values.get("result") or {},
    )


def _named(kind: Kind, values: dict[str, Any]) -> Definition:
    id, version = values.get("id", ""), values.get("version", FORMAT_VERSION)
    return Definition(kind, id, values.get("name") or id, values.get("description", ""), version)


def _schema(node: Node, reading: Reading) -> Any:
    reading.count("keys and values in schemas", node.count, MAX_SCHEMA_VALUES)
    return check_schema(shapes.constant(node, reading))


def _inputs(kind: Kind, nodes: list[Node], reading: Reading) -> list[Input]:
    keys: dict[str, Shape] = {
        "id": grammar.name,
        "kind": shapes.one_of("kind of input", *_INPUT_KINDS[kind]),
        "label": shapes.literal,
        "required": shapes.boolean,
        "default": lambda node, reading: node,
        "options": shapes.list_of(shapes.literal),
    }
    if kind == "workflow":
        keys["schema"] = _schema
    found: dict[str, Input] = {}
    for node in nodes:
        values = reading.read(record("an input", keys, needs="id"), node) or {}
        default, options = values.pop("default", None), values.pop("options", None) or []
        each = Input(
            **{"id": "", **values}, options=tuple(filter(lambda option: option is not None, options))
        )
        if each.kind == "choice" and not options:
            reading.note(node, "an input of kind choice needs options.")
        for key, owner in (("options", "choice"), ("schema", "json")):
            if key in node.keys and key in keys and each.kind not in (owner, None):
                reading.note(node.keys[key], f"only an input of kind {owner} has {key}.")
        if default and not default.is_null:
            shape = shapes.constant if each.kind == "json" else shapes.literal
            try:
                each = replace(each, default=fit(each, shape(default, reading)))
            except BadValue as error:
                reading.note(default, f"the default does not fit: {error}")
        if each.id and found.setdefault(each.environment_name, each) is not each:
            reading.note(
                node, f"two inputs would be {each.environment_name}. Give {quoted(each.id)} another id."
            )
    return list(found.values())


def _step(kind: Kind, phase: str, node: Node, taken: set[str], reading: Reading) -> Placed | None:
    entries = reading.read(shapes.entries, node)
    if entries is None:
        return None
    allowed = [name for name, action in grammar.ACTIONS.items() if action.only_in in (None, kind)]
    keys: dict[str, Shape] = {
        "id": grammar.name,
        "action": shapes.one_of(f"{kind} action", *allowed),
        "timeout": shapes.duration,
        **(_FLOW if kind == "workflow" else {}),
    }
    name = entries["action"].value if "action" in entries else None
    if isinstance(name, str) and name in allowed:
        action = grammar.ACTIONS[name]
        what, needs = f"this {name} step", f"id {action.needs}"
        shape = record(what, {**keys, **action.keys}, needs=needs, one=action.one, at_most=action.at_most)
    else:  # without the action, a key can be faulted only if no action has it
        anything = {key: shapes.constant for action in grammar.ACTIONS.values() for key in action.keys}
        shape = record("this step", {**anything, **keys}, needs="id action")
    settings = shape(node, reading)
    for key, partner in (("max_items", "for_each"), ("args", "program")):
        if (
            key in settings
            and partner not in settings
            and (key, name) not in [("args", "run"), ("args", "start")]
        ):
            reading.note(node.keys[key], f"{key} goes with {partner}.")
    over = settings.get("for_each")
    if isinstance(over, list) and len(over) > (limit := settings.get("max_items") or grammar.MAX_ITEMS):
        reading.note(
            node.keys["for_each"], f"{len(over)} items are over the limit of {limit}. Raise max_items."
        )
    if any(variable[0] == "item" for variable in variables_in(over)):
        reading.note(entries["for_each"], "for_each cannot use the item that it gives.")
    if not (id := settings.pop("id", None)):
        return None
    if id in taken:
        reading.note(entries["id"], f"two steps are named {quoted(id)}. Give this one another id.")
        return None
    taken.add(id)
    needed = tuple(dict.fromkeys(filter(lambda need: need is not None, settings.pop("needs", None) or [])))
    return Placed(Step(id, settings.pop("action", None) or "", phase, needed, settings), node, reading.uses)


_FACTS = {"project": "name root", "workspace": "name branch path", "run": "id port dir"}
_WITH_PARTS = ("headers", "result")


@dataclass
class Placed:
    """A step, with where it stands and the variables that it uses."""

    step: Step
    node: Node
    uses: list[tuple[Variable, Node]]


def in_order_of_needs(placed: Sequence[Placed], reading: Reading) -> list[Placed]:
    """The steps of one list, each after those it needs and otherwise as written."""
    by_id = {entry.step.id: entry for entry in placed}
    done: dict[str, Placed] = {}
    for first in by_id:
        path = {first: iter(by_id[first].step.needs)} if first not in done else {}
        while path:
            entry = by_id[current := next(reversed(path))]
            need, where = next(path[current], None), entry.node.get("needs") or entry.node
            if need is None:
                done[path.popitem()[0]] = entry
            elif need not in by_id:
                message = f"no step under {entry.step.phase} is named {quoted(need)}."
                reading.note(_naming(where, need), message + advice(need, by_id))
            elif need in path:
                cycle = [*list(path)[list(path).index(need) :], need]
                reading.note(_naming(where, need), f"the needs form a cycle: {' -> '.join(cycle)}.")
            elif need not in done:
                path[need] = iter(by_id[need].step.needs)
    return list(done.values())


def _naming(needs: Node, need: str) -> Node:
    items = needs.value if isinstance(needs.value, list) else []
    return next((item for item in items if item.value == need), needs)


def check_variables(
    kind: Kind, inputs: Sequence[Input], placed: Sequence[Placed], result: Reading, reading: Reading
) -> None:
    steps = {entry.step.id: entry.step for entry in placed}
    known = {(root, name): False for root, names in _FACTS.items() for name in names.split()}
    known |= {("inputs", each.id): each.kind == "json" for each in inputs}
    if kind == "workflow":
        known |= {("pr", name): False for name in ("number", "url", "title")}
    # A set of steps is an integer with a bit for each, as a long chain of needs makes many large sets.
    bits = {id: 1 << number for number, id in enumerate(steps)}
    needed: dict[str, int] = {}
    for entry in placed:
        step = entry.step
        needed[step.id] = reduce(or_, (bits.get(need, 0) | needed.get(need, 0) for need in step.needs), 0)
        before = needed[step.id] if (kind, step.phase) == ("workflow", "steps") else bits[step.id] - 1
        for variable, node in entry.uses:
            has_run = bool(variable[1:] and before & bits.get(variable[1], 0))
            if message := _fault(variable, known, steps, step, has_run, kind):
                reading.note(node, message, ".".join(variable))
    for variable, node in result.uses:
        if message := _fault(variable, known, steps, None, True, kind):
            reading.note(node, message, ".".join(variable))


def _fault(
    variable: Variable,
    known: Mapping[tuple[str, str], bool],
    steps: Mapping[str, Step],
    user: Step | None,
    has_run: bool,
    kind: Kind,
) -> str | None:
    """What is wrong with a variable. `known` says of each fixed name whether it has parts."""
    root, name = (*variable, "")[:2]
    dotted = ".".join(variable)
    unknown = f"unknown variable {quoted(dotted)}."
    if root == "env" and len(variable) == 2:
        return None
    if root == "item" and kind == "workflow":
        return None if user and "for_each" in user.settings else "only a step with for_each has an item."
    if variable == ("run", "reason") and user and user.phase == "on_failure":
        return None
    if (root, name) in known:
        return None if known[root, name] or not variable[2:] else f"{unknown} {root}.{name} has no parts."
    if root != "steps":
        names = [".".join(each) for each in known]
        near = did_you_mean(dotted, [*names, f"env.{name}", ".".join(["steps", *variable[1:]])])
        return unknown + (near or advice(dotted, names))
    if name not in steps:
        return f"{unknown} No step is named {quoted(name)}.{advice(name, steps)}"
    step = steps[name]
    if step.action not in ACTIONS:
        return None
    fields = [*ACTIONS[step.action].leaves.split(), *(["outcome", "reason"] if kind == "workflow" else [])]
    field = variable[2] if variable[2:] else ""
    if field not in fields:
        return unknown + advice(dotted, [f"steps.{name}.{each}" for each in fields])
    if variable[3:] and field not in _WITH_PARTS and "for_each" not in step.settings:
        return f"{unknown} steps.{name}.{field} has no parts."
    if not has_run:
        is_graph = user and (kind, user.phase) == ("workflow", "steps")
        fix = f"Add {name} to this step's needs." if is_graph else "Only earlier steps can be used."
        return f"the step {quoted(name)} may not have run by then. {fix}"
    return None
