"""Parsing a file's bytes into a Definition, or into all that is wrong with the file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import Any

from ys.errors import BadValue
from ys.steps.format import grammar
from ys.steps.format.action_keys import ACTIONS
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
from ys.steps.format.flow_keys import FLOW_KEYS
from ys.steps.format.foreign import foreign_format
from ys.steps.format.grammar import Reader, Shape, near_miss, record, suggestion
from ys.steps.format.inputs import check_schema, coerce
from ys.steps.format.variables import Variable, variables_in
from ys.text import quoted

TEST_TIMEOUT = 30 * 60
_PHASES = {"test": ("setup", "steps", "teardown"), "workflow": ("steps", "on_failure")}
_INPUT_KINDS = {"test": ("text", "choice"), "workflow": ("text", "choice", "number", "boolean", "json")}
_HEAD = {
    "id": grammar.file_id,
    "name": grammar.literal,
    "description": grammar.literal,
    "version": grammar.whole_number,
}


def parse_test(content: bytes, source: str, *, new: bool = True) -> Definition:
    """Parse a smoke test, or raise Invalid. Unless it is `new`, a duration such as `1M` is minutes."""
    return _parse("test", content, Reader(source, [], stored=False, new=new))


def parse_workflow(content: bytes, source: str, *, stored: bool = False) -> Definition:
    """Parse a workflow, or raise Invalid. A `stored` one is exempt from rules that came after it."""
    return _parse("workflow", content, Reader(source, [], stored=stored, new=not stored))


def _parse(kind: Kind, content: bytes, reader: Reader) -> Definition:
    root = load(content, reader.source, reader.problems, stored=reader.stored)
    definition: Definition = reader.read(lambda node, reader: _definition(kind, node, reader), root)
    if reader.problems:
        raise Invalid(reader.source, reader.problems)
    return definition


def _definition(kind: Kind, root: Node, reader: Reader) -> Definition:
    entries = grammar.entries(root, reader)
    version = "version" in entries and reader.read(grammar.whole_number, entries["version"])
    if version and version > FORMAT_VERSION:
        head = replace(root, value={key: node for key, node in entries.items() if key in _HEAD})
        return _named(kind, record(f"a {kind}", _HEAD, needs="id")(head, reader))
    if kind == "workflow" and (foreign := foreign_format(root)):
        raise Invalid(reader.source, [foreign])
    keys: dict[str, Shape] = {**_HEAD, "timeout": grammar.duration, "inputs": grammar.items}
    keys |= dict.fromkeys(_PHASES[kind], grammar.items)
    if kind == "workflow":
        keys["result"] = grammar.mapping_of(grammar.data)
    of_result = reader.fork()
    values = record(f"a {kind}", keys, needs="id steps")(root, of_result)
    if values.get("steps") == []:
        reader.add_problem(root.keys["steps"], "steps is empty. Give at least one step.")
    inputs = _inputs(kind, values.get("inputs") or [], reader)
    parsed: list[_ParsedStep] = []
    taken: set[str] = set()
    for phase in _PHASES[kind]:
        steps = [_step(kind, phase, node, taken, reader.fork()) for node in values.get(phase) or []]
        parsed += _in_order_of_needs([step for step in steps if step], reader)
    _check_variables(kind, inputs, parsed, of_result, reader)
    return replace(
        _named(kind, values),
        timeout=values.get("timeout", TEST_TIMEOUT if kind == "test" else None),
        sets_timeout="timeout" in values,
        inputs=tuple(inputs),
        steps=tuple(entry.step for entry in parsed),
        result=values.get("result") or {},
    )


def _named(kind: Kind, values: dict[str, Any]) -> Definition:
    id, version = values.get("id", ""), values.get("version", FORMAT_VERSION)
    return Definition(kind, id, values.get("name") or id, values.get("description", ""), version)


def _schema(node: Node, reader: Reader) -> Any:
    reader.count("keys and values in schemas", node.count, MAX_SCHEMA_VALUES)
    return check_schema(grammar.constant(node, reader))


def _inputs(kind: Kind, nodes: list[Node], reader: Reader) -> list[Input]:
    keys: dict[str, Shape] = {
        "id": grammar.name,
        "kind": grammar.one_of("kind of input", *_INPUT_KINDS[kind]),
        "label": grammar.literal,
        "required": grammar.boolean,
        "default": lambda node, reader: node,
        "options": grammar.list_of(grammar.literal),
    }
    if kind == "workflow":
        keys["schema"] = _schema
    found: dict[str, Input] = {}
    for node in nodes:
        values = reader.read(record("an input", keys, needs="id"), node) or {}
        default, options = values.pop("default", None), values.pop("options", None) or []
        each = Input(**{"id": "", **values}, options=tuple(one for one in options if one is not None))
        if each.kind == "choice" and not options:
            reader.add_problem(node, "an input of kind choice needs options.")
        for key, owner in (("options", "choice"), ("schema", "json")):
            if key in node.keys and key in keys and each.kind not in (owner, None):
                reader.add_problem(node.keys[key], f"only an input of kind {owner} has {key}.")
        if default and not default.is_null:
            shape = grammar.constant if each.kind == "json" else grammar.literal
            try:
                each = replace(each, default=coerce(each, shape(default, reader)))
            except BadValue as error:
                reader.add_problem(default, f"the default does not fit: {error}")
        if not each.id:
            continue
        if each.environment_name in found:
            fix = f"Give {quoted(each.id)} another id."
            reader.add_problem(node, f"two inputs would be {each.environment_name}. {fix}")
        else:
            found[each.environment_name] = each
    return list(found.values())


def _step_shape(kind: Kind, name: object) -> Shape:
    """Make the shape of a step whose `action` is `name`, which may be missing or unknown."""
    allowed = [each for each, action in ACTIONS.items() if action.only_in in (None, kind)]
    keys: dict[str, Shape] = {
        "id": grammar.name,
        "action": grammar.one_of(f"{kind} action", *allowed),
        "timeout": grammar.duration,
        **(FLOW_KEYS if kind == "workflow" else {}),
    }
    if isinstance(name, str) and name in allowed:
        action = ACTIONS[name]
        what, needs = f"this {name} step", f"id {action.needs}"
        return record(what, {**keys, **action.keys}, needs=needs, one=action.one, at_most=action.at_most)
    # Without the action, a key can be faulted only if no action has it.
    anything = {key: grammar.constant for action in ACTIONS.values() for key in action.keys}
    return record("this step", {**anything, **keys}, needs="id action")


def _check_combinations(name: object, settings: dict[str, Any], node: Node, reader: Reader) -> None:
    """Record a problem for each key of a step that does not go with its other keys or its action."""
    for key, partner in (("max_items", "for_each"), ("retry_delay", "attempts"), ("args", "program")):
        already_reported = key == "args" and name in ("run", "start")  # they need a program anyway
        if key in settings and partner not in settings and not already_reported:
            reader.add_problem(node.keys[key], f"{key} goes with {partner}.")
    for key in ("continue_on_error", "attempts"):
        if name == "fail" and key in settings:
            reader.add_problem(node.keys[key], f"a fail step always fails the run, so it takes no {key}.")
    over = settings.get("for_each")
    if isinstance(over, list) and len(over) > (limit := settings.get("max_items") or grammar.MAX_ITEMS):
        message = f"{len(over)} items are over the limit of {limit}. Raise max_items."
        reader.add_problem(node.keys["for_each"], message)
    if any(variable[0] == "item" for variable in variables_in(over)):
        reader.add_problem(node.get("for_each") or node, "for_each cannot use the item that it gives.")


def _step(kind: Kind, phase: str, node: Node, taken: set[str], reader: Reader) -> _ParsedStep | None:
    """Read a step and add its id to `taken`. Return None if it has no id of its own."""
    entries = reader.read(grammar.entries, node)
    if entries is None:
        return None
    name = entries["action"].value if "action" in entries else None
    settings = _step_shape(kind, name)(node, reader)
    _check_combinations(name, settings, node, reader)
    if not (id := settings.pop("id", None)):
        return None
    if id in taken:
        reader.add_problem(entries["id"], f"two steps are named {quoted(id)}. Give this one another id.")
        return None
    taken.add(id)
    needed = tuple(dict.fromkeys(need for need in settings.pop("needs", None) or [] if need is not None))
    step = Step(id, settings.pop("action", None) or "", phase, needed, settings, (node.line, node.column))
    return _ParsedStep(step, node, reader.uses)


_FACTS = {"project": "name root", "workspace": "name branch path", "run": "id port dir"}
_WITH_PARTS = ("headers", "result")


@dataclass
class _ParsedStep:
    """A step, with where it stands and the variables that it uses."""

    step: Step
    node: Node
    uses: list[tuple[Variable, Node]]


def _in_order_of_needs(parsed: Sequence[_ParsedStep], reader: Reader) -> list[_ParsedStep]:
    """Sort the steps of one phase, each after those it needs and otherwise as written."""
    by_id = {entry.step.id: entry for entry in parsed}
    done: dict[str, _ParsedStep] = {}
    for first in by_id:
        if first in done:
            continue
        # A depth-first walk. Each step on the path has the needs that are still to be visited.
        path = {first: iter(by_id[first].step.needs)}
        while path:
            current = next(reversed(path))
            entry = by_id[current]
            need = next(path[current], None)
            if need is None:
                del path[current]
                done[current] = entry
            elif need not in by_id:
                message = f"no step under {entry.step.phase} is named {quoted(need)}."
                reader.add_problem(_node_of_need(entry.node, need), message + suggestion(need, by_id))
            elif need in path:
                cycle = [*list(path)[list(path).index(need) :], need]
                message = f"the needs form a cycle: {' -> '.join(cycle)}."
                reader.add_problem(_node_of_need(entry.node, need), message)
            elif need not in done:
                path[need] = iter(by_id[need].step.needs)
    return list(done.values())


def _node_of_need(step: Node, need: str) -> Node:
    needs = step.get("needs") or step
    items = needs.value if isinstance(needs.value, list) else []
    return next((item for item in items if item.value == need), needs)


def _check_variables(
    kind: Kind, inputs: Sequence[Input], parsed: Sequence[_ParsedStep], result: Reader, reader: Reader
) -> None:
    """Record a problem for each variable that does not exist, or has no value yet where it is used."""
    steps = {entry.step.id: entry.step for entry in parsed}
    known = {(root, name): False for root, names in _FACTS.items() for name in names.split()}
    known |= {("inputs", each.id): each.kind == "json" for each in inputs}
    if kind == "workflow":
        known |= {("pr", name): False for name in ("number", "url", "title")}
    # A set of steps is an integer with a bit for each, as a long chain of needs makes many large sets.
    bits = {id: 1 << number for number, id in enumerate(steps)}
    needed: dict[str, int] = {}
    for entry in parsed:
        step = entry.step
        needed[step.id] = reduce(or_, (bits.get(need, 0) | needed.get(need, 0) for need in step.needs), 0)
        before = needed[step.id] if (kind, step.phase) == ("workflow", "steps") else bits[step.id] - 1
        for variable, node in entry.uses:
            has_run = bool(variable[1:] and before & bits.get(variable[1], 0))
            if message := _variable_problem(variable, known, steps, step, has_run, kind):
                reader.add_problem(node, message, ".".join(variable))
    for variable, node in result.uses:
        if message := _variable_problem(variable, known, steps, None, True, kind):
            reader.add_problem(node, message, ".".join(variable))


def _variable_problem(
    variable: Variable,
    known: Mapping[tuple[str, str], bool],
    steps: Mapping[str, Step],
    user: Step | None,
    has_run: bool,
    kind: Kind,
) -> str | None:
    """Say what is wrong with a variable. `known` says of each fixed name whether it has parts."""
    root, name, output = (*variable, "", "")[:3]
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
        if meant := near_miss(root, ["env", "steps"]):
            return f"{unknown} Did you mean {quoted('.'.join([meant, *variable[1:]]))}?"
        return unknown + suggestion(dotted, names)
    if name not in steps:
        return f"{unknown} No step is named {quoted(name)}.{suggestion(name, steps)}"
    step = steps[name]
    if step.action not in ACTIONS:
        return None
    outputs = [*ACTIONS[step.action].outputs.split(), *(["outcome", "reason"] if kind == "workflow" else [])]
    if output not in outputs:
        return unknown + suggestion(dotted, [f"steps.{name}.{each}" for each in outputs])
    if variable[3:] and output not in _WITH_PARTS and "for_each" not in step.settings:
        return f"{unknown} steps.{name}.{output} has no parts."
    if not has_run:
        is_graph = user and (kind, user.phase) == ("workflow", "steps")
        fix = f"Add {name} to this step's needs." if is_graph else "Only earlier steps can be used."
        return f"the step {quoted(name)} may not have run by then. {fix}"
    return None
