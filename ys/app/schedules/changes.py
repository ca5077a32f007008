"""From the settings that someone gave to a job or a schedule.

`Changes` are keyed by the flags' names, with `_` for `-`, and hold values as typed. None restores a default.
`env` and `inputs` are merged into what is there, and None as one of their values removes that name.
"""

import os
import re
from collections.abc import Mapping
from typing import Any
from zoneinfo import ZoneInfo

from ys.core.durations import refuse_ambiguous
from ys.core.fields import validated
from ys.core.job import Job
from ys.core.schedule import Schedule
from ys.core.times.flags import TIMING_FLAGS, timing_from_flags
from ys.core.times.timing import Timing
from ys.errors import BadValue
from ys.text import printable, quoted

Changes = Mapping[str, Any]

_KINDS = {
    "argv": "command",
    "command": "command",
    "prompt": "prompt",
    "prompt_file": "prompt",
    "workflow": "workflow",
    "test": "test",
}
_OPTIONS = {
    "shell": ("command",),
    **dict.fromkeys(("agent", "model", "effort", "allow_tool", "max_cost"), ("prompt",)),
    "inputs": ("workflow", "test"),
    "version": ("workflow",),
    "pins": ("workflow",),
}
_PATHS = ("cwd", "env_file", "prompt_file")
_DURATIONS = {"grace", "timeout", "retry_delay", "wait_limit", "alert_after"}
WHAT_TO_RUN = "Say what to run: -- PROGRAM ARGS…, --command, --prompt, --workflow or --test."


def flag(key: str) -> str:
    return {"argv": "-- PROGRAM", "inputs": "--input"}.get(key, "--" + key.replace("_", "-"))


def names_target(changes: Changes) -> bool:
    return any(changes.get(key) is not None for key in _KINDS)


def _spell(path: list[str]) -> str:
    keys = path[2:] if path[:1] == ["target"] else path
    return flag(keys[0]) if keys else ""


def located(changes: Changes, here: str) -> dict[str, Any]:
    """With each path made absolute from the folder `here`."""

    def absolute(path: str) -> str:
        return os.path.normpath(os.path.join(here, os.path.expanduser(path))) if path.strip() else path

    found = {key: absolute(value) if key in _PATHS and value else value for key, value in changes.items()}
    if "/" in (changes.get("shell") or ""):
        found["shell"] = absolute(changes["shell"])
    if conditions := changes.get("wait_for"):
        found["wait_for"] = [
            f"path:{absolute(each[5:])}" if each.startswith("path:") else each for each in conditions
        ]
    return found


def build_job(changes: Changes) -> Job:
    return validated(Job, _merged({}, changes), _spell)


def build_schedule(
    base: Schedule | None, changes: Changes, now: float, zone: ZoneInfo, timing: Timing | None = None
) -> Schedule:
    """A `timing` stands for the timing flags."""
    flags = {key: value for key, value in changes.items() if key in TIMING_FLAGS}
    rest = {key: value for key, value in changes.items() if key not in TIMING_FLAGS}
    settings = _merged(base.to_json() if base else {}, rest)
    timing = timing or timing_from_flags(flags, now, zone, base.timing if base else None)
    return validated(Schedule, settings | {"timing": timing.to_json()}, _spell)


def _merged(base: Mapping[str, Any], changes: Changes) -> dict[str, Any]:
    for key in changes.keys() & _DURATIONS:
        try:
            refuse_ambiguous(changes[key])
        except BadValue as error:
            raise BadValue(f"{flag(key)}: {error}") from None
    target = _target(base.get("target", {}), changes)
    settings = {
        key: value
        for key, value in base.items()
        if target["kind"] == "command" or key not in ("stdin", "retry_on")
    }
    own = {key: value for key, value in changes.items() if key not in _KINDS and key not in _OPTIONS}
    return _overlaid(settings, own) | {"target": target}


def _overlaid(base: Mapping[str, Any], changes: Changes) -> dict[str, Any]:
    result = dict(base)
    for key, value in changes.items():
        if value is None:
            result.pop(key, None)
        elif key in ("env", "inputs") and isinstance(value, dict):
            merged = result.get(key, {}) | value
            result[key] = {name: each for name, each in merged.items() if each is not None}
        else:
            result[key] = value
    return result


def _target(old: Mapping[str, Any], changes: Changes) -> dict[str, Any]:
    given = [key for key in _KINDS if changes.get(key) is not None]
    if len(given) > 1:
        raise BadValue(f"{' and '.join(map(flag, given))} each say what to run. Give only one.")
    if not given and not old:
        raise BadValue(WHAT_TO_RUN)
    target = dict(old)
    if given:
        key = given[0]
        target = {"kind": _KINDS[key], key: changes[key]}
        if key == "workflow":
            target |= workflow_reference(changes[key])
        same = old.get(key) == target[key] if key in ("workflow", "test") else old.get("kind") == _KINDS[key]
        kept = _OPTIONS.keys() - {"version", "pins"} if same and key != "argv" else ()
        target |= {name: old[name] for name in kept if name in old}
    options = {key: value for key, value in changes.items() if key in _OPTIONS}
    for key, value in options.items():
        if value is not None and target["kind"] not in _OPTIONS[key]:
            raise BadValue(f"{flag(key)} goes with {' or '.join(map(flag, _OPTIONS[key]))}.")
    return _overlaid(target, options)


def workflow_reference(typed: str) -> dict[str, Any]:
    """`tidy`, or `tidy@3` for that version."""
    name, pinned, version = typed.partition("@")
    if pinned and not re.fullmatch(r"[1-9][0-9]{0,8}", version):
        raise BadValue(
            f"--workflow: {quoted(typed)} has no version number after the @. Write it like tidy@3."
        )
    return {"workflow": name, **({"version": int(version)} if pinned else {})}


def name_from_target(job: Job) -> str:
    target = job.target
    if target.kind == "command":
        words = target.argv or re.findall(
            r"[^\s;&|<>()'\"]+", re.sub(r"^\s*cd \S+ *(&&|;)", "", target.summary())
        )
        name = os.path.basename(next((word for word in words if "=" not in word), ""))
    elif target.kind == "prompt":
        text = target.prompt or os.path.splitext(os.path.basename(target.prompt_file or ""))[0]
        name = "-".join(re.findall(r"\w+", text.lower())[:3])
    else:
        name = job.subject or ""
    return re.sub(r"^\W+", "", printable(name))[:40].strip() or "job"
