"""The values of one definition's variables, and the environment that gives them to programs."""

import socket
from pathlib import Path
from typing import Any

from ys.steps.context import Failed, Shared
from ys.steps.definition import Definition
from ys.steps.values import as_text, descend
from ys.steps.variables import Lookup, Variable


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Namespace:
    def __init__(self, definition: Definition, inputs: dict[str, Any], scratch: Path, shared: Shared) -> None:
        facts, port, used = shared.facts, _free_port(), definition.variables
        path = str(facts.workspace_path)
        self._used_fields = {variable[1:3] for variable in used if variable[0] == "steps"}
        self.values: dict[str, Any] = {
            "project": {"name": facts.project_name, "root": str(facts.project_root)},
            "workspace": {"name": facts.workspace_name, "branch": facts.workspace_branch, "path": path},
            "run": {"id": shared.host.run.id, "port": port, "dir": str(scratch)},
            "inputs": inputs,
            "env": dict(facts.test_environment),
            "steps": {step.id: {} for step in definition.steps},
        }
        if any(variable[0] == "pr" for variable in used):
            self.values["pr"] = vars(shared.known.pull_request())
        self.environment = {
            **facts.environment,
            "YS_RUN_PORT": str(port),
            "YS_RUN_DIR": str(scratch),
            "YS_WORKSPACE_PATH": path,
            **{each.environment_name: as_text(inputs[each.id]) for each in definition.inputs},
            **{f"YS_ENV_{name}": value for name, value in facts.test_environment.items()},
        }

    def used(self, step: str, fields: dict[str, Any]) -> dict[str, Any]:
        """Those of a step's fields that a variable names. Letting the others go bounds a run's memory."""
        return {field: value for field, value in fields.items() if (step, field) in self._used_fields}

    def leave(self, step: str, fields: dict[str, Any]) -> None:
        self.values["steps"][step] |= self.used(step, fields)

    def lookup(self, item: dict[str, Any] | None = None, *, lenient: bool = False) -> Lookup:
        """A variable with no value, such as a skipped step's, fails the step. If `lenient`, it is null."""

        def value_of(variable: Variable) -> Any:
            is_header = variable[0] == "steps" and variable[2] == "headers"
            path = (*variable[:3], *map(str.lower, variable[3:])) if is_header else variable
            try:
                return settled(descend({**self.values, **(item or {})}, path))
            except LookupError:
                if lenient:
                    return None
                raise Failed(f"{'.'.join(variable)} has no value") from None

        return value_of


def settled(value: Any) -> Any:
    return value() if callable(value) else value
