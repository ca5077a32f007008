"""All that a definition will do, as plain text for a person to read before approving it.

Anchors and merges are expanded, nothing is shortened, and a character that would not show is spelled out.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from ys.steps.definition import Definition
from ys.steps.records import seconds
from ys.steps.values import as_text
from ys.steps.variables import Template


def listing(definition: Definition) -> str:
    return "\n".join(map(visible, _lines(definition)))


def _lines(definition: Definition) -> Iterator[str]:
    yield f"{definition.id}: {definition.name}"
    if definition.description:
        yield from _entry("description", definition.description, "")
    if not definition.runnable:
        yield f"version: {definition.version}, which takes a newer ys"
    if definition.timeout:
        yield f"timeout: {seconds(definition.timeout)}"
    if definition.inputs:
        yield from ("", "inputs:")
    for each in definition.inputs:
        yield f"  {each.id} ({each.kind}{', required' if each.required else ''})"
        facts = {
            "label": each.label,
            "options": list(each.options),
            "default": each.default,
            "schema": each.schema,
        }
        yield from _entries(
            {key: value for key, value in facts.items() if value not in (None, "", [])}, "    "
        )
    for phase in dict.fromkeys(step.phase for step in definition.steps):
        yield from ("", f"{phase}:")
        for step in definition.phase(phase):
            yield f"  {step.id} ({step.action})"
            times = {
                key: seconds(step.settings[key]) for key in ("timeout", "interval") if key in step.settings
            }
            needs = {"needs": list(step.needs)} if step.needs else {}
            yield from _entries({**needs, **step.settings, **times}, "    ")
    if definition.result:
        yield ""
        yield from _entry("result", definition.result, "")


def _entries(values: Mapping[str, Any], indent: str) -> Iterator[str]:
    for key, value in values.items():
        yield from _entry(key, value, indent)


def _entry(key: str, value: Any, indent: str) -> Iterator[str]:
    value = _as_written(value)
    if isinstance(value, str) and "\n" in value:
        yield f"{indent}{key}:"
        yield from (f"{indent}  | {line}" for line in value.removesuffix("\n").split("\n"))
    elif isinstance(value, dict) and value:
        yield f"{indent}{key}:"
        yield from _entries(value, indent + "  ")
    elif key == "do" and isinstance(value, list):
        yield f"{indent}{key}:"
        yield from (f"{indent}  - {json.dumps(item, ensure_ascii=False)}" for item in value)
    else:
        is_plain = value is not None and (text := as_text(value)) == text.strip() != ""
        yield f"{indent}{key}: {as_text(value) if is_plain else json.dumps(value, ensure_ascii=False)}"


def _as_written(value: Any) -> Any:
    if isinstance(value, Template):
        return value.source
    if isinstance(value, Mapping):
        return {key: _as_written(item) for key, item in value.items()}
    return [_as_written(item) for item in value] if isinstance(value, list) else value


def visible(line: str) -> str:
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in line)
