import os
import re
from pathlib import Path

import pytest

from ys.core.crontab import name_for, read_crontab

CASES = Path(__file__).parents[2] / "core/crontab"
PERSONAL = (CASES / "personal.txt").read_bytes()
IMPORT = ("import", "--crontab", "-")


def column(schedules, key):
    return [each[key] for each in schedules]


def test_imported_jobs_print_what_they_did_under_cron(ys):
    more = b'\nSHELL=\n@daily echo "$SHELL $PATH $(pwd)"\nHOME=/usr\n@daily pwd\n'
    done = ys("schedule", *IMPORT, input=PERSONAL + more, text=False)
    printed = done.stderr.decode()
    assert re.findall(r"^line (\d+)", printed, re.M) == ["2", "6", "13", "15"]
    assert "--enable" in printed and "crontab -e" in printed
    rows = [line.split("\t") for line in done.stdout.decode().splitlines()]
    assert {(row[3], row[4]) for row in rows} == {("off", "added")}
    runs = [ys.spawn("schedule", "run", row[0], "--wait", encoding="utf-8") for row in rows]
    assert [run.communicate()[0].removesuffix("\n") for run in runs] == [
        "hello  there|a=b|$HOME/bin:$(echo no)|",
        "padded",
        "# tab ☕",
        "later a (b)",
        "first\nsecond",
        "up",
        "/bin/bash",
        f"/bin/sh /usr/bin:/bin {ys.user}",
        "/usr",
    ]


@pytest.mark.parametrize(
    "saved",
    [PERSONAL + b"\n", PERSONAL.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf" + PERSONAL, PERSONAL + b" \n\n"],
    ids=["newline", "crlf", "bom", "blanks"],
)
def test_a_crontab_is_the_same_however_it_is_saved(schedule, quick, saved):
    first = schedule.json(*IMPORT, input=saved)
    assert column(first, "when") == [
        "Cron 25 11 * * tue,fri",
        "Cron 0 1,13 * * 7",
        "Cron 30 23 */6 * *",
        "Cron @daily",
        "Cron 0 6 * * *",
        "When the daemon starts",
        "Cron 45 17 * * 1-5",
    ]
    assert first[6]["timezone"] == "Asia/Kolkata" and first[5]["timing"]["cooldown"] == "boot"
    assert set(column(first, "if_missed")) == {"skip"}
    stored = quick.file.read_bytes()
    assert column(schedule.json(*IMPORT, input=PERSONAL), "imported") == ["unchanged"] * 7
    assert quick.file.read_bytes() == stored


def test_system_crontabs(schedule):
    _, printed = schedule("import", "--crontab", CASES / "system.txt", "--dry-run")
    assert "'root' looks like a user column" in printed
    two_users = (CASES / "system.txt").read_bytes() + b"17 * * * * nobody echo hourly\n"
    _, printed = schedule(*IMPORT, "--system", input=two_users)
    assert "ys will run it as you" in printed and "line 3: as you, it repeats line 2" in printed
    (only,) = schedule.json("list")
    assert (only["timing"], only["target"]["command"]) == (
        {"cron": "17 * * * *", "jitter": "5m"},
        "echo hourly",
    )


def test_nothing_is_saved_from_a_bad_an_empty_or_a_dry_import(schedule, quick):
    assert "line 2: " in schedule("import", "--crontab", CASES / "bad-line.txt", code=2)[1]
    _, printed = schedule(*IMPORT, input="@daily true\n\n@daily echo " + "x" * 65536, code=2)
    assert "line 3: " in printed and "64 KiB" in printed
    swelling = f"BIG={'x' * 60_000}\n" + "".join(f"@daily echo {n}\n" for n in range(1200))
    assert "64 MiB" in schedule(*IMPORT, input=swelling, code=2)[1]
    assert schedule(*IMPORT, "--json", input="# nothing\n") == (
        "[]\n",
        "There are no jobs in stdin, so nothing was imported.\n",
    )
    tried = schedule.json(*IMPORT, "--dry-run", "--enable", input=PERSONAL)
    assert column(tried, "state") == ["on"] * 7
    assert "give --crontab" in schedule("import", "-", input=PERSONAL, code=2)[1]
    assert "goes with --crontab" in schedule("import", "-", "--enable", code=2)[1]
    assert "Give one file" in schedule("import", code=2)[1]
    assert not quick.home.exists()


def test_a_job_is_known_again_whatever_became_of_its_schedule(schedule, quick, tmp_path):
    jobs = "@daily echo a1\n@daily echo a2\n@daily echo a3\n"
    schedule(*IMPORT, input=jobs)
    schedule("edit", "echo", "--name", "mine", "--daily", "03:00", "--env", "A=b")
    schedule("resume", "echo-2")
    quick.edit_file(lambda entries: entries[2].pop("id"))

    again = schedule.json(*IMPORT, input="@hourly echo a0\n" + jobs)
    assert [(each["name"], each["state"], each["imported"]) for each in again] == [
        ("echo", "off", "added"),
        ("mine", "off", "unchanged"),
        ("echo-2", "on", "unchanged"),
        ("echo-3", "off", "unchanged"),
    ]
    enabled = schedule.json(*IMPORT, "--enable", "--if-missed", "once", input=jobs)
    assert {(each["state"], each["if_missed"]) for each in enabled} == {("on", "once")}
    assert enabled[0]["when"] == "Daily at 03:00" and schedule.json("show", "echo")["state"] == "off"

    schedule("import", "-", input=schedule("export")[0], home=tmp_path / "other")
    assert (
        column(schedule.json(*IMPORT, input=jobs, home=tmp_path / "other"), "imported") == ["unchanged"] * 3
    )


def test_a_job_whose_variables_changed_stays_off_while_its_old_schedule_is_on(schedule):
    schedule(*IMPORT, "--enable", input="A=1\n@daily sync\n")
    for _ in range(2):
        assert "stays off" in schedule(*IMPORT, "--enable", input="A=2\n@daily sync\n")[1]
    assert [each["state"] for each in schedule.json("list")] == ["on", "off"]
    schedule("remove", "sync", "--yes")
    schedule(*IMPORT, "--enable", input="A=2\n@daily sync\n")
    assert [each["state"] for each in schedule.json("list")] == ["on"]


def test_notes_on_secrets_lookalikes_and_what_cannot_run(schedule):
    schedule(*IMPORT, input="@daily sync\n")
    _, printed = schedule(
        *IMPORT, "--enable", input="API_TOKEN=hush\n@daily sync\nSHELL=/no/shell\n@daily df\n"
    )
    assert printed.count("API_TOKEN looks like a secret") == 1 and "hush" not in printed
    assert "line 2: 'sync' has the same command and time" in printed
    assert "'df' is off, as it cannot run here. The program '/no/shell' does not exist" in printed
    assert {each["name"]: each["state"] for each in schedule.json("list")} == {
        "sync": "off",
        "sync-2": "on",
        "df": "off",
    }


def test_a_thousand_jobs_are_one_write(schedule, quick, monkeypatch):
    written, replace = [], os.replace
    monkeypatch.setattr(os, "replace", lambda old, new: (written.append(Path(new)), replace(old, new)))
    jobs = "".join(f"{n % 60} {n % 24} * * * echo {n}\n" for n in range(1000))
    names = column(schedule.json(*IMPORT, input=jobs), "name")
    assert names == ["echo", *(f"echo-{n}" for n in range(2, 1001))]
    assert written.count(quick.file) == 1


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("# Ann's photos\n@daily rsync -a a b", "anns-photos"),
        ("# m h  dom mon dow   command\n@daily rsync -a a b", "rsync"),
        ("#0 0 * * * old\n@daily new", "new"),
        ("# This is a long remark on what follows\n@daily git -C x pull", "git"),
        ("@daily cd /srv/app && git pull >/dev/null 2>&1", "git-pull"),
        ("@daily LANG=C nice -n 19 flock -n /tmp/b.lock timeout 2h ~/bin/backup.sh", "backup"),
        ("@daily test -x /usr/sbin/anacron || { cd / && run-parts --report /etc/cron.daily; }", "run-parts"),
        ("@daily /bin/bash -lc 'certbot renew'", "certbot-renew"),
        ('@daily python3 "$HOME/my tools/día uno.py"', "día-uno"),
        ("@daily sleep 5", "sleep"),
        ("@daily 'é", "é"),
        ("@daily ---", "job"),
    ],
)
def test_names(text, name):
    assert [name_for(job) for job in read_crontab(text.encode(), "jobs", False).jobs] == [name]


@pytest.mark.parametrize(
    "content",
    [PERSONAL, (CASES / "system.txt").read_bytes(), b"@daily true", b"1,2 */3 * jan mon-fri true\r\n"],
)
def test_a_crontab_without_its_flag_is_told_the_flag(schedule, tmp_path, content):
    (path := tmp_path / "jobs").write_bytes(content)
    assert "is a crontab. To import it, give --crontab." in schedule("import", path, code=2)[1]


def test_an_export_with_a_line_of_numbers_is_no_crontab(schedule, tmp_path):
    job = '"name": "job", "timing": {"manual": true}, "target": {"kind": "command", "argv": ["true"]}'
    (path := tmp_path / "jobs").write_text(f'{{"schedules": [{{{job}, "ok_exit": [\n1, 2, 3, 4, 5, 6\n]}}]}}')
    assert column(schedule.json("import", path), "ok_exit") == [[1, 2, 3, 4, 5, 6]]
