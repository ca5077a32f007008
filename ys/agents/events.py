"""Reading an agent's JSON, in which any field may be missing or of another type than last release's."""

import json
import math


def parse(line: str) -> dict[str, object] | None:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def at(value: object, path: str) -> object:
    """What is under a dotted path, or None."""
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text(value: object, path: str) -> str:
    found = at(value, path)
    # JSON can spell half of a surrogate pair, which no file or database would take.
    return found.encode(errors="replace").decode() if isinstance(found, str) else ""


def number(value: object, path: str) -> float | None:
    found = at(value, path)
    return found if isinstance(found, int | float) and 0 <= found < 1e15 else None


def total(value: object, *paths: str) -> int:
    return math.floor(sum(number(value, path) or 0 for path in paths))


def items(value: object, path: str) -> list[object]:
    found = at(value, path)
    return found if isinstance(found, list) else []


def table(value: object, path: str) -> dict[str, object]:
    found = at(value, path)
    return found if isinstance(found, dict) else {}


def subject(arguments: object) -> str:
    """What a tool call is about: its command, file, pattern or address."""
    keys = ("command", "pattern", "file_path", "filePath", "dir_path", "path", "url", "query", "prompt")
    return next((found for key in keys if (found := text(arguments, key))), "")
