import pytest
from hypothesis import given
from hypothesis import strategies as st

from ys.notify.fitting import cut, plain

BODY = "failed: exit 1\nfirst\nsecond\nthird\nys run logs 7f3a"


@pytest.mark.parametrize(
    ("limit", "kept"),
    [
        (50, BODY),
        (45, "failed: exit 1\n…second\nthird\nys run logs 7f3a"),
        (33, "failed: exit 1\n…\nys run logs 7f3a"),
        (24, "failed…\nys run logs 7f3a"),
        (16, "ys run logs 7f3a"),
        (5, "ys run logs 7f3a"),
    ],
)
def test_the_start_of_the_output_goes_first_and_the_command_never(limit, kept):
    assert cut(BODY, lambda text: len(text) <= limit) == kept


def test_a_single_line_keeps_its_start():
    assert cut("abcdefgh", lambda text: len(text) <= 5) == "abcd…"


@given(st.text(), st.integers(16, 80))
def test_any_output_is_cut_to_the_limit(output, limit):
    kept = cut(f"{output}\nys run logs 7f3a", lambda text: len(text.encode()) <= limit)
    assert len(kept.encode()) <= limit
    assert kept.split("\n")[-1] == "ys run logs 7f3a"


def test_terminal_codes_go_and_layout_stays():
    assert plain("\x1b[31mred\x1b[0m\r\n\ta\0b\udcffc\n\n  d\n") == "red\n\ta b c\n\n  d"
