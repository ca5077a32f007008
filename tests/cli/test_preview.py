import json
from pathlib import Path

import pytest

CASES = json.loads((Path(__file__).parents[1] / "core/times" / "times.json").read_text())


@pytest.mark.parametrize("case", CASES["cases"], ids=lambda case: case["why"])
def test_next_times(quick, case):
    flags = [*case["flags"], "--after", case["after"], "--count", case["count"]]
    assert quick.json("schedule", "preview", *flags)["next"] == case["next"]
    assert not quick.home.exists()


@pytest.mark.parametrize("flags", CASES["refused"], ids=" ".join)
def test_refused_timings(quick, flags):
    for command in (["preview", *flags], ["add", *flags, "--", "true"]):
        done = quick("schedule", *command, code=2)
        assert done.stderr.startswith("Error: ") and not done.stdout
    assert not quick.file.exists()


def test_a_preview_names_the_timing_and_the_zone(quick):
    found = quick.json("schedule", "preview", "--weekly", "weekdays", "9am", "--tz", "europe/paris")
    assert (found["when"], found["timezone"], len(found["next"])) == ("Weekdays at 09:00", "Europe/Paris", 5)


def test_an_uneven_step_gets_a_note(quick):
    assert "--every" in quick("schedule", "preview", "--cron", "*/45 * * * *").stderr


def test_the_count_has_a_limit(quick):
    assert len(quick.json("schedule", "preview", "--every", "1m", "--count", 10_000)["next"]) == 10_000
    assert "10,000" in quick("schedule", "preview", "--every", "1m", "--count", 10_001, code=2).stderr
