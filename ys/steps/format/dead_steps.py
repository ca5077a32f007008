"""Finding the steps of a workflow that can never run.

A step runs only if certain facts hold: its own condition, and all that the steps that must have succeeded
before it required. It is dead if two of those contradict each other. What is not certain is not reported.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ys.steps.format.definition import Definition, Problem, Step
from ys.steps.format.flow_keys import operator_of
from ys.steps.format.variables import BOOLEANS, LoneVariable, as_number
from ys.text import quoted

_WORDS = {
    "equals": "to be",
    "not_equals": "not to be",
    "contains": "to contain",
    "greater_than": "to be greater than",
    "less_than": "to be less than",
}
_OUTCOMES = ("succeeded", "failed", "timed_out", "skipped", "interrupted")
_FACTS_OF_A_VARIABLE = 100
"""Each new fact is compared with this many earlier ones at most."""


class _Fact(NamedTuple):
    variable: str
    test: str
    operand: str

    @property
    def of_step(self) -> str | None:
        """Which of a step's values it is about, such as `outcome`."""
        parts = self.variable.split(".")
        return parts[2] if parts[0] == "steps" and len(parts) == 3 else None

    def __str__(self) -> str:
        return f"{self.variable} {_WORDS[self.test]} {quoted(self.operand)}"


def _meaning(text: str) -> object:
    """Return what is the same for all spellings of one value, such as 1 and 1.0, or yes and true."""
    return BOOLEANS.get(text.lower(), text) if (number := as_number(text)) is None else number


def _contradict(one: _Fact, other: _Fact) -> bool:
    one, other = sorted([one, other])
    match one.test, other.test:
        case "contains", "equals" if one.of_step == "outcome":  # another value may be a list
            return one.operand not in other.operand
        case "equals", "equals":
            return _meaning(one.operand) != _meaning(other.operand)
        case "equals", "not_equals":
            return one.operand == other.operand
        case "equals", "greater_than" | "less_than" if (number := as_number(one.operand)) is not None:
            bound = float(other.operand)
            return number <= bound if other.test == "greater_than" else number >= bound
        case "greater_than", "less_than":
            return float(one.operand) >= float(other.operand)
    return False


class _Required(NamedTuple):
    """Facts that must hold, and those that they rule out. Each set is an integer with a bit for each fact."""

    held: int = 0
    excluded: int = 0

    def join(self, other: "_Required") -> "_Required":
        return _Required(self.held | other.held, self.excluded | other.excluded)

    @property
    def impossible(self) -> int:
        return self.held & self.excluded


class _Facts:
    """Numbers the facts of one workflow. A fact excludes the earlier ones that it contradicts."""

    def __init__(self, definition: Definition) -> None:
        self.values: dict[str, Sequence[str]] = {
            **{f"inputs.{each.id}": each.options for each in definition.inputs if each.options},
            **{f"steps.{step.id}.outcome": _outcomes(step) for step in definition.steps},
        }
        """The possible values of the variables that can have only a few."""
        self._known: dict[_Fact, _Required] = {}
        self._about: dict[str, list[_Fact]] = defaultdict(list)

    def require(self, fact: _Fact) -> _Required:
        if fact not in self._known:
            earlier = self._about[fact.variable][:_FACTS_OF_A_VARIABLE]
            excluded = sum(self._known[each].held for each in earlier if _contradict(fact, each))
            own = 1 << len(self._known)
            if self._never_holds(fact):
                excluded |= own
            self._known[fact] = _Required(own, excluded)
            self._about[fact.variable].append(fact)
        return self._known[fact]

    def _never_holds(self, fact: _Fact) -> bool:
        if fact.test != "equals" or fact.variable not in self.values:
            return False
        return _meaning(fact.operand) not in map(_meaning, [*self.values[fact.variable], ""])

    def with_condition(self, required: _Required, condition: dict[str, Any]) -> _Required:
        """Add what is certain once a condition holds."""
        test = operator_of(condition)
        if test == "all":
            for part in condition[test]:
                required = self.with_condition(required, part)
        elif test == "any":
            ways = [self.with_condition(required, part) for part in condition[test]]
            return ways[0] if all(way.impossible for way in ways) else required
        elif test in _WORDS:
            value, operand = condition["value"], condition[test]
            if isinstance(value, LoneVariable) and not operand.variables:
                fact = _Fact(".".join(value.variables[0]), test, "".join(operand.parts))
                return required.join(self.require(fact))
        return required

    def contradiction(self, required: _Required) -> tuple[_Fact, _Fact | None]:
        """Return two required facts that cannot both hold, or one that never does."""
        first = list(self._known)[required.impossible.bit_length() - 1]
        if self._never_holds(first):
            return first, None
        held = (each for each in self._about[first.variable] if self._known[each].held & required.held)
        return first, next(each for each in held if _contradict(first, each))


def _outcomes(step: Step) -> Sequence[str]:
    never_succeeds = step.action == "fail" and "for_each" not in step.settings
    return [each for each in _OUTCOMES if not (never_succeeds and each == "succeeded")]


def _outcome(step_id: str, test: str, outcome: str = "succeeded") -> _Fact:
    return _Fact(f"steps.{step_id}.outcome", test, outcome)


def _facts_of_need(need: Step, when: str) -> Iterator[_Fact]:
    """Yield what is certain of a needed step, once a step with this `when` has started after it."""
    if need.continue_on_error:
        return
    if when == "none_failed":
        yield from (_outcome(need.id, "not_equals", outcome) for outcome in ("failed", "timed_out"))
        return
    yield _outcome(need.id, "equals")
    chooses_exit = "exit" in need.settings.get("expect", {})
    if need.action in ("run", "shell") and "for_each" not in need.settings and not chooses_exit:
        yield _Fact(f"steps.{need.id}.exit", "equals", "0")


def dead_steps(definition: Definition) -> Iterator[Problem]:
    """Yield a problem for each step that can never run, though not for those that merely follow one."""
    facts, steps = _Facts(definition), {step.id: step for step in definition.steps}
    passed_on: dict[str, _Required] = {}
    for step in definition.steps:
        needed, why = _Required(), None
        if step.when in ("succeeded", "none_failed"):
            for need in step.needs:
                if step.when == "succeeded":
                    needed = needed.join(passed_on[need])
                for fact in _facts_of_need(steps[need], step.when):
                    needed = needed.join(facts.require(fact))
        elif step.when == "failed" and len(step.needs) == 1:
            needed = facts.require(_outcome(step.needs[0], "not_equals"))
        required = facts.with_condition(needed, step.settings["if"]) if "if" in step.settings else needed
        if step.when == "failed" and not step.needs:
            why = "it has when: failed, and no needs that could fail."
        elif required.impossible:
            why = _why_impossible(step, facts, needed, required)
        if why:
            yield Problem(*step.position, f"the step {quoted(step.id)} can never run: {why}")
            passed_on[step.id] = _Required()
        else:  # a loop succeeds even if its condition holds for no item
            passed_on[step.id] = needed if step.filters_items else required


def _why_impossible(step: Step, facts: _Facts, needed: _Required, required: _Required) -> str:
    """Word a contradiction. `needed` comes from the step's needs, and `required` adds its condition."""
    one, other = facts.contradiction(required)
    if other is None:
        return f"it needs {one}, but that can only be: {', '.join(facts.values[one.variable])}."
    why = f"it needs {one}, and also {other}."
    if needed.impossible:
        return f"{why} To join two branches, give it when: none_failed."
    if step.when in ("succeeded", "none_failed") and one.of_step in ("outcome", "exit"):
        return f"{why} To react to a failure, give it when: failed."
    return why
