"""Fitting the values that a user gives to the inputs that a file declares."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import islice
from typing import Any

from ys.errors import BadValue, Refused
from ys.steps.format.definition import MAX_VALUES, Definition, Input
from ys.steps.format.variables import BOOLEANS, as_number, as_text, from_json
from ys.text import did_you_mean, printable, quoted, shorten

Show = Callable[[object], str]
_FAULTS_NAMED = 10


def bind_inputs(
    definition: Definition, given: Mapping[str, object], *, later: Collection[str] = (), show: Show = quoted
) -> dict[str, Any]:
    """A JSON value for every input. Each given one is as typed on a command line, or a JSON value.

    The inputs in `later` will be given, but are not known yet. `show` words a value for an error.
    """
    what = f"the {definition.kind} {quoted(definition.id)}"
    if not definition.runnable:
        raise Refused(f"The format of {what} is version {definition.version}. Running it takes a newer ys.")
    declared = [each.id for each in definition.inputs]
    hint = f" It has: {', '.join(declared)}." if declared else " It has no inputs."
    known = set(declared)
    unknown = [id for id in [*given, *later] if id not in known]
    faults = [
        f"{quoted(id)} is not an input of {what}.{did_you_mean(id, declared) or hint}"
        for id in unknown[:_FAULTS_NAMED]
    ]
    if rest := unknown[_FAULTS_NAMED:]:
        faults.append(f"{len(rest):,} more of those given are not inputs either.")
    bound = {}
    for each in (each for each in definition.inputs if each.id not in later):
        value = given.get(each.id)
        if value is None or (value == "" and each.kind != "text" and "" not in each.options):
            value = each.default
        else:
            try:
                value = fit(each, value, show)
            except BadValue as error:
                faults.append(f"The input {quoted(each.id)} of {what} does not fit: {error}")
                continue
        if each.required and value in (None, ""):
            faults.append(f"The input {quoted(each.id)} of {what} is required. Give --input {each.id}=VALUE.")
        bound[each.id] = "" if value is None and each.kind in ("text", "choice") else value
    if faults:
        raise Refused(" ".join(faults))
    return bound


def fit(declared: Input, value: Any, show: Show = quoted) -> Any:
    """The value as the input's kind has it. Raises BadValue."""
    if declared.kind == "json":
        return _fit_json(declared.schema, value, show)
    text = as_text(value)
    if isinstance(value, list | dict):
        raise BadValue(f"{show(text)} is not a single value.")
    if "\0" in text:
        raise BadValue(f"{show(text)} holds a NUL character, which no program can be given.")
    if declared.kind == "number":
        if (number := as_number(text)) is None:
            raise BadValue(f"{show(text)} is not a number. Write it like 3 or 2.5.")
        return number
    if declared.kind == "boolean":
        if (truth := {**BOOLEANS, "1": True, "0": False}.get(text.strip().lower())) is None:
            raise BadValue(f"{show(text)} is neither true nor false.")
        return truth
    if declared.options and text not in declared.options:
        raise BadValue(f"{show(text)} is not one of {', '.join(map(quoted, declared.options))}.")
    return text


def _fit_json(schema: Any, value: Any, show: Show) -> Any:
    """Text is read as JSON where that fits, since a command line has no other way to give a list."""
    readings = [value]
    if isinstance(value, str):
        try:
            readings.insert(0, from_json(value))
        except ValueError as error:
            wants_text = isinstance(schema, dict) and schema.get("type") == "string"
            if value.lstrip().startswith(("{", "[")) and not wants_text:
                raise BadValue(f"{show(value)} is not JSON: {error}.") from None
    faults = []
    for reading in readings:
        try:
            json.dumps(reading, allow_nan=False)
        except (ValueError, RecursionError) as error:
            raise BadValue(f"it is not JSON: {error}.") from None
        if schema is None or not (fault := _breach(schema, reading, show)):
            return reading
        faults.append(fault)
    raise BadValue(faults[0])


def _validator(schema: Any) -> Any:
    from jsonschema import Draft202012Validator, validators

    names_draft = isinstance(schema, dict) and isinstance(schema.get("$schema"), str)
    return validators.validator_for(schema, Draft202012Validator) if names_draft else Draft202012Validator


def check_schema(schema: Any) -> Any:
    from jsonschema import SchemaError

    try:
        _validator(schema).check_schema(schema)
    except SchemaError as error:
        raise BadValue(f"not a JSON Schema: {shorten(error.message, 200)} (at {error.json_path}).") from None
    return schema


def _parts(value: Any) -> Iterator[Any]:
    """A JSON value and every value within it."""
    pending = [value]
    while pending:
        yield (part := pending.pop())
        if isinstance(part, dict | list):
            pending += part.values() if isinstance(part, dict) else part


def _breach(schema: Any, value: Any, show: Show) -> str | None:
    from jsonschema.exceptions import best_match
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    if sum(1 for _ in islice(_parts(value), MAX_VALUES + 1)) > MAX_VALUES:
        return f"it is over the limit of {MAX_VALUES:,} values that are checked against a schema."
    try:  # an empty registry fetches nothing
        errors = _validator(schema)(schema, registry=Registry()).iter_errors(value)
        error = best_match(islice(errors, _FAULTS_NAMED))
    except Unresolvable as unresolved:
        return f"its schema refers to {quoted(unresolved.ref)}, which is not within the schema itself."
    except RecursionError:
        return "its schema refers to itself without end."
    if error is None:
        return None
    instance = repr(error.instance)
    message = error.message.replace(instance, show(as_text(error.instance)), 1)
    return printable(f"at {error.json_path}, {shorten(message, 400)}.")
