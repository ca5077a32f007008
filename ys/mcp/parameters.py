"""The tools' parameters, as JSON Schema. They are named like the flags, with `_` for `-`."""

import re
from collections.abc import Mapping
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from ys.errors import BadValue
from ys.text import did_you_mean, quoted, shorten

Schema = dict[str, Any]


def typed(kind: str, description: str, **more: Any) -> Schema:
    return {"type": kind, "description": description, **more}


def text(description: str, *choices: str) -> Schema:
    return typed("string", description, **({"enum": list(choices)} if choices else {}))


def _texts(description: str) -> Schema:
    return typed("array", description, items={"type": "string"})


TARGETS = {
    "command": text(
        "What to run: a shell line. Give one of command, argv, prompt, prompt_file, workflow, test."
    ),
    "argv": _texts("What to run: a program and its arguments, with no shell."),
    "prompt": text("What to run: a task for a fresh, unattended agent, which knows nothing of this chat."),
    "prompt_file": text("What to run: a file with such a task, read at each run."),
    "workflow": text("What to run: a stored workflow's id, or ID@N to pin version N."),
    "test": text("What to run: the id of a smoke test of the workspace."),
}
WORK = {
    "shell": text("The shell for command. Default /bin/sh."),
    "cwd": text("The folder to run in, as a full path. Default: the user's default_cwd, else their home."),
    "workspace": text("The git checkout to run in, as a full path."),
    "worktree": text("Give each run a fresh git worktree of this ref, such as HEAD."),
    "inputs": typed("object", "Inputs of the test or workflow, by id. An update merges; null removes one."),
    "env": typed(
        "object",
        "Variables to set, stored in plain text: no secrets. An update merges; null removes one.",
        additionalProperties={"anyOf": [{"type": "string"}, {"type": "null"}]},
    ),
    "env_file": text("A file of NAME=VALUE lines, read at each run. The place for secrets."),
    "stdin": text("Text to feed to the command."),
    "agent": text("For a prompt: claude, codex, gemini, opencode, or one from the user's config."),
    "model": text("The agent's model."),
    "effort": text("How hard the agent thinks, such as low or high."),
    "allow_tool": _texts("What the agent may do beyond reading: write, web, shell, or 'shell:git log'."),
    "max_cost": typed("number", "The agent's budget for one attempt, in US dollars. Only claude has one."),
}
TIMING = {
    "at": text("Once: '2027-11-06 18:00', 'tomorrow 9:00', or ISO 8601. Give one timing, from at to rrule."),
    "in": text("Once, this long from now: '90s', '1h30m', '2d'."),
    "every": text("At this interval of elapsed time, '1m' at least."),
    "hourly": typed("integer", "Each hour, at this minute."),
    "daily": text("Each day, at this time: '09:00'."),
    "weekly": text("Days, then a time: 'mon-fri 09:00', 'tue,thu 7:45'."),
    "monthly": text("A day from 1 to 28 or last, then a time: '1 09:00', 'last 18:00'."),
    "cron": text("Five cron fields: '20 4 * * sat'."),
    "rrule": text("An RFC 5545 rule: 'FREQ=MONTHLY;BYDAY=1MO;BYHOUR=9'."),
    "on_start": typed("boolean", "Run when the daemon starts; alone, or with a repeating timing."),
    "cooldown": text("The least time between on_start runs, or 'boot'. Default 6h."),
    "tz": text("An IANA zone: 'Europe/Paris'. Without it the schedule follows the computer's zone."),
    "start": text("Nothing is due before this time."),
    "until": text("Nothing starts after this time."),
    "dst_gap": text("For a time that the clocks jump over. Default next.", "next", "skip"),
    "jitter": text("Delay each run by up to this duration."),
}
RULES = {
    "if_missed": text("For times that passed while the computer slept. Default once.", "once", "skip", "all"),
    "grace": text("How late still counts as on time. Default 5m."),
    "if_running": text(
        "For a time that comes during a run. Default skip.", "skip", "defer", "queue", "replace", "allow"
    ),
    "timeout": text("Stop an attempt after this duration. Default: 1h for a prompt, none for a command."),
    "attempts": typed("integer", "1 to 5, the first included. Default 1."),
    "retry_delay": text("The first wait between attempts, 1s to 5m; it doubles. Default 30s."),
    "retry_on": typed("array", "Try a command again only on these exit codes.", items={"type": "integer"}),
    "lock": text("Runs that share a lock's name wait for each other."),
    "wait_for": _texts("Conditions that a run waits for: network, power, path:DIR, command:LINE."),
    "wait_limit": text("Skip the time if the conditions take longer than this. Default 1h."),
    "keep_awake": typed("boolean", "Hold off idle sleep during the run."),
    "pause_after": typed("integer", "Switch off after this many failures in a row."),
    "notify": text("Which runs to tell the user of. Default failure.", "failure", "always", "never"),
    "notify_to": _texts("Names of channels in the user's config."),
    "alert_after": text("Tell the user when this duration has passed with no success."),
    "ping": text("The URL of a dead-man service, to which each run is reported."),
}
SETTINGS = TARGETS | WORK | TIMING | RULES


def clearable(schema: Schema) -> Schema:
    kind = {key: value for key, value in schema.items() if key != "description"}
    return {"anyOf": [kind, {"type": "null"}], "description": schema["description"]}


def checked(arguments: Mapping[str, Any], parameters: Mapping[str, Schema]) -> dict[str, Any]:
    """The arguments, less the nulls that stand for "not given". Raises BadValue naming a bad one."""
    given: dict[str, Any] = {}
    for name, value in arguments.items():
        if name not in parameters:
            hint = did_you_mean(name, parameters) or f" This tool takes: {', '.join(parameters)}."
            raise BadValue(f"{quoted(name)} is not an argument of this tool.{hint}")
        schema = parameters[name]
        if value is None:
            given |= {name: None} if "anyOf" in schema else {}
        elif error := best_match(Draft202012Validator(schema.get("anyOf", [schema])[0]).iter_errors(value)):
            raise BadValue(f"{name}: {shorten(error.message, 300)}. {schema['description']}")
        else:
            given[name] = int(value) if isinstance(value, float) and value.is_integer() else value
    return given


def in_own_words(message: str) -> str:
    """A message about flags, with the parameters' names instead. What it quotes stays as it is."""
    names = {f"--{name.replace('_', '-')}": name for name in (*SETTINGS, "name", "replace", "example")}
    names |= {"--input": "inputs", "-- PROGRAM ARGS…": "argv", "-- PROGRAM": "argv"}
    pattern = r"(?<!\w)'[^']*'|`[^`]*`|\bys [a-z]+ .*|-- PROGRAM(?: ARGS…)?|(?<![\w-])--[a-z-]+"
    return re.sub(pattern, lambda found: names.get(found[0], found[0]), message)
