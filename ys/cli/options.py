"""The flags that describe a job, and their values as the client takes them."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import click

from ys.cli.common import F
from ys.errors import BadValue, Refused
from ys.text import did_you_mean, quoted


class Flag(NamedTuple):
    name: str
    metavar: str | None
    """None for a switch."""
    help: str
    many: bool = False

    @property
    def key(self) -> str:
        return self.name.replace("-", "_")


GROUPS = {
    "What to run (one)": [
        Flag("command", "LINE", "A shell line. A program after -- runs with no shell instead."),
        Flag("shell", "PATH", "The shell for --command (/bin/sh)."),
        Flag("prompt", "TEXT", "A task for a coding agent."),
        Flag("prompt-file", "FILE", "The same, read from a file at each run."),
        Flag("workflow", "ID[@N]", "A stored workflow: its newest version, or version N."),
        Flag("test", "ID", "A smoke test of the workspace."),
    ],
    "Where": [
        Flag("cwd", "DIR", "The folder to run in (the current one)."),
        Flag("workspace", "W", "A git checkout: local, a worktree's folder name or branch, or a path."),
        Flag("worktree", "[REF]", "Give each run a fresh worktree of REF (HEAD)."),
    ],
    "With": [
        Flag("input", "ID=VALUE", "An input of the test or workflow. Repeatable.", many=True),
        Flag("inputs-file", "FILE", "Inputs as one JSON object, read now. --input wins."),
        Flag("env", "NAME=VALUE", "Set a variable. Repeatable.", many=True),
        Flag("env-file", "FILE", "Variables read at each run, so that secrets stay out of the store."),
        Flag("stdin", "TEXT", "Feed this to the command."),
        Flag("agent", "NAME", "claude, codex, gemini, opencode, or one from config.toml."),
        Flag("model", "NAME", "The agent's model."),
        Flag("effort", "LEVEL", "How hard the agent thinks."),
        Flag(
            "allow-tool", "TOOL", "Let the agent do more than read: write, shell, web. Repeatable.", many=True
        ),
        Flag("max-cost", "USD", "The agent's budget for an attempt."),
    ],
    "When (one)": [
        Flag("at", "TIME", 'Once: 18:00, "tomorrow 9am", "2027-11-06 18:00".'),
        Flag("in", "DURATION", "Once, this long from now: 90s, 1h30m, 2d."),
        Flag("every", "DURATION", "At this interval of elapsed time, 1m at least."),
        Flag("hourly", "MINUTE", "Each hour at this minute: 15."),
        Flag("daily", "HH:MM", "Each day: 02:00, 9am."),
        Flag("weekly", "DAYS HH:MM", "On these days: mon-fri 09:00, tue,thu 7:45."),
        Flag("monthly", "DAY HH:MM", "On day 1 to 28, or last: last 18:00."),
        Flag("cron", "EXPR", 'Five cron fields: "20 4 * * sat".'),
        Flag("rrule", "RULE", 'An RFC 5545 rule: "FREQ=MONTHLY;BYDAY=1MO;BYHOUR=9".'),
    ],
    "Also when": [
        Flag("on-start", None, "When the daemon starts; alone, or with a repeating timing."),
        Flag("cooldown", "DURATION|boot", "The least time between --on-start runs (6h)."),
        Flag("tz", "ZONE", "Europe/Paris. Without it the schedule follows the computer."),
        Flag("start", "TIME", "Nothing is due before this."),
        Flag("until", "TIME", "Nothing starts after this."),
        Flag("dst-gap", "next|skip", "For a time that the clocks jump over (next)."),
        Flag("jitter", "DURATION", "Delay each run by up to this."),
    ],
    "Rules": [
        Flag("if-missed", "once|skip|all", "For times that passed during sleep (once)."),
        Flag("grace", "DURATION", "How late still counts as on time (5m)."),
        Flag("if-running", "RULE", "skip, defer, queue, replace or allow a time during a run (skip)."),
        Flag("timeout", "DURATION", "Stop an attempt after this long."),
        Flag("attempts", "N", "1 to 5, the first included (1)."),
        Flag("retry-delay", "DURATION", "The first wait between attempts; it doubles (30s)."),
        Flag("retry-on", "CODES", "Try again only on these exit codes: 75,111."),
        Flag("lock", "NAME", "Runs that share a lock wait for each other."),
        Flag("wait-for", "CONDITION", "network, power, path:DIR or command:LINE. Repeatable.", many=True),
        Flag("wait-limit", "DURATION", "Skip the time if the conditions take longer (1h)."),
        Flag("keep-awake", None, "Hold off idle sleep during the run."),
        Flag("pause-after", "N", "Switch off after N failures in a row."),
    ],
    "Telling": [
        Flag("notify", "failure|always|never", "Which runs to tell of (failure)."),
        Flag("notify-to", "CHANNEL", "A channel from config.toml. Repeatable.", many=True),
        Flag("alert-after", "DURATION", "Tell when this long has passed with no success."),
        Flag("ping", "URL", "Report each run to a dead-man service such as healthchecks.io."),
    ],
}
FLAGS = {flag.name: flag for flags in GROUPS.values() for flag in flags}
WHEN = [flag.name for title in ("When (one)", "Also when") for flag in GROUPS[title]]


def flag_options(names: Iterable[str]) -> Callable[[F], F]:
    """Add these flags to a command. Their values arrive as typed, and None or empty if not given."""

    def decorate(command: F) -> F:
        for flag in reversed([FLAGS[name] for name in names]):
            settings: dict[str, Any] = {"metavar": flag.metavar, "multiple": flag.many}
            if flag.metavar is None:
                settings = {"is_flag": True, "default": None}
            elif flag.metavar.startswith("["):
                settings |= {"is_flag": False, "flag_value": "HEAD"}
            elif " " in flag.metavar:
                settings["nargs"] = 2
            command = click.option(f"--{flag.name}", flag.key, help=flag.help, **settings)(command)
        return command

    return decorate


class JobCommand(click.Command):
    """Shows its flags in their groups, and takes a program only after `--`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        typed = list(args)
        if not ctx.resilient_parsing:
            self._refuse_repeats(ctx, typed)
        rest = super().parse_args(ctx, args)
        program = list(ctx.params.get("argv") or ())
        if program and typed[-len(program) - 1 :] != ["--", *program] and not ctx.resilient_parsing:
            from ys.text import quoted

            ctx.fail(
                f"Unexpected {quoted(program[0])}. Quote a value with spaces, and put -- before a program."
            )
        return rest

    def _refuse_repeats(self, ctx: click.Context, args: list[str]) -> None:
        """Click would keep the last, and so silently lose a time or a command."""
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for param in given:
            if (
                isinstance(param, click.Option)
                and not (param.multiple or param.is_flag)
                and given.count(param) > 1
            ):
                hint = ' For several times, use --cron, as in "0 9,17 * * *".' if param.name in WHEN else ""
                ctx.fail(f"{param.opts[0]} is given more than once, and takes one value.{hint}")

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records = {
            param.opts[-1][2:]: record
            for param in self.get_params(ctx)
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx))
        }
        sections = {
            title: [records.pop(f.name) for f in flags if f.name in records]
            for title, flags in GROUPS.items()
        }
        for title, rows in (sections | {"Options": list(records.values())}).items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows, col_max=26)


program_argument = click.argument("argv", metavar="[-- PROGRAM ARGS...]", nargs=-1)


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
    from ys.workspace.environment import read_text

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
