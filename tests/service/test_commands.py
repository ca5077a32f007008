"""`ys service` and the real daemon, under a real systemd user manager."""

import json
import os
import signal
import sys

import pytest

from tests.support.systemd import user_manager
from tests.support.waiting import eventually
from tests.support.web import server
from ys.keeper import journal
from ys.service.sd_notify import SERVICE_VARIABLES
from ys.system.processes import identity

UNIT = ".config/systemd/user/ys.service"


@pytest.fixture
def user():
    with user_manager() as user:
        yield user


def ys(user, *arguments, code=0, env=None):
    done = user.run("ys", *arguments, env=env)
    assert done.returncode == code, done.stdout + done.stderr
    return done


def asked(user, *arguments, **options):
    return json.loads(ys(user, *arguments, "--json", **options).stdout)


def faults(user, **options):
    findings = asked(user, "doctor", **options)["findings"]
    return [f"{each['message']} {each['fix']}" for each in findings if each["level"] != "ok"]


def test_from_install_to_uninstall(user):
    detached = asked(user, "daemon", "start")["pid"]
    assert "No service is installed" in ys(user, "service", "status", code=1).stdout
    printed = ys(user, "service", "install", "--print").stdout
    assert not (user.home / UNIT).exists()

    done = ys(user, "service", "install", "--json")
    first = json.loads(done.stdout)["pid"]
    assert "loginctl enable-linger" in done.stderr
    assert (user.show("MainPID"), identity(detached)) == (str(first), None)
    assert (user.home / UNIT).read_text() == printed
    assert f"ExecStart={user.launcher} daemon" in printed

    job = "env > seen; echo before; touch going; until [ -e go ]; do sleep 0.1; done; echo after; exit 7"
    ys(user, "schedule", "add", "--name", "job", "--in", "2s", "--command", job)
    eventually((user.home / "going").exists)
    seen = {line.partition("=")[0] for line in (user.home / "seen").read_text().splitlines()}
    assert "YS_RUN_ID" in seen and not seen & SERVICE_VARIABLES

    assert user.run("systemctl", "--user", "restart", "ys").returncode == 0
    second = int(user.show("MainPID"))
    assert second not in (first, 0)
    os.kill(second, signal.SIGKILL)
    eventually(lambda: int(user.show("MainPID")) not in (second, 0) and user.show("ActiveState") == "active")
    third = int(user.show("MainPID"))
    assert asked(user, "service", "install")["pid"] not in (third, None)

    ys(user, "daemon", "stop")
    assert user.show("ActiveState") == "inactive"
    assert "installed, but not running" in ys(user, "service", "status", code=1).stdout
    started = asked(user, "daemon", "start")
    assert (started["service"], started["pid"]) == ("systemd", int(user.show("MainPID")))

    user.write("go", "")
    [run] = asked(user, "schedule", "runs", "job")
    assert ys(user, "run", "logs", run["id"], "--follow").stdout == "before\nafter\n"
    run = asked(user, "run", "wait", run["id"], code=1)
    assert (run["status"], run["exit_code"], run["trigger"]) == ("failed", 7, "schedule")

    other = {"YS_HOME": str(user.home / "other")}
    assert "serves one home only" in ys(user, "service", "install", env=other, code=1).stderr
    assert "serves your usual home" in ys(user, "service", "uninstall", env=other).stdout
    assert asked(user, "daemon", "start", env=other)["service"] is None
    ys(user, "daemon", "stop", env=other)
    assert f"running (process {started['pid']})" in ys(user, "service", "status").stdout

    assert "nothing will fire" in ys(user, "service", "uninstall").stderr
    assert (user.show("LoadState"), identity(started["pid"])) == ("not-found", None)
    assert "No service was installed" in ys(user, "service", "uninstall").stdout


def test_a_secret_that_only_the_shell_has_is_pointed_out_and_found_on_file(user):
    config = '[notify]\nto = "phone"\n[channels]\nphone = { url_env = "PHONE_URL" }\n'
    user.write(".config/ys/config.toml", config)
    with server() as web:
        shell = {"PHONE_URL": f"json://127.0.0.1:{web.port}/s3cret"}
        assert "This shell has PHONE_URL, but the daemon" in ys(user, "service", "install", env=shell).stderr
        ys(user, "daemon", "stop")
        found = "\n".join(faults(user, env=shell, code=1))
        assert "but the service has not" in found and "secrets.env" in found and "s3cret" not in found
        assert "installed, but not running" in found

        user.write(".local/state/ys/secrets.env", f"PHONE_URL={shell['PHONE_URL']}\n", 0o600)
        ys(user, "daemon", "start")
        ys(user, "schedule", "add", "--name", "job", "--in", "1s", "--command", "exit 3")
        [request] = eventually(lambda: web.requests)
    assert (request.path, json.loads(request.body)["title"]) == ("/s3cret", "job failed")
    [lingering] = faults(user, env=shell)
    assert "loginctl enable-linger" in lingering


def test_a_failed_install_leaves_what_there_was(user):
    source = (
        f"#!{sys.executable}\nimport os, sys\nif 'NOTIFY_SOCKET' in os.environ: sys.exit(1)\n"
        "from ys.cli.main import main\nmain()\n"
    )
    broken = user.write("broken/ys", source, 0o755)
    ys(user, "daemon", "start")
    done = user.run(broken, "service", "install")
    assert done.returncode == 1 and "journalctl" in done.stderr and "schedules still fire" in done.stderr
    assert asked(user, "daemon", "status")["service"] is None
    assert (user.show("LoadState"), (user.home / UNIT).exists()) == ("not-found", False)

    ys(user, "service", "install")
    done = user.run(broken, "service", "install")
    assert done.returncode == 1 and "runs as it did before" in done.stderr
    assert f"ExecStart={user.launcher} daemon" in (user.home / UNIT).read_text()

    # Where the manager is out of reach, as under su, the daemon can still be stopped and started.
    away = {"XDG_RUNTIME_DIR": str(user.home / "broken")}
    ys(user, "daemon", "stop", env=away)
    eventually(lambda: user.show("ActiveState") == "inactive")
    assert "outside the service" in ys(user, "daemon", "start", env=away).stderr
    assert "out of reach" in "".join(faults(user, env=away))
    user.run("systemctl", "--user", "disable", "ys")
    found = "".join(faults(user, code=1))
    assert "outside the service" in found and "does not start at login" in found


def start_job(user, name):
    """Have the daemon start a job that needs a second to clean up, and return its process's identity."""
    job = (
        f"trap 'sleep 1; touch {name}.clean; exit' TERM; echo $$ > {name}.pid; touch {name}.started; "
        "while :; do sleep 0.1; done"
    )
    ys(user, "schedule", "add", "--name", name, "--in", "1s", "--grace", "1h", "--command", job)
    eventually((user.home / f"{name}.started").exists)
    return identity(int((user.home / f"{name}.pid").read_text()))


def alive(known):
    return identity(int(known.partition(":")[0])) == known


@pytest.mark.parametrize("daemon_stopped", [False, True])
def test_jobs_clean_up_before_the_manager_ends(user, daemon_stopped):
    ys(user, "service", "install")
    jobs = [start_job(user, "earlier")]
    ys(user, "service", "install")
    assert user.run("systemctl", "--user", "restart", "ys").returncode == 0
    assert user.run("systemctl", "--user", "restart", "ys-shutdown").returncode != 0
    jobs.append(start_job(user, "later"))
    if daemon_stopped:
        ys(user, "daemon", "stop")
    assert all(map(alive, jobs))

    # What user@.service does at logout and shutdown. Once the manager has ended, all that is left gets KILL.
    os.kill(user.manager_pid, signal.SIGTERM)
    eventually(lambda: not identity(user.manager_pid), 60)
    assert sorted(path.name for path in user.home.glob("*.clean")) == ["earlier.clean", "later.clean"]
    ends = [journal.read(folder)[0]["end"] for folder in user.home.glob(".local/state/ys/runs/*")]
    assert [end["status"] for end in ends] == ["interrupted", "interrupted"]


def test_a_service_without_the_shutdown_unit_is_pointed_out_and_an_uninstall_stops_no_job(user):
    lines = ys(user, "service", "install", "--print").stdout.splitlines(keepends=True)
    user.write(UNIT, "".join(line for line in lines if "ys-shutdown" not in line))
    assert user.run("systemctl", "--user", "enable", "--now", "ys").returncode == 0
    advice = "no time to clean up. Run `ys service install`."
    assert advice in ys(user, "service", "status").stderr and advice in "".join(faults(user))

    job = start_job(user, "job")
    assert advice not in ys(user, "service", "install").stderr
    ys(user, "service", "uninstall")
    assert alive(job)
    [run] = asked(user, "schedule", "runs", "job")
    assert asked(user, "service", "stop-runs") == {"stopped": [run["id"]]}
    assert (user.home / "job.clean").exists()
