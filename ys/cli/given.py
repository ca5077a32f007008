"""From Click's values to the changes that the app layer takes."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ys.cli.flags import FLAGS
from ys.core.errors import BadValue, Refused
from ys.core.text import did_you_mean, quoted

_ESSENTIAL = ("command", "prompt", "prompt-file", "workflow", "test", "inputs-file")


def changes_from(values: Mapping[str, Any], unset: Iterable[str] = ()) -> dict[str, Any]:
    changes = {key: value for key, value in values.items() if value is not None and value != ()}
    if "env" in changes:
        changes["env"] = pairs("--env", changes["env"])
    if changes.keys() & {"input", "inputs_file"}:
        from_file = _inputs_file(changes.pop("inputs_file")) if "inputs_file" in changes else {}
        changes["inputs"] = from_file | pairs("--input", changes.pop("input", ()))
    if "retry_on" in changes:
        changes["retry_on"] = _exit_codes(changes["retry_on"])
    if "notify_to" in changes:
        changes["notify_to"] = [name.strip() for names in changes["notify_to"] for name in names.split(",")]
    for key in changes.keys() & {"if_missed", "if_running", "notify"}:
        changes[key] = changes[key].lower()
    for typed in unset:
        _unset(changes, typed)
    return changes


def pairs(flag: str, typed: Iterable[str]) -> dict[str, str]:
    for each in typed:
        if "=" not in each:
            raise BadValue(f"{flag}: {quoted(each)} has no value. Write it as NAME=VALUE.")
    return dict(each.split("=", 1) for each in typed)


def _inputs_file(path: str) -> dict[str, Any]:
    from ys.work.place import read_text

    try:
        inputs = json.loads(read_text(os.path.expanduser(path), "--inputs-file:", allow_pipe=True))
    except Refused as error:
        raise BadValue(f"{error}.") from None
    except (ValueError, RecursionError) as error:
        raise BadValue(f"--inputs-file: {quoted(path)} is not valid JSON: {error}.") from None
    if not isinstance(inputs, dict):
        raise BadValue(f'--inputs-file: {quoted(path)} must hold one JSON object, as in {{"id": "value"}}.')
    return inputs


def _exit_codes(typed: str) -> list[int]:
    codes: list[int] = []
    for part in re.split(r"[,\s]+", typed.strip()):
        match = re.fullmatch(r"([0-9]{1,3})(?:-([0-9]{1,3}))?", part)
        if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]) <= 255:
            raise BadValue(
                f"--retry-on: {quoted(part)} is not an exit code from 1 to 255. Write it like 75,111."
            )
        codes += range(int(match[1]), int(match[2] or match[1]) + 1)
    return sorted(set(codes))


def _unset(changes: dict[str, Any], typed: str) -> None:
    """`until`, or one name of several, as in `env.DEBUG`."""
    name, _, one = typed.removeprefix("--").partition(".")
    name = name.replace("_", "-")
    if name in (*_ESSENTIAL, "name"):
        raise BadValue(f"--unset: --{name} has no default. Give another value instead.")
    if name not in FLAGS or (one and name not in ("env", "input")):
        raise BadValue(f"--unset: {quoted(typed)} is not a flag of `add`.{did_you_mean(name, FLAGS)}")
    key = "inputs" if name == "input" else FLAGS[name].key
    if one:
        changes[key] = (changes.get(key) or {}) | {one: None}
    elif changes.get(key) is not None:
        raise BadValue(f"--{name} is both given and unset. Choose one.")
    else:
        changes[key] = None
