"""Validating settings with pydantic, and putting its errors in plain words.

Only `ys.core.fields.validated` imports this module, and only when it is called: pydantic is slow and large.
"""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    create_model,
)
from pydantic_core import to_jsonable_python

from ys.core.durations import parse_duration
from ys.core.fields import REQUIRED, TEXT_LIMIT, Declared, M, Model, Rule, per_model, unknown_key
from ys.core.times.timing import Timing
from ys.errors import BadValue
from ys.options import OPTIONS, TARGET_OPTIONS, prefixed
from ys.text import compact, quoted

_MOST_VALUES, _MOST_ERRORS = 600_000, 10_000  # pydantic keeps an error for each bad value
_CONFIG = ConfigDict(extra="forbid", defer_build=True, allow_inf_nan=False)


def _text(text: str) -> str:
    """Check that text can be stored, and passed to a program."""
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise BadValue(f"{quoted(text)} is not valid UTF-8.") from None
    if size > TEXT_LIMIT:
        raise BadValue("It is longer than the limit of 64 KiB.", "Put it in a file.")
    if "\0" in text:
        raise BadValue(f"{quoted(text)} holds a NUL character.")
    return text


def _filled(text: str) -> str:
    if not text.strip():
        raise BadValue("It is empty.")
    return text


def _duration_bounds(least: int, most: int | None) -> AfterValidator:
    def check(seconds: int) -> int:
        if seconds < least or (most and seconds > most):
            bounds = f"from {compact(least)} to {compact(most)}" if most else f"at least {compact(least)}"
            raise BadValue(f"{compact(seconds)} is out of range. It must be {bounds}.")
        return seconds

    return AfterValidator(check)


# One item may be written without the list around it.
_LISTED = BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value)
_AS_JSON = AfterValidator(
    lambda value: to_jsonable_python(value, inf_nan_mode="null", serialize_unknown=True)
)


@per_model
def _model_type(model: type[Model]) -> Any:
    """Make the pydantic type that checks a model's settings, and gives an instance of it."""

    def build(checked: Any) -> Model:
        instance = model(**vars(checked))
        instance.check()
        return instance

    fields: dict[str, Any] = {}
    for key, field in model.fields().items():
        kind = _field_type(key, field)
        default = Field() if field.default is REQUIRED else Field(default_factory=_constant(field.default))
        fields[key] = (kind | None if field.default is None else kind, default)
    checker: Any = create_model(model.__name__, __config__=_CONFIG, **fields)
    if "check_written" in vars(model):
        checker = Annotated[checker, BeforeValidator(model.check_written)]
    return Annotated[checker, AfterValidator(build)]


def _constant(value: object) -> Callable[[], object]:
    return lambda: value


def _field_type(key: str, field: Declared) -> Any:
    """Make the pydantic type of a field from its declaration."""
    if field.type is Timing:
        return Annotated[Timing, PlainValidator(Timing.from_json)]
    if field.models:
        kinds = tuple(map(_model_type, field.models))
        kind: Any = Annotated[Union[kinds], Field(discriminator="kind")] if kinds[1:] else kinds[0]  # noqa: UP007
        return dict[str, kind] if get_origin(field.type) is dict else kind
    rule = field.rule or Rule()
    if rule.is_duration:
        return Annotated[int, BeforeValidator(parse_duration), _duration_bounds(rule.least or 0, rule.most)]
    text: Any = Annotated[str, AfterValidator(_text)] if field.rule else str
    if field.rule and not rule.may_be_empty:
        text = Annotated[text, AfterValidator(_filled)]
    checked: Any = Annotated[text, AfterValidator(field.check)] if field.check else text
    plain: dict[Any, Any] = {
        str: checked,
        int: Annotated[int, Field(ge=rule.least, le=rule.most, lt=rule.below)],
        float: Annotated[float, Field(gt=0)],
        dict[str, str]: dict[checked, text],
        dict[str, Any]: Annotated[dict[str, Any], _AS_JSON],
    }
    if get_origin(field.type) is tuple:
        item: Any = plain[get_args(field.type)[0]]
        return Annotated[tuple[item, ...], Field(min_length=rule.least) if key == "argv" else _LISTED]
    return plain.get(field.type, field.type)


@per_model
def _adapter(model: type[Model]) -> TypeAdapter[Any]:
    return TypeAdapter(_model_type(model))


def validate(model: type[M], data: object, spell: Callable[[list[str]], str]) -> M:
    """Build a model, or raise BadValue naming the first bad field as `spell` writes it."""
    if _count_values(data) > _MOST_VALUES:
        raise BadValue(f"It has more than the limit of {_MOST_VALUES:,} values.")
    try:
        instance: M = _adapter(model).validate_python(data)
    except ValidationError as failure:
        if failure.error_count() > _MOST_ERRORS:
            raise BadValue(f"It has {failure.error_count():,} bad keys or values.") from None
        error = min(failure.errors(), key=lambda each: each["type"] != "extra_forbidden")
        path = [str(part) for part in error["loc"]]
        raise prefixed(spell(path), _explain(model, error), _option_at(path)) from None
    return instance


def _option_at(path: list[str]) -> str | None:
    """Return the option to which an error's path leads. After `target`, pydantic puts the target's kind."""
    keys = path[2:] if path[:1] == ["target"] else path
    return keys[0] if keys and keys[0] in (*OPTIONS, "name") else None


def _count_values(data: object, levels: int = 4) -> int:
    """Count the values in as many levels of lists and tables as a model has."""
    if not levels or not isinstance(data, dict | list):
        return 0
    values = data.values() if isinstance(data, dict) else data
    return len(data) + sum(_count_values(each, levels - 1) for each in values if not isinstance(each, str))


def _explain(model: type[Model], error: Mapping[str, Any]) -> BadValue:
    match error["type"]:
        case "value_error":
            cause = error["ctx"]["error"]
            return cause if isinstance(cause, BadValue) else BadValue(str(cause))
        case "missing":
            return BadValue("It is missing.")
        case "extra_forbidden":
            return unknown_key(model, str(error["loc"][-1]))
        case "model_type" | "model_attributes_type" | "dict_type":
            return BadValue("It must be a set of keys and values.")
        case "union_tag_invalid" | "union_tag_not_found":
            kind = error["ctx"].get("tag")
            cause = "It needs a kind." if kind is None else f"{quoted(kind)} is not a kind."
            return BadValue(cause, f"Give one of {', '.join(TARGET_OPTIONS)}.")
    return BadValue(
        f"{quoted(error['input'])} is not allowed.", f"{error['msg'].replace('Input should', 'It must')}."
    )
