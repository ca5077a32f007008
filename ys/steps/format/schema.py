"""The JSON Schemas of smoke tests and workflows, derived from the grammar.

A shape is described by the function that made it and the arguments that it closed over. One that is not known
here allows any value, so a key that is added to the grammar is never marked as a mistake.
"""

import inspect
from collections.abc import Mapping
from typing import Any

from ys.steps.format import action_keys, flow_keys, grammar, parse
from ys.steps.format.definition import Kind
from ys.steps.format.grammar import Shape
from ys.steps.format.variables import BOOLEANS

Schema = dict[str, Any]

TEXT: Schema = {"type": ["string", "number", "boolean"]}
"""ys reads a YAML scalar as it is written, so what an editor takes for a number may be text."""
BOOLEAN: Schema = {
    "enum": [True, False, *(case for word in BOOLEANS for case in (word, word.title(), word.upper()))]
}
DURATION: Schema = {"type": "string", "pattern": r"^ *(0|([0-9][0-9.]* *[A-Za-z]+[, ]*(and +)?)+) *$"}
_CONDITION: Schema = {"$ref": "#/$defs/condition"}


def listed(item: Schema) -> Schema:
    """Describe a list that may be written as its only item."""
    return {"anyOf": [item, _list(item)]}


def at_most_one(keys: list[str]) -> Schema:
    """Describe an object that has no two of these keys."""
    return {
        "dependentSchemas": {
            key: {"properties": {other: False for other in keys if other != key}} for key in keys
        }
    }


def record(properties: Mapping[str, Schema], needs: str = "", one: str = "", at_most: str = "") -> Schema:
    """Describe fixed keys: all of `needs`, exactly one of `one` and at most one of `at_most`."""
    schema: Schema = {"type": "object", "properties": dict(properties), "additionalProperties": False}
    if needs:
        schema["required"] = needs.split()
    if one:
        schema["oneOf"] = [{"required": [key]} for key in one.split()]
    return schema | (at_most_one(at_most.split()) if at_most else {})


def tagged(key: str, variants: Mapping[str, Schema]) -> Schema:
    """Describe an object whose other keys depend on the value of `key`."""
    return {
        "type": "object",
        "required": [key],
        "properties": {key: {"enum": list(variants)}},
        "allOf": [
            {"if": {"properties": {key: {"const": name}}, "required": [key]}, "then": schema}
            for name, schema in variants.items()
        ],
    }


def steps_schema(kind: Kind) -> Schema:
    """Describe the file of a smoke test or of a workflow."""
    steps = _list({"$ref": "#/$defs/step"})
    keys = _keys(parse._HEAD) | {"timeout": DURATION, "inputs": _list(_input(kind))}
    keys |= dict.fromkeys(parse._PHASES[kind], steps) | {"steps": steps | {"type": "array", "minItems": 1}}
    if kind == "workflow":
        keys["result"] = {"type": ["object", "null"]}
    conditions = {"condition": _condition()} if kind == "workflow" else {}
    return record(keys, needs="id steps") | {"$defs": {"step": _step(kind), **conditions}}


def _condition() -> Schema:
    parts = {"type": "array", "minItems": 1, "maxItems": flow_keys.MAX_CONDITIONS, "items": _CONDITION}
    group = record(dict.fromkeys(flow_keys.GROUPS, parts), one=" ".join(flow_keys.GROUPS))
    return {"anyOf": [_described(flow_keys.comparison), group]}


def _input(kind: Kind) -> Schema:
    keys = {
        "id": _described(grammar.name),
        "kind": {"enum": list(parse._INPUT_KINDS[kind])},
        "label": TEXT,
        "required": BOOLEAN,
        "default": {},
        "options": _list(TEXT),
    }
    if kind == "workflow":
        keys["schema"] = {"type": ["object", "boolean"]}
    return record(keys, needs="id")


def _step(kind: Kind) -> Schema:
    common = {"id": _described(grammar.name), "action": {}, "timeout": DURATION}
    common |= _keys(flow_keys.FLOW_KEYS) if kind == "workflow" else {}
    actions = {
        name: record(common | _keys(action.keys), f"id {action.needs}", action.one, action.at_most)
        for name, action in action_keys.ACTIONS.items()
        if action.only_in in (None, kind)
    }
    return tagged("action", actions)


def _list(item: Schema) -> Schema:
    return {"type": ["array", "null"], "items": item}


def _keys(shapes: Mapping[str, Shape]) -> dict[str, Schema]:
    return {key: _described(shape) for key, shape in shapes.items()}


def _described(shape: Shape) -> Schema:
    shape = getattr(shape, "func", shape)  # that of a partial
    given = inspect.getclosurevars(shape).nonlocals if inspect.isfunction(shape) else {}
    match getattr(shape, "__qualname__", "").partition(".")[0]:
        case "record":
            schema = record(_keys(given["shapes"]), given["needs"], given["one"], given["at_most"])
            return schema if given["needs"] or given["one"] else schema | {"type": ["object", "null"]}
        case "list_of":
            return _list(_described(given["shape"]))
        case "one_or_more":
            return listed(_described(given["shape"]))
        case "mapping_of":
            names, values = _described(given["key"]), _described(given["shape"])
            return {"type": ["object", "null"], "propertyNames": names, "additionalProperties": values}
        case "_text_or":
            return {"anyOf": [TEXT, _described(given["shape"])]}
        case "_do":
            item = record(_keys(action_keys._DO), one=" ".join(action_keys._DO))
            return {"type": "array", "minItems": 1, "items": {"anyOf": [{"const": "screenshot"}, item]}}
        case "matching":
            return TEXT | {"pattern": f"^(?:{given['pattern']})$"}
        case "one_of":
            return {"enum": list(given["choices"])}
        case "whole_number":
            return {"type": ["integer", "string"], "minimum": 1, "pattern": "^[0-9]+$"}
        case "boolean":
            return BOOLEAN
        case "attempts":
            most = flow_keys.MAX_ATTEMPTS
            return _described(grammar.whole_number) | {"maximum": most, "pattern": f"^0*[1-{most}]$"}
        case "condition":
            return _CONDITION
        case "duration" | "retry_delay":
            return DURATION
        case "for_each":
            return {"type": ["array", "string"]}
        case "literal" | "text":
            return {"type": [*TEXT["type"], "null"]}
        case "nonempty" | "pattern" | "_line" | "_cwd" | "_port" | "_url" | "_number" | "_amount":
            return TEXT
    return {}
