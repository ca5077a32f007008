"""Finding a job's processes, in Linux's table and in the one that macOS uses."""

import os
import signal
import subprocess
import sys

import pytest

from tests.support.waiting import need
from ys.system import processes
from ys.system.processes import Process, family, identity

# With no variables and a group of its own, only the session ties the child to its parent.
LEADER = """
import subprocess, sys
print(subprocess.Popen(["/bin/sleep", "600"], env={}, process_group=0).pid, flush=True)
sys.stdin.read()
"""


@pytest.fixture(params=[processes.ProcTable, processes.PsTable])
def table(request, monkeypatch):
    need("/bin/ps")
    monkeypatch.setattr(processes, "TABLE", request.param())


@pytest.fixture
def left_behind(table):
    """The identity of a session's leader that has exited, and the id of the process that it left."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", LEADER], start_new_session=True, **pipes) as leader:
        known, child = identity(leader.pid), int(leader.stdout.readline())
    left = identity(child)
    yield known, child
    processes.send(left, signal.SIGKILL)


def in_a_session_of_its_own(code):
    table = type(processes.TABLE).__name__
    start = f"import os, subprocess\nfrom ys.system import processes as p\np.TABLE = p.{table}()\n"
    return subprocess.check_output([sys.executable, "-c", start + code], text=True, start_new_session=True)


def test_a_process_with_no_children_has_nothing_to_wait_for(table):
    assert in_a_session_of_its_own("print(p.family([p.identity(os.getpid())]))") == "[]\n"


def test_what_is_below_a_spared_process_is_spared_though_it_shares_the_session(table):
    code = """
with subprocess.Popen(["sh", "-c", "(echo; read line); :"], stdin=-1, stdout=-1, process_group=0) as sidecar:
    sidecar.stdout.readline()
    roots = [p.identity(os.getpid())]
    print(len(p.family(roots)), len(p.family(roots, spare=[sidecar.pid])))
"""
    assert in_a_session_of_its_own(code) == "2 0\n"


def test_a_session_is_stopped_after_its_leader_has_exited(left_behind):
    leader, child = left_behind
    assert [process.pid for process in family([leader])] == [child]
    processes.stop([leader])
    assert identity(child) is None


def test_a_session_is_not_taken_for_that_of_an_earlier_owner_of_the_id(left_behind):
    long_ago = "-1000" if isinstance(processes.TABLE, processes.ProcTable) else "Mon-Jan-1-00:00:00-2001"
    assert family([f"{left_behind[0].partition(':')[0]}:{long_ago}"]) == []


@pytest.mark.parametrize(
    ("rows", "found"),
    [
        pytest.param([(600, 600, 2000), (700, 500, 3000)], [700], id="started long after the leader"),
        pytest.param([(32000, 1, 2000), (300, 500, 3000)], [300], id="the ids wrapped, short of a round"),
        pytest.param([(500, 500, 3000), (501, 500, 3000)], [], id="the id has a new owner"),
        pytest.param([(9000, 1, 2000), (501, 500, 3000)], [], id="the new owner has exited too"),
        pytest.param([(501, 500, 10)], [], id="older than the leader"),
    ],
)
def test_a_reused_id(monkeypatch, rows, found):
    """A row is an id, a session and a start in seconds. The leader was process 500, and started at 1000."""
    tick, table = os.sysconf("SC_CLK_TCK"), processes.ProcTable()
    everyone = [Process(pid, 1, pid, session, str(start * tick)) for pid, session, start in rows]
    monkeypatch.setattr(table, "processes", lambda: everyone)
    monkeypatch.setattr(processes, "TABLE", table)
    assert [process.pid for process in family([f"500:{1000 * tick}"])] == found


def test_the_kernel_of_macos_is_not_in_the_session_of_the_caller(monkeypatch):
    table, start = processes.PsTable(), ["Mon", "Jan", "1", "00:00:00", "2001"]
    rows = [["0", "0", "0", "Ss", *start], ["1", "0", "1", "Ss", *start]]
    monkeypatch.setattr(table, "_ps", lambda *arguments: rows)
    assert [process.pid for process in table.processes()] == [1]
