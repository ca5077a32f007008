"""What a run can wait for, as `--wait-for` takes it."""

from ys.core.errors import BadValue
from ys.core.text import did_you_mean, quoted

_PLAIN = ("network", "power")
_EXAMPLES = {"path": "path:/media/backup", "command": "'command:ping -c1 nas'"}
_OTHER_WORDS = {
    word: kind
    for kind, words in {
        "network": "net internet online wifi wi-fi",
        "power": "ac mains charging charger plugged-in",
        "path": "dir folder file mount disk",
        "command": "cmd sh shell exec run",
    }.items()
    for word in words.split()
}


def parse_condition(typed: str) -> str:
    """The stored form: `network`, `power`, `path:DIR` or `command:LINE`."""
    kind, colon, value = (part.strip() for part in typed.partition(":"))
    kind = kind.lower()
    if "\0" in typed:
        raise BadValue(f"{quoted(typed)} holds a NUL character.")
    if kind in _PLAIN:
        if value:
            raise BadValue(f"{quoted(typed)}: {kind} takes no value. Write {kind}, or use command:LINE.")
        return kind
    if kind in _EXAMPLES:
        if not value:
            raise BadValue(f"{quoted(typed)} lacks its {kind}. Write it like {_EXAMPLES[kind]}.")
        return f"{kind}:{value}"
    if kind.startswith(("/", "~", ".")):
        hint = f" Did you mean {quoted('path:' + typed.strip())}?"
    else:
        known = [*_PLAIN, *(f"{name}:{value}" for name in _EXAMPLES)]
        hint = did_you_mean(_OTHER_WORDS.get(kind, kind) + colon + value, known)
    raise BadValue(f"{quoted(typed)} is not a condition. Use network, power, path:DIR or command:LINE.{hint}")
