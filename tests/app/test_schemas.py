"""`ys schema`: what ys reads fits the schemas, and the usual mistakes do not."""

import json
import re
import tomllib
from functools import cache
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

import ys
from ys.options import OPTIONS, Shorthands, declared
from ys.steps.format import action_keys, grammar, parse

ROOT = Path(__file__).parents[2]
read_yaml = YAML(typ="safe", pure=True).load  # YAML 1.2, as editors read it


@cache
def validator(format):
    return Draft202012Validator(ys.Client().schema(format))


def examples(language, pages="*"):
    texts = (page.read_text() for page in sorted(ROOT.glob(f"docs/{pages}.md")))
    found = [block for text in texts for block in re.findall(rf"```{language}\n(.*?)```", text, re.S)]
    assert found
    return found


def keys_in(schema):
    if not isinstance(schema, dict | list):
        return set()
    own, parts = (schema.get("properties", ()), schema.values()) if isinstance(schema, dict) else ((), schema)
    return set(own).union(*map(keys_in, parts))


@pytest.mark.parametrize("format", ["schedules", "workflow", "test", "config"])
def test_the_command_prints_a_valid_schema(quick, format):
    printed = json.loads(quick("schema", format).stdout)
    Draft202012Validator.check_schema(printed)
    assert printed == validator(format).schema


def test_an_unknown_format_is_refused():
    with pytest.raises(ys.BadValue, match="Use schedules, workflow"):
        ys.Client().schema("crontab")


def test_the_examples_in_the_docs_fit():
    for text in examples("json", "files") + examples("yaml", "dotfiles"):
        validator("schedules").validate(read_yaml(text))
    for text in examples("toml"):
        validator("config").validate(tomllib.loads(text))
    built_in = (ROOT / "ys/steps/code-review.yaml").read_text()
    for format, texts in {
        "test": examples("yaml", "smoke-tests"),
        "workflow": [*examples("yaml", "workflows"), built_in],
    }.items():
        for data in map(read_yaml, texts):
            validator(format).validate({"id": "part", "steps": data} if isinstance(data, list) else data)


def test_real_files_and_exports_fit(quick):
    for home in ROOT.glob("tests/formats/*/home"):
        validator("schedules").validate(json.loads((home / "schedules.json").read_text()))
        validator("config").validate(tomllib.loads((home / "config.toml").read_text()))
        quick("schedule", "import", home / "schedules.json")
    quick("schedule", "apply", "-", input=examples("yaml", "dotfiles")[0])
    quick(
        "schedule", "add", "--hourly", "0", "--on-start", "--cooldown", "boot", "--grace", "0", "--", "true"
    )
    quick("schedule", "add", "--manual", "--workflow", "greet@1")
    for flags in ([], ["--portable"]):
        exported = json.loads(quick("schedule", "export", *flags).stdout)
        assert len(exported["schedules"]) > 5
        validator("schedules").validate(exported)


def test_every_stored_option_is_in_the_schema():
    assert OPTIONS.keys() - declared(Shorthands).keys() <= keys_in(validator("schedules").schema)


@pytest.mark.parametrize(("format", "read"), [("test", parse.parse_test), ("workflow", parse.parse_workflow)])
def test_the_schema_has_each_key_that_the_parser_takes(monkeypatch, format, read):
    taken = {}

    def record(what, shapes, **rules):
        taken[what] = shapes.keys()
        return grammar.record(what, shapes, **rules)

    monkeypatch.setattr(parse, "record", record)
    read(b"{id: a, inputs: [{id: b}], steps: [{id: c, action: run, program: d}]}", "file")
    schema = validator(format).schema
    assert taken == {
        f"a {format}": schema["properties"].keys(),
        "an input": schema["properties"]["inputs"]["items"]["properties"].keys(),
        "this run step": schema["$defs"]["step"]["allOf"][0]["then"]["properties"].keys(),
    }


def test_a_new_action_needs_no_change_to_the_schema(monkeypatch):
    keys = {"for": grammar.duration, "why": lambda node, reader: node.value}
    monkeypatch.setitem(action_keys.ACTIONS, "sleep", action_keys.Action(keys, "", "for"))
    fits = Draft202012Validator(ys.Client().schema("workflow")).is_valid
    assert fits({"id": "a", "steps": [{"id": "b", "action": "sleep", "for": "5s", "why": ["any"]}]})
    assert not fits({"id": "a", "steps": [{"id": "b", "action": "sleep", "for": 5}]})


ENTRY = "schedules: [{name: a, timing: {daily: '02:00'}, target: {kind: command, argv: [ls]}, attempts: 2}]"
STEP = "{id: a, steps: [{id: b, action: http, get: 'http://x', timeout: 5s, expect: {status: 2xx}}]}"
CONFIG = "{max_running: 8, notify: {to: [phone]}, channels: {phone: {url_env: URL}}}"


@pytest.mark.parametrize(
    ("format", "good", "old", "new"),
    [
        *(
            ("schedules", ENTRY, *change)
            for change in [
                ("schedules", "schedule"),
                ("name: a, ", ""),
                ("attempts", "atempts"),
                ("attempts: 2", "attempts: 9"),
                ("attempts: 2", "timeout: 30"),
                ("attempts: 2", "timeout: soon"),
                ("attempts: 2", "notify: sometimes"),
                ("attempts: 2", "env: [A=1]"),
                ("attempts: 2", "enabled: maybe"),
                ("daily", "dayly"),
                ("daily: '02:00'", ""),
                ("daily: '02:00'", "daily: '02:00', every: 1h"),
                ("kind: command, ", ""),
                ("kind: command", "kind: prompt"),
                ("[ls]", "ls -l"),
                ("[ls]", "[ls], command: ls"),
            ]
        ),
        *(
            (format, STEP, *change)
            for format in ("test", "workflow")
            for change in [
                ("id: a", "id: A b"),
                ("steps", "step"),
                ("id: b, ", ""),
                ("action: http", "action: curl"),
                ("get: 'http://x', ", ""),
                ("timeout: 5s", "post: 'http://x'"),
                ("timeout: 5s", "body: a, json: b"),
                ("5s", "5"),
                ("status", "code"),
                ("2xx", "ok"),
            ]
        ),
        ("test", STEP, "timeout: 5s", "needs: [c]"),
        ("workflow", STEP, "id: a", "id: a, teardown: []"),
        ("config", CONFIG, "max_running", "max_runing"),
        ("config", CONFIG, "8", "-1"),
        ("config", CONFIG, "to:", "too:"),
        ("config", CONFIG, "{url_env: URL}", "'ntfy://x'"),
        ("config", CONFIG, "url_env: URL", "url_env: URL, url: 'ntfy://x'"),
    ],
)
def test_a_usual_mistake_does_not_fit(format, good, old, new):
    assert validator(format).is_valid(read_yaml(good))
    assert not validator(format).is_valid(read_yaml(good.replace(old, new)))
