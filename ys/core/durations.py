"""Reading durations as people type them."""

import re

from ys.errors import BadValue, option_name
from ys.text import DAY, HOUR, MINUTE, quoted

LONGEST = 36500 * DAY
LONGEST_RETRY_DELAY = 5 * MINUTE

_SPELLINGS = {
    spelling: seconds
    for seconds, spellings in {
        7 * DAY: "w wk wks week weeks",
        DAY: "d day days",
        HOUR: "h hr hrs hour hours",
        MINUTE: "m min mins minute minutes",
        1: "s sec secs second seconds",
    }.items()
    for spelling in spellings.split()
}
_PART = r"([0-9]{1,12}(?:\.[0-9]{1,6})?) ?([a-z]+)"


def parse_duration(typed: object) -> int:
    """Read a duration such as `90s` or `1h 30m` into whole seconds."""
    text = " ".join(str(typed).lower().split())
    if text == "0":
        return 0
    if re.fullmatch(r"[0-9.]{1,12}", text):
        raise BadValue(f"{quoted(typed)} has no unit.", f"Write {text}s, {text}m, {text}h or {text}d.")
    parts = re.findall(_PART, text) if re.fullmatch(rf"(?:{_PART},? ?(?:and )?){{1,5}}", text) else []
    if not parts or any(unit not in _SPELLINGS for _, unit in parts):
        raise BadValue(f"{quoted(typed)} is not a duration.", "Write it like 90s, 15m, 1h30m or 2d.")
    seconds = round(sum(float(number) * _SPELLINGS[unit] for number, unit in parts), 3)
    if seconds % 1:
        raise BadValue(f"{quoted(typed)} is not a whole number of seconds.")
    if seconds > LONGEST:
        raise BadValue(f"{quoted(typed)} is longer than the limit of 100 years.")
    return int(seconds)


def refuse_ambiguous(typed: object) -> None:
    """Refuse a capital M, which is months to many. Only for new values: a stored M means minutes."""
    found = re.search(r"([0-9.]{1,19})\s*M(?![A-Za-z])", str(typed))
    if found and not re.search(r"[0-9]\s*h", str(typed)[: found.start()], re.IGNORECASE):  # 1H30M is clear
        raise BadValue(
            f"{quoted(typed)} is ambiguous: M could be minutes or months.",
            f"Write {found[1]}m for minutes. "
            "For months give days, like 30d, or repeat by the calendar with "
            f"{option_name('monthly')} or {option_name('rrule')}.",
        )
