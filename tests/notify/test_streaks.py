"""When a streak of failures is notified. A story is a run a word: F or S, and the minute at which it ends."""

import pytest

from ys.core.health import Health, after_failure, after_success


def heard(story, repeat_after):
    """The messages that the user gets, in the same notation, with R for a recovery."""
    health, messages, held = Health(since=0), [], None
    for word in story.split():
        now = 1000 + int(word[1:])
        if held and held <= now:
            messages.append(f"F{held - 1000}")
            held = None
        if word[0] == "F":
            health, notice = after_failure(health, now, repeat_after)
        else:
            health, notice = after_success(health, now, repeat_after, held is not None)
            held = None
        if notice.not_before:
            held = notice.not_before
        elif notice.what:
            messages.append(f"{notice.what[0].upper()}{now - 1000}")
    return " ".join(messages + ([f"F{held - 1000}"] if held else []))


@pytest.mark.parametrize(
    ("story", "repeat_after", "messages"),
    [
        pytest.param("S0 S1", 60, "", id="success is silent"),
        pytest.param("F0 F1 F59 F60 F119 F200", 60, "F0 F60 F200", id="once a period"),
        pytest.param("F0 F1 S2 S3", 60, "F0 R2", id="one recovery"),
        pytest.param("F0 F0 S1 F1", 0, "F0 F0 R1 F1", id="no period"),
        pytest.param("F0 S1 F60", 60, "F0 R1 F60", id="a new streak after the period"),
        pytest.param("F0 S1 F2", 60, "F0 R1 F60", id="a failure just after a recovery is held"),
        pytest.param("F0 S1 F2 F3 F61 F120", 60, "F0 R1 F60 F120", id="a held message starts a period"),
        pytest.param("F0 S1 F2 S3", 60, "F0 R1", id="no recovery from what was never notified"),
        pytest.param("F0 S1 F2 S61", 60, "F0 R1 F60 R61", id="a recovery from what was held and notified"),
        pytest.param("F0 S1 F2 S3 F4", 60, "F0 R1 F60", id="flapping does not put the message off"),
        pytest.param("F0 S0 F0 F0", 60, "F0 R0 F60", id="runs that end in one instant"),
        pytest.param("F500 F0 F1", 60, "F500 F0", id="the clock goes far back"),
        pytest.param("F30 F0 S1", 60, "F30 R1", id="the clock goes a little back"),
    ],
)
def test_what_is_notified(story, repeat_after, messages):
    assert heard(story, repeat_after) == messages


def test_a_flapping_job_has_no_more_failures_notified_than_a_failing_one():
    flapping = " ".join(f"{'FS'[minute % 2]}{minute}" for minute in range(180))
    assert heard(flapping, 60) == "F0 R1 F60 R61 F120 R121"
    assert heard(flapping.replace("S", "F"), 60) == "F0 F60 F120"


def test_a_success_ends_the_streak():
    health = Health(since=0, failures=2, streak=2)
    assert after_failure(health, 5, 60)[0].streak == 3
    assert after_success(health, 9, 60, False)[0] == Health(since=9)
