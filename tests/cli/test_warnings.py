"""Jobs that are saved, or nearly, and would not do what their author means."""

import json
import shutil
import subprocess
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.waiting import need
from ys.app.schedules.warnings import background_warning, env_file_warnings
from ys.core.shell import assigned_value, fails_when_test_is_false
from ys.service import macos_access
from ys.workspace.environment import read_env_file

DAILY = ("--daily", "02:00")
PATH = "/usr/bin:/bin"


def output_of_each_command(quick, *flags):
    """What add, edit, queue add, import and doctor say of a job with these flags."""
    output = [quick("schedule", "add", "--name", "job", *DAILY, *flags).stderr]
    output.append(quick("schedule", "edit", "job", "--lock", "a").stderr)
    output.append(quick("queue", "add", *flags).stderr)
    other = {"YS_HOME": str(quick.work / "other")}
    output.append(quick("schedule", "import", quick.file, env=other).stderr)
    findings = quick.json("doctor", code=None)["findings"]
    return [*output, " ".join(each["message"] for each in findings if each["schedules"] == ["job"])]


@pytest.mark.parametrize("shell", ["dash", "bash"])
@pytest.mark.parametrize(
    "line",
    [
        "./fail &>/dev/null",
        "./fail &>>log",
        "./fail &",
        "./fail&  # later",
        "nohup ./fail >log 2>&1 &",
        "./fail & echo started",
        "(./fail &); wait $!; true",
        "{ ./fail & }",
        "if true; then ./fail & fi",
        "true & wait; ./fail &",
        "nice sh -c './fail &'",
        "./fail & echo wait",
        "true && ./fail",
        "./fail 2>&1 >&2 <&0",
        "./fail 'a & b' \"c &> d\" e\\&f",
        "./fail # a & b",
        './fail $((6 & 3)) "$(echo "&")" ${X:-a&b}',
        './fail & true & wait "$!"',
        "true & wait $!; ./fail & wait $!",
        "true & ./fail & wait",
        "for n in 1 2; do ./fail & done; wait $!",
        "(./fail & wait $!)",
        "./fail <<EOF\nyou & me\nEOF",
        "case a in a) ./fail;; esac",
    ],
)
def test_a_warning_where_the_shell_loses_the_exit_code(tmp_path, shell, line):
    need(shell)
    (tmp_path / "fail").write_text("#!/bin/sh\nexit 3\n")
    (tmp_path / "fail").chmod(0o755)
    lost = subprocess.run([shell, "-c", line], cwd=tmp_path, capture_output=True).returncode == 0
    assert bool(background_warning([shell, "-c", line], PATH)) == lost


@pytest.mark.parametrize(
    ("line", "warned"),
    [
        ("a & p=$!; b & wait $! && wait $p", False),
        ("a & b & wait $!", True),
        ("wait", False),
        ("a |& b; ((1 & 2))", False),
        ("ssh box sh -c 'a &'", False),
        ("setsid -w a", False),
        ("tmux new-session a", False),
        ("setsid -f a", True),
        ("nohup nice -n 5 setsid -f a", True),
        ("nice man setsid a", False),
        ("screen -dmS name a", True),
        ("cd /srv && tmux new -s name -d a", True),
        ("flock a.lock -c 'a &'", True),
    ],
)
def test_other_ways_into_the_background(line, warned):
    assert bool(background_warning(["bash", "-c", line], PATH)) == warned


def test_a_bare_wait_has_its_own_warning(quick):
    output = quick("schedule", "add", *DAILY, "--command", "true & false & wait").stderr
    assert "A bare wait exits 0 whatever the commands did" in output and "background" not in output


@given(st.lists(st.sampled_from([*"&|;()<>{}'\"`\\$#~ \n\ta", "<<", "sh -c ", "if ", "fi", "wait", "[ "])))
def test_any_line_can_be_read(pieces):
    line = "".join(pieces)
    assert background_warning(["sh", "-c", line], PATH) is None or "&" in line
    assert not fails_when_test_is_false(line) or "[" in line
    assert len(assigned_value(line) or "") <= len(line)


def test_each_command_warns_of_the_background(quick):
    need("dash")
    (quick.work / "sh").symlink_to(shutil.which("dash"))
    for output in output_of_each_command(quick, "--shell", "./sh", "--command", "df &>/dev/null"):
        assert "background" in output and ">FILE 2>&1" in output
    output = quick(
        "schedule", "import", "--crontab", "-", input="@daily df\n@daily du &\n@daily id &\n"
    ).stderr
    assert "'du', 'id': An & puts the work in the background" in output
    for flag, line in ("--wait-for", "command:df &"), ("--only-if", "df &"), ("--poll", "df &"):
        output = quick("schedule", "add", *DAILY, flag, line, "--", "echo", "&").stderr
        assert output.count("background") == 1 and flag in output


def test_each_command_warns_of_an_env_file(quick):
    env_file = quick.work / "job.env"
    env_file.write_text("FINE=1\nTOKEN=hush$HOME\n")
    env_file.chmod(0o644)
    for output in output_of_each_command(quick, "--env-file", "job.env", "--", "true"):
        assert f"chmod 600 {env_file}" in output and "'TOKEN'" in output
        assert "hush" not in output and "FINE" not in output


def private_file(folder, text):
    path = folder / "job.env"
    path.write_text(text)
    path.chmod(0o600)
    return str(path)


def in_shell(path):
    script = f'. {path}; printf %s "${{A-unset}}"'
    done = subprocess.run(
        ["/bin/sh", "-c", script], env={"HOME": "/home/ann"}, capture_output=True, text=True
    )
    return done.stdout


@pytest.mark.parametrize(
    "line",
    [
        *(
            r"A='x7\\q'",
            r'A="k9\$w"',
            r'A="nas\backup"',
            r"A=nas\backup",
            r'A="a\nb"',
            "A=~/x",
            "A=a:~/x",
            "A=~",
        ),
        *(
            "A=$HOME/bin:$PATH",
            'A="${HOME}"',
            "A=`echo x`",
            'A="$(echo x)"',
            "A=pa$$w",
            "A=x'y'z",
            "A=a;true",
        ),
        *(
            "A=no such",
            "A = x",
            "A= true",
            "A=x&true",
            r'A="a\`b"',
            'A="a\\\nb"',
            'A=["a","b"]',
            r'A="it\'s"',
        ),
        *("A=x", "export A=x # why", "A=", "A=x#y", "A='$HOME ~'", 'A="~/x"', "A=a~b", r"A='nas\backup'"),
        *(
            r'A="a\\b\"c"',
            'A="a\nb"',
            'A="5$"',
            "A=*{a,b}!=",
            "A=$HOME\nA=x",
            r'A="\d"',
            "  A=é  ",
            'A="it\'s"',
        ),
    ],
)
def test_a_warning_where_a_shell_reads_another_value(tmp_path, line):
    path = private_file(tmp_path, f"# A=$HOME\n\n{line}\n")
    differs = read_env_file(path)["A"] != in_shell(path)
    assert ["'A'" in warning for warning in env_file_warnings(path)] == [True] * differs


@pytest.mark.parametrize("line", [r"A='x7\\q'", r'A="k9\$w"', r'A="nas\backup"', r"A=it\'s", r"A=dir\\"])
def test_the_spelling_in_the_warning_works(tmp_path, line):
    path = private_file(tmp_path, line)
    meant, (warning,) = in_shell(path), env_file_warnings(path)
    escaped = meant.replace("\\", "\\\\").replace('"', '\\"')
    private_file(tmp_path, f"A='{meant}'" if "NAME='value'" in warning else f'A="{escaped}"')
    assert read_env_file(path)["A"] == in_shell(path) == meant
    assert env_file_warnings(path) == []


def test_the_doctor_names_a_crontabs_unexpanded_variable(quick):
    jobs = "PATH=$HOME/bin:/usr/bin\nDATA=~/data\nPASS='k9$w'\n@daily df\n"
    output = quick("schedule", "import", "--crontab", "-", input=jobs).stderr
    for text in (output, quick("doctor", code=None).stdout):
        assert [text.count(f"'{name}'") for name in ("PATH", "DATA", "PASS")] == [1, 1, 0]


@pytest.mark.parametrize(
    ("content", "words", "in_a_line"),
    [
        (b"echo hi\n", "has no #! line", False),
        (b"", "has no #! line", False),
        (b"\xef\xbb\xbf#!/bin/sh\ntrue\n", "has no #! line", False),
        (b"#!/bin/sh\r\ntrue\r\n", "CRLF", True),
        (b"#!/usr/bin/env sh\r\ntrue\r\n", "CRLF", True),
        (b"#!/no/such -u\n", "'/no/such' does not exist", True),
        (b"#!/usr/bin/env no-such\n", "'no-such' is not on its PATH", True),
    ],
)
def test_a_script_that_cannot_start(quick, content, words, in_a_line):
    script = quick.work / "job"
    script.write_text("#! /usr/bin/env sh\ntrue\n")
    script.chmod(0o755)
    quick.add("job", *DAILY, "--", "./job")
    script.write_bytes(content)
    assert words in quick("schedule", "add", *DAILY, "--", "./job", code=1).stderr
    assert words in quick("doctor", code=1).stdout
    assert (words in quick("schedule", "add", *DAILY, "--command", "df && ./job").stderr) == in_a_line
    output = quick("schedule", "import", "--crontab", "-", input=f"@daily {script}").stderr
    assert (words in output) == in_a_line


def test_an_import_whose_test_is_missing_arrives_off(quick):
    test = quick.work / ".yardsort/tests/smoke.yaml"
    test.parent.mkdir(parents=True)
    test.write_text("id: smoke\nname: Smoke\nversion: 1\nsteps: [{id: one, action: run, program: date}]\n")
    common = {"timing": {"daily": "02:00"}, "workspace": str(quick.work)}
    entries = [{"name": id, "target": {"kind": "test", "test": id}, **common} for id in ("smoke", "gone")]
    output = quick("schedule", "import", "-", input=json.dumps({"schedules": entries})).stderr
    assert "'gone' is off, as it cannot run here. There is no test 'gone'" in output
    assert [each["enabled"] for each in quick.stored()] == [True, False]


@pytest.fixture
def mac(monkeypatch):
    monkeypatch.setattr(macos_access, "sys", SimpleNamespace(platform="darwin", executable="/python"))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("ls /Volumes/Backup/photos", "removable or network volume"),
        ("ls --repo=local:/Volumes/Backup", "removable or network volume"),
        ('ls "$HOME/Library/Mobile Documents/com~apple~CloudDocs"', "iCloud Drive"),
        ("ls >~/Desktop/log", "in Desktop"),
        ("ls Documents/a ~/Documents/b", "in Documents"),
        ("ls me@nas.local:photos", "'nas.local' seems to be on the local network"),
        ("ls http://192.168.1.20:8123/api", "'192.168.1.20' seems"),
        ("ls sftp:me@nas:/srv", "'nas' seems"),
        ("ls nas:/srv", "'nas' seems"),
        ("ls /srv ~/work https://example.org/Volumes/a http://localhost:80/ 172.32.0.1 ~/.local/bin", None),
    ],
)
def test_what_macos_denies_is_found_in_the_arguments(quick, mac, line, words):
    (quick.user / "Documents").mkdir()
    output = quick("schedule", "add", *DAILY, "--cwd", "~", "--command", line).stderr
    assert (output.count("macOS") == 1 and words in output) if words else "macOS" not in output


def test_each_command_warns_of_what_macos_denies(quick, mac):
    for output in output_of_each_command(quick, "--", "ls", "/Volumes/Backup", "10.0.0.2:/srv"):
        assert "Full Disk Access" in output and "Local Network" in output
