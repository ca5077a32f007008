"""Whether the steps and variables that a file names exist, and are there in time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

from ys.steps.definition import Input, Kind, Step
from ys.steps.document import Node
from ys.steps.grammar import ACTIONS
from ys.steps.shapes import Reading, advice
from ys.steps.variables import Variable
from ys.text import did_you_mean, quoted

_FACTS = {"project": "name root", "workspace": "name branch path", "run": "id port dir"}
_WITH_PARTS = ("headers", "result")


@dataclass
class Placed:
    """A step, with where it stands and the variables that it uses."""

    step: Step
    node: Node
    uses: list[tuple[Variable, Node]]


def in_order_of_needs(placed: Sequence[Placed], reading: Reading) -> list[Placed]:
    """The steps of one list, each after those it needs and otherwise as written."""
    by_id = {entry.step.id: entry for entry in placed}
    done: dict[str, Placed] = {}
    for first in by_id:
        path = {first: iter(by_id[first].step.needs)} if first not in done else {}
        while path:
            entry = by_id[current := next(reversed(path))]
            need, where = next(path[current], None), entry.node.get("needs") or entry.node
            if need is None:
                done[path.popitem()[0]] = entry
            elif need not in by_id:
                message = f"no step under {entry.step.phase} is named {quoted(need)}."
                reading.note(_naming(where, need), message + advice(need, by_id))
            elif need in path:
                cycle = [*list(path)[list(path).index(need) :], need]
                reading.note(_naming(where, need), f"the needs form a cycle: {' -> '.join(cycle)}.")
            elif need not in done:
                path[need] = iter(by_id[need].step.needs)
    return list(done.values())


def _naming(needs: Node, need: str) -> Node:
    items = needs.value if isinstance(needs.value, list) else []
    return next((item for item in items if item.value == need), needs)


def check_variables(
    kind: Kind, inputs: Sequence[Input], placed: Sequence[Placed], result: Reading, reading: Reading
) -> None:
    steps = {entry.step.id: entry.step for entry in placed}
    known = {(root, name): False for root, names in _FACTS.items() for name in names.split()}
    known |= {("inputs", each.id): each.kind == "json" for each in inputs}
    if kind == "workflow":
        known |= {("pr", name): False for name in ("number", "url", "title")}
    # A set of steps is an integer with a bit for each, as a long chain of needs makes many large sets.
    bits = {id: 1 << number for number, id in enumerate(steps)}
    needed: dict[str, int] = {}
    for entry in placed:
        step = entry.step
        needed[step.id] = reduce(or_, (bits.get(need, 0) | needed.get(need, 0) for need in step.needs), 0)
        before = needed[step.id] if (kind, step.phase) == ("workflow", "steps") else bits[step.id] - 1
        for variable, node in entry.uses:
            has_run = bool(variable[1:] and before & bits.get(variable[1], 0))
            if message := _fault(variable, known, steps, step, has_run, kind):
                reading.note(node, message, ".".join(variable))
    for variable, node in result.uses:
        if message := _fault(variable, known, steps, None, True, kind):
            reading.note(node, message, ".".join(variable))


def _fault(
    variable: Variable,
    known: Mapping[tuple[str, str], bool],
    steps: Mapping[str, Step],
    user: Step | None,
    has_run: bool,
    kind: Kind,
) -> str | None:
    """What is wrong with a variable. `known` says of each fixed name whether it has parts."""
    root, name = (*variable, "")[:2]
    dotted = ".".join(variable)
    unknown = f"unknown variable {quoted(dotted)}."
    if root == "env" and len(variable) == 2:
        return None
    if root == "item" and kind == "workflow":
        return None if user and "for_each" in user.settings else "only a step with for_each has an item."
    if variable == ("run", "reason") and user and user.phase == "on_failure":
        return None
    if (root, name) in known:
        return None if known[root, name] or not variable[2:] else f"{unknown} {root}.{name} has no parts."
    if root != "steps":
        names = [".".join(each) for each in known]
        near = did_you_mean(dotted, [*names, f"env.{name}", ".".join(["steps", *variable[1:]])])
        return unknown + (near or advice(dotted, names))
    if name not in steps:
        return f"{unknown} No step is named {quoted(name)}.{advice(name, steps)}"
    step = steps[name]
    if step.action not in ACTIONS:
        return None
    fields = [*ACTIONS[step.action].leaves.split(), *(["outcome", "reason"] if kind == "workflow" else [])]
    field = variable[2] if variable[2:] else ""
    if field not in fields:
        return unknown + advice(dotted, [f"steps.{name}.{each}" for each in fields])
    if variable[3:] and field not in _WITH_PARTS and "for_each" not in step.settings:
        return f"{unknown} steps.{name}.{field} has no parts."
    if not has_run:
        is_graph = user and (kind, user.phase) == ("workflow", "steps")
        fix = f"Add {name} to this step's needs." if is_graph else "Only earlier steps can be used."
        return f"the step {quoted(name)} may not have run by then. {fix}"
    return None
