import json
import socket

import pytest

from tests.steps.hosting import flow
from ys.errors import Refused
from ys.steps.format.definition import Invalid
from ys.steps.format.inputs import bind_inputs

STEPS = "\nsteps: [{id: a, action: run, program: a}]"
NAMES = "kind: json, schema: {type: array, items: {$ref: '#/$defs/name'}, $defs: {name: {type: string}}}"


def with_input(keys):
    return flow(f"inputs: [{{id: it, {keys}}}]{STEPS}")


@pytest.mark.parametrize(
    ("keys", "given", "bound"),
    [
        ("kind: text", "010", "010"),
        ("kind: text", 7, "7"),
        ("kind: text", None, ""),
        ("default: a", "", ""),
        ("default: a", None, "a"),
        ("kind: choice, options: [1, 2]", 2, "2"),
        ("kind: number", "010", 10),
        ("kind: number", " -2.5", -2.5),
        ("kind: number, required: true", 0, 0),
        ("kind: number", None, None),
        ("kind: boolean, required: true", "No", False),
        ("kind: boolean, default: on", None, True),
        ("kind: json", '{"a": [1]}', {"a": [1]}),
        ("kind: json, schema: {type: string}", "12", "12"),
        ("kind: json, default: {a: [no, 1]}", None, {"a": ["no", 1]}),
        (NAMES, '["a"]', ["a"]),
        (NAMES, ["a"], ["a"]),
    ],
)
def test_a_value_takes_its_kind_and_keeps_it_when_stored(keys, given, bound):
    definition = with_input(keys)
    stored = json.dumps(bind_inputs(definition, {"it": given}))
    assert stored == json.dumps({"it": bound})
    assert json.dumps(bind_inputs(definition, json.loads(stored))) == stored


@pytest.mark.parametrize(
    ("keys", "given", "message"),
    [
        ("required: true", {}, "Give --input it=VALUE"),
        ("required: true", {"it": ""}, "is required"),
        ("kind: text", {"its": "a"}, "Did you mean 'it'"),
        ("kind: text", {"it": ["a"]}, "not a single value"),
        ("kind: text", {"it": "a\0"}, "NUL"),
        ("kind: choice, options: [a, b]", {"it": "c"}, "'c' is not one of 'a', 'b'"),
        ("kind: number", {"it": "nan"}, "'nan' is not a number"),
        ("kind: number", {"it": True}, "not a number"),
        ("kind: boolean", {"it": "maybe"}, "neither true nor false"),
        ("kind: json", {"it": "{a: 1}"}, "is not JSON"),
        ("kind: json", {"it": "[" * 100_000}, "nested too deeply"),
        ("kind: json, schema: {$ref: '#'}", {"it": 1}, "refers to itself"),
        (NAMES, {"it": "[1]"}, "at $[0], '1' is not of type 'string'"),
    ],
)
def test_a_value_of_the_wrong_kind_is_refused(keys, given, message):
    with pytest.raises(Refused) as raised:
        bind_inputs(with_input(keys), given)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("kind: choice", "needs options"),
        ("kind: number, default: many", "default does not fit"),
        ("kind: json, schema: {type: lst}", "not a JSON Schema"),
        ("schema: {}", "only an input of kind json"),
        ("kind: text}, {id: IT", "two inputs would be YS_INPUT_IT"),
    ],
)
def test_a_faulty_declaration_is_a_problem(keys, message):
    with pytest.raises(Invalid, match=message):
        with_input(keys)


def test_a_remote_schema_is_never_fetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/schema.json"
        with pytest.raises(Refused, match="not within the schema"):
            bind_inputs(with_input(f"kind: json, schema: {{$ref: '{url}'}}"), {"it": 1})
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
