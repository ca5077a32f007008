"""Field types shared by the stored models, and their validation errors in plain words."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, PlainSerializer, ValidationError

from ys.core.durations import parse_duration
from ys.errors import BadValue
from ys.text import compact, did_you_mean, quoted

TEXT_LIMIT = 64 * 1024
_MOST_VALUES, _MOST_ERRORS = 600_000, 10_000  # pydantic keeps an error for each bad value


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)


def _text(text: str) -> str:
    """Text that can be stored, and passed to a program."""
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise BadValue(f"{quoted(text)} is not valid UTF-8.") from None
    if size > TEXT_LIMIT:
        raise BadValue("It is longer than the limit of 64 KiB. Put it in a file.")
    if "\0" in text:
        raise BadValue(f"{quoted(text)} holds a NUL character.")
    return text


def _filled(text: str) -> str:
    if not text.strip():
        raise BadValue("It is empty.")
    return text


def at_least(least: int, most: int | None = None) -> AfterValidator:
    """Bounds for a duration."""

    def check(seconds: int) -> int:
        if seconds < least or (most and seconds > most):
            bounds = f"from {compact(least)} to {compact(most)}" if most else f"at least {compact(least)}"
            raise BadValue(f"{compact(seconds)} is out of range. It must be {bounds}.")
        return seconds

    return AfterValidator(check)


Text = Annotated[str, AfterValidator(_text)]
Filled = Annotated[Text, AfterValidator(_filled)]
Duration = Annotated[int, BeforeValidator(parse_duration), PlainSerializer(compact)]
PositiveDuration = Annotated[Duration, at_least(1)]
# One item may be written without the list around it.
Listed = BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value)

M = TypeVar("M", bound=BaseModel)


def validated(model: type[M], data: object, spell: Callable[[list[str]], str] = ".".join) -> M:
    """Build a model, or raise BadValue naming the first bad field as `spell` writes it."""
    if _count_values(data) > _MOST_VALUES:
        raise BadValue(f"It has more than the limit of {_MOST_VALUES:,} values.")
    try:
        return model.model_validate(data)
    except ValidationError as failure:
        if failure.error_count() > _MOST_ERRORS:
            raise BadValue(f"It has {failure.error_count():,} bad keys or values.") from None
        error = min(failure.errors(), key=lambda each: each["type"] != "extra_forbidden")
        path = [str(part) for part in error["loc"]]
        place = spell(path)
        raise BadValue(f"{place}: {_explain(model, error)}" if place else _explain(model, error)) from None


def _count_values(data: object, levels: int = 4) -> int:
    """Count the values in as many levels of lists and tables as a model has."""
    if not levels or not isinstance(data, dict | list):
        return 0
    values = data.values() if isinstance(data, dict) else data
    return len(data) + sum(_count_values(each, levels - 1) for each in values if not isinstance(each, str))


def _explain(model: type[BaseModel], error: Mapping[str, Any]) -> str:
    match error["type"]:
        case "value_error":
            return str(error["ctx"]["error"])
        case "missing":
            return "It is missing."
        case "extra_forbidden":
            hint = did_you_mean(str(error["loc"][-1]), _keys(model))
            return f"This ys does not know that key.{hint}"
        case "model_type" | "model_attributes_type" | "dict_type":
            return "It must be a set of keys and values."
    return f"{quoted(error['input'])} is not allowed. {error['msg'].replace('Input should', 'It must')}."


def _keys(model: type[BaseModel]) -> set[str]:
    """The keys of a model and of those nested in it."""
    from typing import get_args

    found = set(model.model_fields)
    pending: list[Any] = [field.annotation for field in model.model_fields.values()]
    while pending:
        kind = pending.pop()
        pending += get_args(kind)
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            found |= _keys(kind)
    return found
