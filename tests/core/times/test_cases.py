"""Literal times that can be checked by eye, and values that are refused."""

import json
from datetime import datetime
from itertools import islice
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from ys.core.times.flags import timing_from_flags
from ys.core.times.parse import rfc3339
from ys.core.times.timetable import Timetable
from ys.core.times.timing import Timing
from ys.errors import BadValue

CASES = json.loads(Path(__file__).with_name("times.json").read_text())
LOCAL = ZoneInfo("Pacific/Auckland")


def as_flags(words):
    flags = {}
    for word in words:
        if word.startswith("--"):
            values = flags[word[2:].replace("-", "_")] = []
        else:
            values.append(word)
    return {key: values[0] if len(values) == 1 else tuple(values) for key, values in flags.items()}


@pytest.mark.parametrize("case", CASES["cases"], ids=lambda case: case["why"])
def test_next_times(case):
    now = datetime.fromisoformat(case["after"]).timestamp()
    timing = timing_from_flags(as_flags(case["flags"]), now, LOCAL)
    table = Timetable(timing, LOCAL, int(now))
    times = list(islice(table.after(now), case["count"]))
    assert [rfc3339(due, table.zone) for due in times] == case["next"]
    assert table.between(now, times[-1], 2) == (times[0], len(times), True, times[-2:])
    assert Timing.from_json(json.loads(json.dumps(timing.to_json()))) == timing


@pytest.mark.parametrize("words", CASES["refused"], ids=" ".join)
def test_refusal_names_a_flag(words):
    with pytest.raises(BadValue) as refusal:
        timing_from_flags(as_flags(words), 1_800_000_000, LOCAL)
    assert any(word in str(refusal.value) for word in words if word.startswith("--"))
