"""Checking before a run whether a definition and its children could start."""

import sys
from collections.abc import Collection, Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from shutil import which
from typing import Any

from ys.agents.task import AgentChoice
from ys.errors import Refused
from ys.steps.format.action_keys import dollars
from ys.steps.format.definition import Definition, Step
from ys.steps.format.inputs import bind_inputs
from ys.steps.format.variables import as_text, descend, render
from ys.steps.runtime.host import CheckHost
from ys.text import did_you_mean, quoted

_CHOICE_KEYS = ("agent", "model", "effort", "tools", "max_cost")


def check(
    definition: Definition, inputs: Mapping[str, object], host: CheckHost, later: Collection[str] = ()
) -> None:
    """Raise Refused unless the run could start. The inputs in `later` are not known yet."""
    checker = _Checker(host)
    checker.visit(definition, bind_inputs(definition, inputs, later=later), ())
    if checker.uses_pull_request:  # last, as it is the slowest to answer
        host.pull_request()


def agent_choice(settings: Mapping[str, Any]) -> AgentChoice:
    """Read the agent and its options from an `agent` step's keys."""
    agent, model, effort = (settings.get(key) or None for key in ("agent", "model", "effort"))
    max_cost = dollars(settings["max_cost"]) if "max_cost" in settings else None
    return AgentChoice(agent, model, effort, tuple(filter(None, settings.get("tools", ()))), max_cost)


class _Checker:
    """A walk through a definition and its children, with the inputs that are known so far."""

    def __init__(self, host: CheckHost) -> None:
        self.host = host
        self.uses_pull_request = False
        self.seen: set[tuple[str, str, str]] = set()

    def visit(self, definition: Definition, inputs: dict[str, Any], parents: tuple[str, ...]) -> None:
        if (key := (definition.kind, definition.id, as_text(inputs))) in self.seen:
            return
        self.seen.add(key)
        what = f"{definition.kind} {quoted(definition.id)}"
        variables = definition.variables
        secrets = self.host.facts.test_environment
        self.uses_pull_request |= any(variable[0] == "pr" for variable in variables)
        if unset := sorted({name[1] for name in variables if name[0] == "env"} - secrets.keys()):
            names = ", ".join(f"env.{name}" for name in unset)
            raise Refused(
                f"The {what} uses {names}, which the test environment lacks.",
                f"Add it to the project's env_file in config.toml.{did_you_mean(unset[0], secrets)}",
            )
        for step in definition.steps:
            try:
                self.step(step, inputs, (*parents, definition.id))
            except Refused as refusal:
                message = f"Step {quoted(step.id)} of the {what}: {refusal.message}"
                raise Refused(message, refusal.fix) from None

    def step(self, step: Step, inputs: dict[str, Any], parents: tuple[str, ...]) -> None:
        settings, facts = step.settings, self.host.facts
        if step.action == "manual" and not facts.attended:
            raise Refused("A manual step needs a person at a terminal.", "Run it there, or remove the step.")
        if step.action == "browser":
            find_chromium(facts.environment, headed=settings.get("headed", False))
        elif step.action == "agent":
            wanted = {key: settings[key] for key in _CHOICE_KEYS if key in settings}
            known = _known(wanted, inputs)
            if "agent" in known or "agent" not in wanted:
                self.host.check_agent(agent_choice(known))
        elif step.action == "workflow":
            if (id := settings["workflow"]) in parents:
                raise Refused(f"The workflows run each other in a cycle: {' -> '.join([*parents, id])}.")
            self.child(self.host.workflow(id), step, inputs, parents)
        elif step.action == "run_test" and not settings["test"].variables:
            id = settings["test"].source
            try:
                test = self.host.test(id)
            except Refused as refusal:
                raise Refused(f"The test {quoted(id)} cannot run. {refusal.message}", refusal.fix) from None
            self.child(test, step, inputs, parents)

    def child(self, child: Definition, step: Step, inputs: dict[str, Any], parents: tuple[str, ...]) -> None:
        supplied = step.settings.get("inputs", {})
        known = _known(supplied, inputs)
        self.visit(child, bind_inputs(child, known, later=supplied.keys() - known.keys()), parents)


def _known(values: Mapping[str, Any], inputs: dict[str, Any]) -> dict[str, Any]:
    """Render those of the values that depend on nothing but these inputs."""
    known = {}
    for key, value in values.items():
        try:
            known[key] = render(value, partial(descend, {"inputs": inputs}))
        except LookupError:
            continue
    return known


_MAC_APPS = ("Chromium", "Google Chrome", "Microsoft Edge", "Brave Browser")
_BROWSERS = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable"),
    *("microsoft-edge", "brave-browser"),
    *(f"/Applications/{name}.app/Contents/MacOS/{name}" for name in _MAC_APPS),
)


def find_chromium(environment: Mapping[str, str], *, headed: bool = False) -> str:
    """Return the browser's program, or raise Refused if a browser step could not run."""
    if not find_spec("playwright"):
        raise Refused("A browser step needs Playwright.", "Install ys with its `browser` extra.")
    if headed and sys.platform == "linux" and not environment.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}:
        raise Refused("A headed browser needs a display, and there is none.", "Remove `headed`.")
    chosen = environment.get("YS_BROWSER")
    for name in [chosen] if chosen else _BROWSERS:
        if found := which(name, path=environment.get("PATH")):
            return str(Path(found).absolute())
    if chosen:
        raise Refused(f"YS_BROWSER names {quoted(chosen)}, which is not a program.", "Point it at a browser.")
    raise Refused("No browser was found.", "Install Chromium or Chrome, or set YS_BROWSER to its program.")
