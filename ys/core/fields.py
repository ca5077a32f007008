"""The base of the stored models, their field types, and their validation errors in plain words."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
)

from ys.core.durations import parse_duration
from ys.errors import BadValue
from ys.options import OPTIONS, Option, prefixed
from ys.text import compact, did_you_mean, quoted

TEXT_LIMIT = 64 * 1024
_MOST_VALUES, _MOST_ERRORS = 600_000, 10_000  # pydantic keeps an error for each bad value


class Model(BaseModel):
    """A frozen, stored model. A field inherited from `ys.options` gets the checks that it declares."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    leading_keys: ClassVar[tuple[str, ...]] = ()
    """The keys that are stored first, in this order."""
    text_checks: ClassVar[Mapping[str, Callable[[str], str]]] = {}
    """By option, a further check of its text: of each item of a list, and of each name in a table."""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        fields = cls.model_fields  # no validator is built from them before the model's first use
        for key in [*cls.leading_keys, *(key for key in fields if key not in cls.leading_keys)]:
            field = fields[key] = fields.pop(key)
            if any(isinstance(each, Option) for each in field.metadata):
                checked = _checked_type(OPTIONS[key], cls.text_checks.get(key))
                field.annotation, field.metadata = checked | None if field.default is None else checked, []

    def to_json(self) -> dict[str, Any]:
        """Return the stored form, which leaves out defaults."""
        return self.model_dump(mode="json", exclude_defaults=True)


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


Text = Annotated[str, AfterValidator(_text)]
Filled = Annotated[Text, AfterValidator(_filled)]
Duration = Annotated[int, BeforeValidator(parse_duration), PlainSerializer(compact)]
# One item may be written without the list around it.
Listed = BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value)

M = TypeVar("M", bound=BaseModel)


def _checked_type(option: Option, check: Callable[[str], str] | None) -> Any:
    """Make the pydantic type of an option from its declaration."""
    if option.is_duration:
        return Annotated[Duration, _duration_bounds(option.least or 0, option.most)]
    text: Any = Text if option.may_be_empty else Filled
    checked: Any = Annotated[text, AfterValidator(check)] if check else text
    plain: dict[Any, Any] = {
        str: checked,
        int: Annotated[int, Field(ge=option.least, le=option.most)],
        float: Annotated[float, Field(gt=0)],
        dict[str, str]: dict[checked, text],
    }
    if option.container is tuple:
        item: Any = plain[get_args(option.type)[0]]
        return tuple[item, ...] if option.key == "argv" else Annotated[tuple[item, ...], Listed]
    return plain.get(option.type, option.type)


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
        key = next(iter(path[2:] if path[:1] == ["target"] else path), None)
        raise prefixed(
            spell(path), _explain(model, error), key if key in (*OPTIONS, "name") else None
        ) from None


def _count_values(data: object, levels: int = 4) -> int:
    """Count the values in as many levels of lists and tables as a model has."""
    if not levels or not isinstance(data, dict | list):
        return 0
    values = data.values() if isinstance(data, dict) else data
    return len(data) + sum(_count_values(each, levels - 1) for each in values if not isinstance(each, str))


def _explain(model: type[BaseModel], error: Mapping[str, Any]) -> BadValue:
    match error["type"]:
        case "value_error":
            cause = error["ctx"]["error"]
            return cause if isinstance(cause, BadValue) else BadValue(str(cause))
        case "missing":
            return BadValue("It is missing.")
        case "extra_forbidden":
            hint = did_you_mean(str(error["loc"][-1]), _keys(model))
            return BadValue("This ys does not know that key.", hint.strip() or None)
        case "model_type" | "model_attributes_type" | "dict_type":
            return BadValue("It must be a set of keys and values.")
    return BadValue(
        f"{quoted(error['input'])} is not allowed.", f"{error['msg'].replace('Input should', 'It must')}."
    )


def _keys(model: type[BaseModel]) -> set[str]:
    """Collect the keys of a model and of those nested in it."""
    found = set(model.model_fields)
    pending: list[Any] = [field.annotation for field in model.model_fields.values()]
    while pending:
        kind = pending.pop()
        pending += get_args(kind)
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            found |= _keys(kind)
    return found
