import json
import re
from pathlib import Path

import pytest

from tests.support.systemd import user_manager
from tests.support.waiting import need
from ys import Client, Error

DAILY = "OnCalendar=daily\nPersistent=true"
TRUE = "ExecStart=/bin/true"


@pytest.fixture
def units(tmp_path):
    """Writes a timer and its service, and returns the timer's path."""

    def write(timer=DAILY, service=TRUE, name="job", folder=tmp_path / "units"):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.timer").write_text(f"[Timer]\n{timer}\n\n[Install]\nWantedBy=timers.target\n")
        (folder / f"{name}.service").write_text(f"[Service]\nType=oneshot\n{service}\n")
        return folder / f"{name}.timer"

    return write


def drop_in(folder, name, text):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)


def test_an_imported_service_prints_what_systemd_would_have_it_print(ys, units):
    variables = ys.work / "variables"
    variables.write_text("LATE='from *'\nBOTH=file\n")
    service = rf"""
Environment="TWO=a  b" BOTH=unit 'QUOTED="c d" e'
EnvironmentFile={variables}
EnvironmentFile=-/no/such/file
WorkingDirectory={ys.work}
ExecStartPre=-/bin/false
ExecStartPost=pwd
ExecStart=printf [%%s] "x y" 'it\'s' --opt="1 2" \x41\sb %n %h 100%% \
# a comment within the line
    $TWO ${{TWO}} $QUOTED $$TWO pre$TWO $UNSET ${{UNSET}} \; * ; printf \n
ExecStart=printf [%%s] $LATE <${{LATE}}> ${{BOTH}} ; :printf [%%s]\n ${{TWO}}
"""
    ys("schedule", "import", "--systemd", units(service=service))
    assert ys("schedule", "run", "job", "--wait").stdout.splitlines() == [
        f"[x y][it's][--opt=1 2][A b][job.service][{ys.user}][100%]"
        "[a][b][a  b][c d][e][$TWO][pre$TWO][][;][*]",
        "[from][*][<from *>][file][${TWO}]",
        str(ys.work),
    ]


def test_each_variable_that_systemd_reads_otherwise_is_named(quick, units):
    variables = quick.work / "variables"
    variables.write_text('# top\nCUT=a #b\nexport OUT=1\nGAP=a\\ b\nLINE="a\\nb"\nSAME="a #b"\nALSO=a#b\n')
    done = quick("schedule", "import", "--systemd", units(service=f"{TRUE}\nEnvironmentFile={variables}"))
    assert set(re.findall(r"'([A-Z]+)'", done.stdout + done.stderr)) == {"CUT", "OUT", "GAP", "LINE"}


def test_the_services_description_and_good_exit_codes_are_kept(quick, units):
    service = f"{TRUE}\nSuccessExitStatus=24 SIGKILL\n[Unit]\nDescription=Tidy up for %N"
    said = quick("schedule", "import", "--systemd", units(service=service))
    assert "'SIGKILL' is left out" in said.stdout + said.stderr
    assert [quick.show("job")[key] for key in ("description", "ok_exit")] == ["Tidy up for job", [24]]


def test_commands_get_the_arguments_that_a_real_systemd_gives_them():
    service = r"""[Service]
Type=oneshot
StandardOutput=append:%h/printed
Environment="TWO=a  b" BOTH=unit 'QUOTED="c d" e' EMPTY= MID="x y"z TAB=a\tb
EnvironmentFile=%h/variables
ExecStartPre=-/bin/false
ExecStart=printf [%%s]\n "x y" 'it\'s' 'a\tb' --opt="1 2" "" \x41\sb \101 \u00e9 é a\.b 50% a$ \
; a comment within the line
    $TWO ${TWO} "$TWO" $QUOTED $EMPTY ${EMPTY} ${MID}${TAB} $$TWO pre$TWO $UNSET \
    ${UNSET} ${UNSET:-x} \; ";" * ~
ExecStart=printf [%%s]\n %n %N %p %P %i %I %j %f %h %u %U %g %t %E %C %H %y
ExecStart=printf [%%s]\n $LATE <${LATE}> ${BOTH} ; :printf [%%s]\n ${TWO} $$
ExecStart=/bin/sh -c 'echo "$BOTH $$MID"; pwd'
"""
    with user_manager() as user:
        user.write("variables", "# set later\nLATE='from *'\nBOTH=file\n", 0o600)
        user.write(".config/systemd/user/my-job@.service", service)
        timer = user.write(".config/systemd/user/my-job@.timer", f"[Timer]\n{DAILY}\n")
        for argv in (
            ["systemctl", "--user", "start", "my-job@a-b.service"],
            ["ys", "schedule", "import", "--systemd", timer.with_name("my-job@a-b.timer")],
            ["ys", "schedule", "run", "my-job@a-b", "--wait"],
        ):
            done = user.run(*argv)
            assert done.returncode == 0, done.stderr
        assert done.stdout.splitlines() == (user.home / "printed").read_text().splitlines()


def test_a_failure_ends_the_commands(ys, units):
    ys("schedule", "import", "--systemd", units(service="ExecStart=sh -c 'exit 3'\nExecStart=-touch later"))
    assert ys.run("job", code=None)["exit_code"] == 3 and not (ys.user / "later").exists()


def test_a_glob_of_timers_arrives_off_and_is_safe_to_repeat(schedule, quick, units):
    folder = units(name="a").parent
    units("OnCalendar=Mon 9:00\nRandomizedDelaySec=1h 30min", "ExecStart=df -h\nTimeoutStartSec=90", "b")
    files = {path: path.read_bytes() for path in sorted(folder.iterdir())}
    _, printed = schedule("import", "--systemd", *files)
    assert "systemctl --user disable --now" in printed and "b.timer: it is not Persistent" in printed
    a, b = quick.stored()
    assert (a["name"], a["enabled"], a["cwd"], a.get("if_missed", "once")) == (
        "a",
        False,
        str(quick.user),
        "once",
    )
    assert b["timing"] == {"weekly": "mon 09:00", "dst_gap": "skip", "jitter": "1h30m"}
    assert (b["target"]["argv"], b["timeout"], b["if_missed"]) == (["df", "-h"], "1m30s", "skip")

    schedule("edit", "a", "--name", "mine", "--daily", "03:00")
    again = schedule.json("import", "--systemd", *files)
    assert [(each["name"], each["imported"]) for each in again] == [("mine", "unchanged"), ("b", "unchanged")]
    assert [each["state"] for each in schedule.json("import", "--enable", "--systemd", *files)] == [
        "on",
        "on",
    ]
    assert {path: path.read_bytes() for path in folder.iterdir()} == files


@pytest.mark.parametrize("timer", ["OnCalendar=weekly", "OnCalendar=daily\nPersistent=false"])
def test_a_timer_that_changed_stays_off_while_its_old_schedule_is_on(schedule, units, timer):
    schedule("import", "--enable", "--systemd", units())
    _, printed = schedule("import", "--enable", "--systemd", units(timer))
    assert "'job' was imported from it before it changed, so 'job-2' stays off" in printed
    assert {each["name"]: each["state"] for each in schedule.json("list")} == {"job": "on", "job-2": "off"}


def test_times_that_take_two_schedules_share_a_lock(schedule, quick, units):
    timer = units("OnCalendar=Mon..Fri 9:00\nOnCalendar=Sat 11:00")
    assert "2 schedules" in schedule("import", "--systemd", timer, "--enable")[1]
    assert [(each["name"], each["lock"], each["enabled"]) for each in quick.stored()] == [
        ("job", "job", True),
        ("job-2", "job", True),
    ]


def test_an_interval_after_boot(schedule, quick, units):
    schedule("import", "--systemd", units("OnBootSec=15min\nOnUnitActiveSec=1w"))
    (job,) = quick.stored()
    assert job["timing"] == {"every": "7d", "on_start": True, "cooldown": "boot"}
    assert ">= 900" in job["wait_for"][0] and job["wait_limit"] == "1h15m"


def test_drop_ins_apply_in_the_order_of_their_names(schedule, quick, units):
    timer = units(
        "OnCalendar=daily\nOnBootSec=5", name="db-dump", folder=quick.user / ".local/share/systemd/user"
    )
    config = quick.user / ".config/systemd/user"
    drop_in(config / "db-dump.timer.d", "override.conf", "[Timer]\nOnCalendar=\nOnCalendar=04:00\n")
    drop_in(timer.parent / "db-dump.timer.d", "override.conf", "[Timer]\nOnCalendar=05:00\n")
    drop_in(config / "db-dump.service.d", "20.conf", "[Service]\nExecStart=\nExecStart=df\nEnvironment=A=2\n")
    drop_in(config / "db-.service.d", "10.conf", "[Service]\nEnvironment=A=1 B=1\n")
    drop_in(config / "db-dump.service.d", "30.conf.bak", "[Service]\nEnvironment=A=3\n")
    schedule("import", "--systemd", timer)
    (job,) = quick.stored()
    assert (job["timing"]["daily"], job["target"]["argv"], job["env"]) == (
        "04:00",
        ["df"],
        {"A": "2", "B": "1"},
    )


def test_an_instance_of_a_template(schedule, quick, units):
    template = units(service="ExecStart=echo %i %I %f %p %N", name="scrub@")
    assert "scrub@INSTANCE.timer" in schedule("import", "--systemd", template, code=2)[1]
    wanted = template.parent / "timers.target.wants"
    wanted.mkdir()
    (wanted / "scrub@srv.timer").symlink_to(template)
    schedule("import", "--systemd", wanted / "scrub@srv.timer", template.with_name(r"scrub@mnt-a\x2db.timer"))
    assert [each["target"]["argv"][1:] for each in quick.stored()] == [
        ["srv", "srv", "/srv", "scrub", "scrub@srv"],
        [r"mnt-a\x2db", "mnt/a-b", "/mnt/a-b", "scrub", r"scrub@mnt-a\x2db"],
    ]


def test_a_timer_may_name_another_service(schedule, quick, units):
    units(service="ExecStart=echo %i", name="work@")
    schedule("import", "--systemd", units(f"{DAILY}\nUnit=work@%p.service"))
    assert quick.stored()[0]["target"]["argv"] == ["echo", "job"]


def test_conditions(schedule, quick, units):
    unit = (
        "ConditionPathExists=!%h/no go\nConditionACPower=yes\nAssertPathIsDirectory=|/a\nAssertPathExists=|/b"
    )
    timer = units(service=f"{TRUE}\nExecCondition=pgrep x\n[Unit]\n{unit}\nConditionHost=box")
    assert "'ConditionHost=box' is not carried over" in schedule("import", "--systemd", timer)[1]
    (job,) = quick.stored()
    tests = f"! test -e '{quick.user}/no go' && {{ test -d /a || test -e /b; }} && {{ pgrep x; }} || exit 1"
    assert (job["only_if"], job["wait_for"]) == (tests, ["power"])


def test_each_key_that_is_not_carried_over_is_noted(schedule, units):
    service = "ExecStart=sh -c 'df >/dev/null 2>&1'\nNice=19\nRestart=on-failure\nUser=ann\nexecstop=df"
    _, printed = schedule("import", "--systemd", units(f"{DAILY}\nWakeSystem=true", service))
    assert "job.timer: not carried over: WakeSystem." in printed
    assert "job.service: not carried over: Nice, Restart (see --attempts), execstop." in printed
    assert "runs it as 'ann'" in printed and "its log will be empty" in printed


@pytest.mark.parametrize(
    ("timer", "service", "reason"),
    [
        ("OnCalendar=25:00", TRUE, "job.timer, line 2, OnCalendar: '25:00': '25' is not a valid hour"),
        ("OnCalendar=daily # at night", TRUE, "OnCalendar: 'daily # at night'"),
        ("OnUnitActiveSec=30", TRUE, "least interval"),
        ("OnBootSec=5 mins", TRUE, "not a time span"),
        ("OnClockChange=true", TRUE, "nothing in [Timer] says when"),
        ("OnCalendar=daily\nPersistent=maybe", TRUE, "neither true nor false"),
        (f"{DAILY}\nUnit=backup.target", TRUE, "is not a service"),
        (f"{DAILY}\nUnit=other.service", TRUE, "there is no other.service"),
        (DAILY, f"{TRUE}\nType=Oneshot", "not a type of service"),
        (DAILY, "Nice=1", "has no ExecStart"),
        (DAILY, "ExecStart=echo 'a", "job.service, line 3, ExecStart: a quote is not closed"),
        (DAILY, "ExecStart=date +%F", "'%F'. Write the value out, or %%"),
        (DAILY, "ExecStart=~/bin/job", "neither a full path nor"),
        (DAILY, "ExecStart=ls $HOME/bin", "as one variable"),
        (DAILY, r"ExecStart=echo \xff", "UTF-8"),
        (DAILY, r"ExecStart=echo \x00", "NUL"),
        (DAILY, "ExecStart=echo a\n  --more=b", "line 4: '--more=b' is neither"),
        (DAILY, f"{TRUE}\nEnvironment=A=b c", "word 2 is not NAME=value"),
        (DAILY, f"{TRUE}\nEnvironmentFile=/a\nEnvironmentFile=/b", "several env files"),
        (DAILY, f"{TRUE}\nWorkingDirectory=work", "not a full path"),
        (DAILY, f"{TRUE}\nRootDirectory=/srv/jail", "another root"),
        pytest.param(DAILY, "Nice=1\n" * 2001, "limit of 2,000", id="settings"),
        pytest.param(DAILY, "#" * 300_000, "limit of 256 KiB", id="size"),
        pytest.param(
            DAILY, f"Environment=A={'x' * 9000}\nExecStart=echo {'$A ' * 9}", "64 KiB", id="swelling"
        ),
    ],
)
def test_one_refusal_stops_the_whole_import(schedule, quick, units, timer, service, reason):
    assert reason in schedule("import", "--systemd", units(name="good"), units(timer, service), code=2)[1]
    assert not quick.home.exists()


def test_files_that_are_not_timers(schedule, units):
    timer = units()
    timer.with_name("copy.txt").write_bytes(timer.read_bytes())
    timer.with_name("masked.timer").symlink_to("/dev/null")
    timer.with_name("lone.service").touch()
    for arguments, reason in [
        ([timer], "give --systemd"),
        ([timer.with_name("copy.txt")], "give --systemd"),
        (["--crontab", timer], "give --systemd"),
        ([timer, timer], "need --systemd"),
        (["--systemd", timer, "--system"], "goes with --crontab"),
        (["--systemd", timer, "--launchd", timer], "Give one file"),
        (["--systemd", "-"], "needs a file's name"),
        (["--systemd", timer.with_name("copy.txt")], "not a .timer"),
        (["--systemd", timer.with_name("masked.timer")], "is masked"),
        (["--systemd", timer.with_name("lone.service")], "has no lone.timer"),
        (["--systemd", timer.with_name("gone.timer")], "there is no gone.timer"),
        (["--systemd", *[timer] * 1001], "at most 1,000 files"),
    ]:
        assert reason in schedule("import", *arguments, code=2)[1]


def test_from_python(tmp_path, units):
    client = Client(home=tmp_path / "home")
    imported = client.import_(systemd=[units(name="a"), str(units(name="b"))])
    assert [(each.name, each.imported, each.enabled) for each in imported] == [
        ("a", "added", False),
        ("b", "added", False),
    ]
    with pytest.raises(Error, match="systemd must be a list of paths"):
        client.import_(systemd=[1])


def test_each_timer_of_this_machine_is_imported_or_refused_with_a_reason(quick):
    need("systemd-analyze")  # whose package brings timers
    timers = sorted(Path("/usr/lib/systemd").glob("*/*.timer"))
    imported = []
    for timer in timers:
        instance = timer.with_name(timer.name.replace("@.", "@main."))
        done = quick("schedule", "import", "--systemd", instance, "--dry-run", "--json", code=None)
        if done.returncode:
            assert done.returncode == 2 and re.search(r"cannot be imported:\n  \S.{20}", done.stderr), timer
        else:
            assert json.loads(done.stdout)[0]["name"] == instance.stem
            imported.append(timer)
    assert len(imported) > 0.8 * len(timers) and not quick.home.exists()
