"""Reading the file of `ys schedule apply`, JSON or YAML, into valid schedules and the texts of workflows."""

import json
import os
from codecs import BOM_UTF8
from collections import Counter
from typing import Any, NamedTuple, NoReturn

from ys.app.transfer.importer import ambiguous_durations, read_source
from ys.core.fields import validated
from ys.core.schedule import Schedule
from ys.core.times.timing import KEYS as TIMING_KEYS
from ys.errors import SPELL_AS_FLAGS, BadValue, Refused
from ys.options import OPTIONS, TARGET_OPTIONS
from ys.steps.format import document, grammar
from ys.steps.format.definition import MAX_BYTES, Invalid, Problem
from ys.steps.format.document import Node
from ys.store.schedule_file import SIZE_LIMIT, StoredSchedule, parse_schedules, spell_key
from ys.system.home_paths import without_tildes
from ys.text import did_you_mean, printable, quoted

WORKFLOW_LIMIT = 1000
_WORKFLOW_BYTES = 8 * MAX_BYTES
_KEYS = ("version", "schedules", "workflows", "$schema")
_ERRORS_SHOWN = 20
_FORM = "It needs a list under `schedules`, as in the example of: ys schedule apply --help"


class Entry(NamedTuple):
    """One valid schedule of the file."""

    place: str
    """Where it stands, for messages."""
    schedule: Schedule
    has_id: bool


class ApplyFile(NamedTuple):
    """What a file asks for."""

    source: str
    """Its name, for messages."""
    path: str | None
    """Its real path, by which it is known again. A pipe has none."""
    entries: list[Entry]
    workflows: list[tuple[bytes, str]]
    """The content of each, and its name for messages."""


def refuse_file(source: str, errors: list[str]) -> NoReturn:
    """Refuse a whole file, with the first of its errors."""
    more = ["There are more. Fix these first."] if len(errors) > _ERRORS_SHOWN else []
    lines = [f"{source} cannot be applied, so nothing was changed:", *errors[:_ERRORS_SHOWN], *more]
    raise BadValue("\n  ".join(lines))


def read_apply_file(path: str) -> ApplyFile:
    """Read and validate a file, or raise BadValue."""
    content, source = read_source(path, SIZE_LIMIT)
    source = printable(source)
    is_file = path != "-" and os.path.isfile(path) and not path.startswith(("/dev/stdin", "/dev/fd/"))
    try:
        as_json, lines = (content, []) if _is_json(path, content) else _from_yaml(content, source)
        file = parse_schedules(as_json, source)
        json.loads(as_json, object_pairs_hook=lambda pairs: _refuse_repeats(pairs, source))
    except Refused as error:
        raise BadValue(str(error)) from None
    for key in file.extras:
        if key not in _KEYS and not key.startswith("x-"):
            hint = did_you_mean(key, _KEYS) or " A key of your own, as for YAML anchors, starts with x-."
            refuse_file(source, [f"{quoted(key)} is not a key of this file.{hint}"])
    places = [f"line {line}" for line in lines] or [f"entry {n}" for n, _ in enumerate(file.items, 1)]
    entries, errors = [], []
    for place, item in zip(places, file.items.values(), strict=True):
        place += f", {quoted(item.name)}" if isinstance(item.raw, dict) and item.raw.get("name") else ""
        try:
            entries.append(Entry(place, _schedule(item), "id" in item.raw))
        except BadValue as error:
            errors.append(f"{place}: {error}")
        if len(errors) > _ERRORS_SHOWN:
            break
    if errors:
        refuse_file(source, errors)
    real = os.path.realpath(path) if is_file else None
    return ApplyFile(source, real, entries, _workflows(file.extras.get("workflows"), source, real))


def _is_json(path: str, content: bytes) -> bool:
    if path.endswith((".json", ".yaml", ".yml")):
        return path.endswith(".json")
    return content.removeprefix(BOM_UTF8).lstrip().startswith(b"{")


def _refuse_repeats(pairs: list[tuple[str, object]], source: str) -> None:
    if len(dict(pairs)) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise BadValue(f"{source} gives {quoted(key)} twice in one object.", "Remove one.")


def _from_yaml(content: bytes, source: str) -> tuple[bytes, list[int]]:
    """Turn YAML into JSON, and find the line of each schedule."""
    problems: list[Problem] = []
    root = document.load(content, source, problems, needs="a list under `schedules`")
    data = _value(root, grammar.Reader(source, problems, stored=False, new=True))
    if problems:
        raise Invalid(source, problems)
    if not (listed := root.get("schedules")) or not isinstance(listed.value, list):
        raise BadValue(f"{source} has no schedules.", _FORM)
    return json.dumps(data).encode(), [each.line for each in listed.value]


def _value(node: Node, reader: grammar.Reader) -> Any:
    """Convert a node. A scalar stays text, for its key to read: so `12:30` and `no` survive."""
    if isinstance(node.value, list):
        return [_value(each, reader) for each in node.value]
    if isinstance(node.value, dict):
        return {
            key: {id: _input(one, reader) for id, one in each.value.items()}
            if key == "inputs" and isinstance(each.value, dict)
            else _value(each, reader)
            for key, each in node.value.items()
        }
    if node.plain and node.value == "~":
        reader.add_problem(node, 'a bare ~ is null in YAML. Write "~" for your home folder, or else null.')
    return None if node.is_null else node.value


def _input(node: Node, reader: grammar.Reader) -> Any:
    """Convert an input to any JSON value. A number that JSON would respell, as 1.10, stays text."""
    value = grammar.constant(node, reader)
    if isinstance(node.value, str) and json.dumps(value) != node.value:
        return _value(node, reader)
    return value


def _schedule(item: StoredSchedule) -> Schedule:
    if item.clash:
        raise BadValue(item.clash)
    spelling = SPELL_AS_FLAGS.set(False)  # a file has keys, not flags
    try:
        _check_written(item.raw)
        schedule = validated(Schedule, json.loads(item.settings), spell_key)
        settings = schedule.to_json()
        expanded = without_tildes(settings)
        return schedule if expanded == settings else validated(Schedule, expanded, spell_key)
    finally:
        SPELL_AS_FLAGS.reset(spelling)


def _check_written(raw: object) -> None:
    """Refuse a key at the wrong level, and a duration that could be misread."""
    if not isinstance(raw, dict):
        return
    timing, target = (part if isinstance(part := raw.get(key), dict) else {} for key in ("timing", "target"))
    for key in raw:
        if key not in OPTIONS or key in Schedule.fields():
            continue
        if any(key in options for options in TARGET_OPTIONS.values()):
            raise BadValue(f"{key} is at the wrong level.", "Put it under target.")
        if key in TIMING_KEYS:
            raise BadValue(f"{key} is at the wrong level.", "Put it under timing.")
    for key in (*timing, *target):
        if key in OPTIONS and key in Schedule.fields():
            raise BadValue(f"{key} is at the wrong level.", "Put it beside name.")
    if error := next(ambiguous_durations(raw), None):
        raise error


def _workflows(written: object, source: str, path: str | None) -> list[tuple[bytes, str]]:
    """Read each workflow: its text, or the file that it names, counted from the folder of `path`."""
    form = "Give a list. An item is a workflow's text, or its file, as in {file: tidy.yaml}."
    if not isinstance(written, list | None):
        refuse_file(source, [f"workflows: {form}"])
    if len(written or []) > WORKFLOW_LIMIT:
        refuse_file(source, [f"workflows: There are more than the limit of {WORKFLOW_LIMIT:,}."])
    found = []
    for number, each in enumerate(written or [], 1):
        match each:
            case str() if ":" in each:
                found.append((each.encode(errors="surrogatepass"), f"workflow {number}"))
            case {"file": str(name), **rest} if not rest and "\0" not in name:
                file = os.path.join(os.path.dirname(path or "./"), os.path.expanduser(name))
                found.append(read_source(file, MAX_BYTES))
            case _:
                refuse_file(source, [f"workflows, item {number}: {form}"])
        if sum(len(content) for content, _ in found) > _WORKFLOW_BYTES:
            refuse_file(source, ["workflows: Together they are larger than the limit of 8 MiB."])
    return found
