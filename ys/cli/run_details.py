"""What a test, a workflow or an agent says of its run, as `ys run show` gives it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import click

from ys.cli.output import paint, show
from ys.cli.table import on_terminal
from ys.cli.wording import MARKS
from ys.core.text import printable
from ys.work.steps.records import seconds

Details = Mapping[str, Any]
Field = tuple[str, str | None]


def fields(run: Details) -> Iterator[Field]:
    """The short facts, which stand among the run's own."""
    yield "test", run.get("test")
    yield "workflow", f"{run['workflow']}@{run['version']}" if "workflow" in run else None
    yield "workspace", run.get("workspace")
    yield "commit", run.get("commit")
    kept = "" if run["status"] == "running" else " (kept)"
    yield "worktree", f"{run['worktree']}{kept}" if run.get("worktree") else None
    yield from _of_agent(run)
    yield from (("screenshot", path) for _, step in _walk(run.get("steps")) for path in step["screenshots"])


def _of_agent(facts: Details) -> Iterator[Field]:
    yield "agent", facts.get("agent")
    yield "cost", None if facts.get("cost_usd") is None else f"${facts['cost_usd']:.4f}"
    if tokens := facts.get("tokens"):
        yield "tokens", ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in tokens.items())
    yield from (("denied", tool) for tool in facts.get("denied") or [])
    yield "resume", facts.get("resume")


def _walk(steps: Sequence[Details] | None, depth: int = 0) -> Iterator[tuple[int, Details]]:
    for step in steps or []:
        yield depth, step
        yield from _walk(step.get("steps"), depth + 1)


def show_sections(run: Details) -> None:
    """The long parts, whole and with their line breaks."""
    if run.get("steps"):
        show("\nsteps", "dim")
        _show_steps(run)
    if run.get("result") is not None:
        show("\nresult", "dim")
        show_result(run["result"])
    if run.get("answer"):
        show("\nanswer", "dim")
        show(run["answer"].replace("\r\n", "\n").expandtabs(4))


def show_result(result: Details) -> None:
    for key, value in result.items():
        if isinstance(value, str) and "\n" in value:
            show("\n    ".join([f"  {key}:", *value.expandtabs(4).splitlines()]))
        else:
            show(f"  {key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}")


def _show_steps(run: Details) -> None:
    steps = list(_walk(run["steps"]))
    width = max(2 * depth + len(step["id"]) for depth, step in steps)
    for depth, step in steps:
        status = step["status"]
        if run["status"] != "running":  # as last seen, if the worker was killed
            status = {"running": "interrupted", "pending": "skipped"}.get(status, status)
        took = "" if step["duration"] is None else seconds(step["duration"])
        name, remarks = "  " * depth + step["id"], [printable(each) for each in _remarks(step, run)]
        if not on_terminal():
            click.echo("\t".join([name, step["action"], status, took, "; ".join(remarks)]))
            continue
        mark = MARKS.get(status, MARKS["queued"]._replace(text="·", style="dim"))
        how = paint(f"{mark.text} {status:<11}", mark.style)
        click.echo(f"  {name:<{width}}  {step['action']:<8}  {how} {took}".rstrip())
        for remark in remarks:
            click.echo(f"    {'  ' * depth}{remark}")


def _remarks(step: Details, run: Details) -> Iterator[str]:
    if step["reason"]:
        yield step["reason"]
    yield from (f"{key}: {step[key]}" for key in ("item", "verdict", "note") if step.get(key))
    yield from (f"{label}: {value}" for label, value in _of_agent(step.get("agent") or {}) if value)
