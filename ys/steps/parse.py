"""From a file's bytes to a Definition, or to all that is wrong with the file."""

from dataclasses import replace
from typing import Any

from ys.errors import BadValue
from ys.steps import grammar, shapes
from ys.steps.definition import FORMAT_VERSION, Definition, Input, Invalid, Kind, Step
from ys.steps.document import Node, load
from ys.steps.inputs import check_schema, fit
from ys.steps.limits import MAX_SCHEMA_VALUES
from ys.steps.references import Placed, check_variables, in_order_of_needs
from ys.steps.shapes import Reading, Shape, record
from ys.steps.variables import variables_in
from ys.text import quoted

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
