"""All that a definition will do, as plain text for a person to read before approving it.

Anchors and merges are expanded, nothing is shortened, and a character that would not show is spelled out.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from ys.steps.format.definition import Definition, Step
from ys.steps.format.variables import Template, as_text
from ys.steps.runtime.records import seconds
from ys.text import printable, shorten


def listing(definition: Definition) -> str:
    return "\n".join(map(visible, _listing_lines(definition)))


def _listing_lines(definition: Definition) -> Iterator[str]:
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


Details = Sequence[Mapping[str, Any]]

_MARKS = {
    "succeeded": "✓",
    "failed": "✗",
    "timed_out": "✗",
    "interrupted": "!",
    "running": "▶",
    "skipped": "○",
}
_COLOURS = {
    "succeeded": "#2da44e",
    "failed": "#cf222e",
    "timed_out": "#cf222e",
    "interrupted": "#bf8700",
    "running": "#0969da",
    "skipped": "#8c959f",
}
_MAX_LANES = 12


def _needs(definition: Definition) -> dict[str, tuple[str, ...]]:
    """A test's steps follow one another."""
    needs = {step.id: step.needs for step in definition.steps}
    if definition.kind == "test":
        needs |= {after.id: (before.id,) for before, after in pairwise(definition.steps)}
    return needs


def _what(step: Step) -> str:
    settings = step.settings
    child = settings["test"].source if step.action == "run_test" else settings.get("workflow", "")
    flow = [word for word in ("if", "for_each") if word in settings]
    return shorten(printable(", ".join([f"{step.action} {child}".strip(), *flow])), 60)


def _how(record: Mapping[str, Any]) -> str:
    took = seconds(record["duration"]) if record.get("duration") is not None else ""
    verdict = f"(test {record['verdict']})" if "verdict" in record else ""
    return " ".join(filter(None, [record.get("status", "").replace("_", " "), took, verdict]))


def draw(definition: Definition, steps: Details | None = None, width: int | None = None) -> str:
    """One row a step, joined by lines to the steps it needs, as `git log --graph` joins commits."""
    records, needs = {record["id"]: record for record in steps or []}, _needs(definition)
    rows = []
    for phases in (("setup", "steps", "teardown"), ("on_failure",)):
        members = definition.phase(*phases)
        if members and "on_failure" in phases:
            rows.append(["", "on failure:"])
        marks = {step.id: _MARKS.get(records.get(step.id, {}).get("status", ""), "●") for step in members}
        pictures = _lanes(marks, needs)
        for step in members:
            record = records.get(step.id, {})
            after = f"after {', '.join(step.needs)}" if step.needs else ""
            remark = printable(record.get("reason") or after)
            rows.append([pictures[step.id], step.id, _what(step), _how(record), remark])
    widths = [max((len(row[column]) for row in rows if row[2:]), default=0) for column in range(5)]
    lines = [
        "  ".join(cell.ljust(size) for cell, size in zip(row, widths, strict=True) if size).rstrip()
        if row[2:]
        else "\n" + row[1]
        for row in rows
    ]
    return "\n".join(shorten(line, width) if width else line for line in lines)


def _lanes(marks: dict[str, str], needs: Mapping[str, tuple[str, ...]]) -> dict[str, str]:
    """Each step's row. A step keeps a lane down to the last that needs it. A wide graph has only marks."""
    last_use = {need: id for id in marks for need in needs[id]}
    lanes: list[str | None] = []
    rows = {}
    for id, mark in marks.items():
        joined = [index for index, lane in enumerate(lanes) if lane in needs[id]]
        ending = [index for index in joined if last_use[lanes[index] or ""] == id]
        if not ending and None not in lanes:
            lanes.append(None)
        own = ending[0] if ending else lanes.index(None)
        if len(lanes) > _MAX_LANES:
            return marks
        left, right = min([own, *joined]), max([own, *joined])
        rows[id] = ""
        for index, lane in enumerate(lanes):
            side = 0 if index == left else 2 if index == right else 1
            if index == own:
                cell = mark
            elif index in joined:
                cell = ("╰┴╯" if index in ending else "├┼┤")[side]
            else:
                cell = "│" if lane else "─" if left < index < right else " "
            rows[id] += cell + ("─" if left <= index < right else " ")
        rows[id] = rows[id].rstrip()
        lanes = [None if index in ending else lane for index, lane in enumerate(lanes)]
        lanes[own] = id if id in last_use else None
    return rows


def mermaid(definition: Definition, steps: Details | None = None) -> str:
    records = {record["id"]: record for record in steps or []}
    # An id such as `end` is a keyword of Mermaid's, so the nodes are numbered.
    nodes = {step.id: f"s{number}" for number, step in enumerate(definition.steps, 1)}

    def node(step: Step) -> str:
        lines = filter(None, [step.id, _what(step), _how(records.get(step.id, {}))])
        label = "<br>".join("".join(f"#{ord(c)};" if c in '"#&<>`' else c for c in line) for line in lines)
        return f'{nodes[step.id]}["{label}"]'

    lines = [node(step) for step in definition.steps if step.phase != "on_failure"]
    if handlers := definition.phase("on_failure"):
        lines += ['subgraph on_failure["on failure"]', *(f"  {node(step)}" for step in handlers), "end"]
    lines += [f"{nodes[need]} --> {nodes[id]}" for id, needs in _needs(definition).items() for need in needs]
    for id, record in records.items():
        if id in nodes and (colour := _COLOURS.get(record["status"])):
            lines.append(f"style {nodes[id]} stroke:{colour},stroke-width:3px")
    return "\n  ".join(["flowchart TD", *lines])
