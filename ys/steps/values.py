"""JSON values, and how they turn into text and back."""

import json
import math
import re
from collections.abc import Iterable
from typing import Any

BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Spelled(float):
    """A number that keeps its spelling, so that 3.10 is still 3.10 where text is wanted."""

    text: str

    def __new__(cls, text: str) -> "Spelled":
        number = super().__new__(cls, text)
        if not math.isfinite(number):
            raise ValueError(f"{text} is too large a number")
        number.text = str(text)
        return number


def _not_json(word: str) -> None:
    raise ValueError(f"{word} is not a JSON value")


def from_json(text: str) -> Any:
    """Raises ValueError."""
    try:
        return json.loads(text.removeprefix("\ufeff"), parse_float=Spelled, parse_constant=_not_json)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def as_text(value: Any) -> str:
    if isinstance(value, Spelled):
        return value.text
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def as_number(text: str) -> int | float | None:
    if re.fullmatch(r"[+-]?[0-9]{1,100}", text.strip()):
        return int(text)
    if re.fullmatch(r"[+-]?([0-9]{1,100}\.?|[0-9]{0,100}\.[0-9]{1,100})([eE][+-]?[0-9]{1,2})?", text.strip()):
        return float(text)
    return None


def reads_as(value: Any, text: str) -> bool:
    """Whether a person who writes `text` means this value."""
    if isinstance(value, bool):
        return BOOLEANS.get(text.lower()) is value
    if isinstance(value, int | float):
        return as_number(text) == value
    return as_text(value) == text


def descend(value: Any, path: Iterable[str]) -> Any:
    """The part of a value that these keys and positions lead to. Raises LookupError."""
    for key in path:
        if isinstance(value, dict):
            value = value[key]
        elif isinstance(value, list) and re.fullmatch(r"[0-9]{1,9}", key):
            value = value[int(key)]
        else:
            raise KeyError(key)
    return value
