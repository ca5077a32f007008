"""Output in an encoding that lacks some of what there is to print."""

import json

from ys.cli.failure import explain

LATIN_1 = {"env": {"PYTHONIOENCODING": "iso-8859-1"}, "text": False}  # as an ISO-8859-1 locale sets it


def test_what_cannot_be_printed_is_replaced_for_people_and_kept_for_programs(ys):
    ys.add("é备份", "--daily", "02:00", "--", "echo", "done ✓")
    for command in (["schedule", "list"], ["schedule", "show", "é备份"], ["status"]):
        assert b"\xe9??" in ys(*command, code=None, **LATIN_1).stdout
    assert ys.json("schedule", "show", "é备份", **LATIN_1)["target"]["argv"] == ["echo", "done ✓"]
    assert json.loads(ys("schedule", "export", **LATIN_1).stdout)["schedules"][0]["name"] == "é备份"


def test_an_unexpected_error_does_not_print_a_huge_value():
    printed = explain(UnicodeEncodeError("latin-1", "备" * 100_000, 0, 1, "ordinal not in range"))
    assert "UnicodeEncodeError" in printed and len(printed) < 500
