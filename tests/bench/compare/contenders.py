"""Each scheduler, set going with the same load in a throwaway folder.

A contender is a context manager. It takes a rig and a `Load`, and gives a `Going` once it is at rest.
"""

import os
import shlex
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.bench.gauges import wait_until_calm
from tests.support.systemd import SYSTEMD, user_manager
from tests.support.waiting import eventually


class Load(NamedTuple):
    offsets: tuple[int, ...] = ()
    """A job for each, due that many seconds after the start."""
    stored: int = 0
    """Further daily jobs, hours away."""
    then: str = ""
    """What a job does once it has noted the time."""
    patience: int = 1
    """Multiplies the time allowed for getting ready."""

    def start(self, seconds, per_thousand, unit=1):
        lead = (seconds + per_thousand * (len(self.offsets) + self.stored) / 1000) * self.patience
        return int((time.time() + lead) // unit + 1) * unit

    def job(self, witness):
        return f"date +%s.%N >> {witness}{self.then}"

    def far_times(self):
        soonest = int(time.time()) // 60 * 60 + 6 * 3600
        return [_utc(soonest + number % 720 * 60) for number in range(self.stored)]


class Going(NamedTuple):
    pid: int
    start: int
    witness: Path
    listing: Callable | None = None
    """Runs its command that lists the jobs."""


def _utc(moment):
    return datetime.fromtimestamp(moment, UTC)


def _daily(moment):
    return f"{moment.minute} {moment.hour} * * *"


@contextmanager
def _process(rig, argv):
    with (rig.folder / "log").open("w") as log:
        process = subprocess.Popen(argv, env=rig.env, cwd=rig.work, stdout=log, stderr=log)
    try:
        wait_until_calm(process.pid)
        yield process.pid
    except AssertionError as error:
        error.add_note((rig.folder / "log").read_text()[-2000:])
        raise
    finally:
        rig.close()
        process.wait()


@contextmanager
def ys(rig, load):
    start, witness = load.start(3 + len(load.offsets) / 250, 1.5), rig.work / "witness"
    timings = [{"at": _utc(start + offset).isoformat()} for offset in load.offsets]
    timings += [{"cron": _daily(moment)} for moment in load.far_times()]
    argv = ["/bin/sh", "-c", load.job(witness)]
    rig.configure("max_running = 0")
    rig.write_schedules([rig.schedule(f"job-{n}", timing, argv) for n, timing in enumerate(timings)])
    with _process(rig, [*rig.program, "daemon"]) as pid:
        eventually(lambda: rig.answers(10), 300)
        yield Going(pid, start, witness, partial(rig, "schedule", "list"))


_BARE = """
import os, signal, sys, time
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
env = dict(os.environb)
for due in map(int, sys.argv[2:]):
    if (left := due - time.time()) > 0:
        time.sleep(left)
    os.posix_spawn("/bin/sh", ["sh", "-c", sys.argv[1]], env)
signal.pause()
"""


@contextmanager
def bare(rig, load):
    start, witness = load.start(1, 0), rig.work / "witness"
    dues = [str(start + offset) for offset in load.offsets]
    with _process(rig, [sys.executable, "-I", "-S", "-c", _BARE, load.job(witness), *dues]) as pid:
        yield Going(pid, start, witness)


@contextmanager
def cronstable(program, rig, load):
    start, witness = load.start(3, 4), rig.work / "witness"
    timings = [f"{_utc(start + offset):%-S %-M %-H * * * *}" for offset in load.offsets]
    timings += map(_daily, load.far_times())
    jobs = [
        f"  - name: job-{number}\n    command: '{load.job(witness)}'\n    schedule: '{timing}'\n"
        for number, timing in enumerate(timings)
    ]
    (rig.work / "jobs.yaml").write_text("jobs:\n" + "".join(jobs))
    with _process(rig, [program, "-c", "jobs.yaml", "-l", "WARNING"]) as pid:
        yield Going(pid, start, witness)


@contextmanager
def cron(program, rig, load):
    """In a mount namespace that hides the computer's own crontabs. Offsets are whole minutes."""
    start, witness = load.start(2, 1, unit=60), rig.work / "witness"
    job = load.job(witness).replace("%", r"\%")
    moments = [*(_utc(start + offset) for offset in load.offsets), *load.far_times()]
    crontab = rig.work / "crontab"
    crontab.write_text('MAILTO=""\n' + "".join(f"{_daily(moment)} root {job}\n" for moment in moments))
    crontab.chmod(0o644)
    script = [
        f"mount -t tmpfs -o mode=755 none {each}" for each in ("/etc/cron.d", "/var/spool/cron", "/run")
    ]
    script += ["mount --bind crontab /etc/crontab", f"exec {shlex.quote(program)} -f -L 0"]
    with _process(rig, ["unshare", "--mount", "sh", "-ec", "\n".join(script)]) as pid:
        yield Going(pid, start, witness)


@contextmanager
def systemd(_rig, load):
    with user_manager() as user:
        start, witness, units = load.start(2, 5), user.home / "witness", ".config/systemd/user"
        times = [f"{_utc(start + offset):%F %T}" for offset in load.offsets]
        times += [f"{moment:%T}" for moment in load.far_times()]
        command = f"/bin/sh -c '{load.job(witness).replace('%', '%%')}'"
        user.write(f"{units}/job@.service", f"[Service]\nExecStart={command}\nStandardOutput=null\n")
        for number, when in enumerate(times):
            timer = f"[Timer]\nOnCalendar={when} UTC\nAccuracySec=1us\nUnit=job@{number}.service\n"
            user.write(f"{units}/job-{number}.timer", timer)
        wants = "".join(f"Wants=job-{number}.timer\n" for number in range(len(times)))
        user.write(f"{units}/jobs.target", f"[Unit]\n{wants}")

        def systemctl(*words):
            user.run("systemctl", "--user", *words).check_returncode()

        systemctl("daemon-reload")
        systemctl("start", "jobs.target")
        wait_until_calm(user.manager_pid)
        yield Going(user.manager_pid, start, witness, partial(systemctl, "list-timers"))


@contextmanager
def pueue(program, rig, load):
    """It has no repeating jobs, so a stored one is a delayed one."""
    witness, config = rig.work / "witness", rig.work / "pueue.yml"
    places = {
        "pueue_directory": rig.user,
        "runtime_directory": rig.user,
        "unix_socket_path": rig.user / "socket",
    }
    config.write_text("shared:\n" + "".join(f"  {key}: {path}\n" for key, path in places.items()))

    def client(*words):
        argv = [program, "-c", config, *map(str, words)]
        subprocess.run(argv, env=rig.env, cwd=rig.work, check=True, capture_output=True)

    with _process(rig, [Path(program).with_name("pueued"), "-c", config]) as pid:
        client("parallel", 0)
        for _ in load.offsets:
            client("add", "--stashed", load.job(witness))
        for moment in load.far_times():
            client("add", "--delay", f"{moment:%FT%T}", load.job(witness))
        start, first = load.start(1, 1), 0
        for offset, count in Counter(load.offsets).items():
            client("enqueue", "--delay", f"{_utc(start + offset):%FT%T}", *range(first, first + count))
            first += count
        wait_until_calm(pid)
        yield Going(pid, start, witness, partial(client, "status"))


def find_peers(programs):
    """The peers that can run here, and why the others cannot. `programs` has a path or None for each."""
    found, absent = {}, {}
    for name, contender in (("cronstable", cronstable), ("pueue", pueue), ("cron", cron)):
        if not (program := shutil.which(programs[name] or name)):
            absent[name] = f"not found; put it on PATH or give --{name}"
        elif name == "cron" and os.geteuid():
            absent[name] = "needs root"
        else:
            found[name] = partial(contender, os.path.abspath(program))
    try:
        with user_manager():
            found["systemd"] = systemd
    except pytest.skip.Exception as skipped:
        absent["systemd"] = skipped.msg
    return found, absent


def version(name, contender):
    argv = [SYSTEMD if name == "systemd" else contender.args[0], "--version"]
    if name == "cron":  # it has no option for that
        argv = ["dpkg-query", "--show", "--showformat=${Version}", "cron"]
    with suppress(OSError, IndexError):
        return (
            subprocess.run(argv, capture_output=True, text=True)
            .stdout.splitlines()[0]
            .removeprefix(f"{name} ")
        )
    return "?"
