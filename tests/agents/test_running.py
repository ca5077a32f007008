"""Processes, input and output, with agents defined by their argv."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.agents.fake import FakeAgent
from tests.agents.island import DRIVE
from tests.support.waiting import eventually
from ys.agents import BUILT_IN, Task, run, running
from ys.errors import Refused
from ys.system.processes import identity

ENV = {"PATH": os.environ["PATH"]}
STRAYS = f"""
{sys.executable} -c 'import os, time; os.setsid(); print(os.getpid(), flush=True); time.sleep(600)' >> pids &
env -i sleep 600 & echo $! >> pids
until [ $(wc -l < pids) = 2 ]; do sleep 0.02; done
touch ready
"""


def script(folder, line, prompt="Go.", write=lambda _: None, stop=None):
    return run(
        Task(prompt, "mine"), {"mine": ["sh", "-c", line]}, folder, ENV, write, stop or threading.Event()
    )


def strays(folder):
    return [pid for pid in (folder / "pids").read_text().split() if identity(int(pid))]


def test_the_output_is_the_answer(tmp_path):
    prompt = "-n $(touch a) `b` é\r\n" + "x" * 65000
    outcome = script(tmp_path, "cat; echo noise >&2", prompt)
    assert (outcome.status, outcome.details["answer"]) == ("succeeded", prompt.replace("\r", ""))
    assert outcome.details["resume"] is None and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("line", "retry", "words"),
    [
        ("echo No model >&2; exit 3", False, "code 3: No model"),
        ("exit 75", True, "75"),
        ("kill -9 $$", False, "signal 9"),
    ],
)
def test_the_exit_code_is_the_report(tmp_path, line, retry, words):
    outcome = script(tmp_path, line)
    assert (outcome.status, outcome.retry) == ("failed", retry) and words in outcome.reason


def test_the_log_comes_as_it_happens(tmp_path):
    line = "echo first; until [ -e seen ]; do sleep 0.02; done"
    assert script(tmp_path, line, write=lambda _: (tmp_path / "seen").touch()).status == "succeeded"


def test_what_an_agent_leaves_behind_is_stopped(tmp_path):
    assert script(tmp_path, STRAYS + "yes $(seq 100) >&2 &").status == "succeeded"
    assert strays(tmp_path) == []


def test_a_stop_ends_even_what_ignores_term_and_spares_another_task(tmp_path, monkeypatch):
    monkeypatch.setattr(running, "GRACE", 0.2)
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        other = pool.submit(script, tmp_path, "touch begun; until [ -e over ]; do sleep 0.02; done")
        stopped = pool.submit(script, tmp_path, f"trap '' TERM; {STRAYS} wait", stop=stop)
        eventually(lambda: (tmp_path / "ready").exists() and (tmp_path / "begun").exists())
        stop.set()
        outcome = stopped.result()
        (tmp_path / "over").touch()
    assert (outcome.status, outcome.retry, other.result().status) == ("failed", False, "succeeded")
    assert strays(tmp_path) == []


def test_a_task_stopped_beforehand_starts_nothing(tmp_path):
    stop = threading.Event()
    stop.set()
    assert script(tmp_path, "touch made", stop=stop).status == "failed"
    assert not list(tmp_path.iterdir())


def test_a_keyboard_interrupt_leaves_no_process(tmp_path):
    (tmp_path / "agent.sh").write_text(STRAYS + "wait")
    task = '{"agent": "mine", "prompt": "Go.", "custom": {"mine": ["sh", "agent.sh"]}}'
    with subprocess.Popen([*DRIVE, task], cwd=tmp_path, stderr=subprocess.DEVNULL) as worker:
        eventually((tmp_path / "ready").exists)
        worker.send_signal(signal.SIGINT)
    assert (worker.returncode, strays(tmp_path)) == (-signal.SIGINT, [])


def test_a_log_that_cannot_be_written_leaves_no_process(tmp_path):
    with open(os.devnull, "rb") as unwritable, pytest.raises(OSError):
        script(tmp_path, STRAYS + "echo hello; wait", write=unwritable.write)
    assert strays(tmp_path) == []


def test_a_missing_folder_is_refused(tmp_path):
    with pytest.raises(Refused, match=r"could not be started\. No such file"):
        script(tmp_path / "gone", "true")


@pytest.mark.parametrize("agent", BUILT_IN)
def test_an_argv_replaces_the_program_of_a_built_in_and_keeps_its_guards(tmp_path, agent):
    fake = FakeAgent(tmp_path / "elsewhere", "denied", agent=agent)
    custom = {agent: [str(fake.program), "--first"]}
    outcome = run(Task("-x $(y)", agent), custom, tmp_path, ENV, lambda _: None, threading.Event())
    [call] = fake.calls()
    assert (outcome.status, call["argv"][0], call["stdin"]) == ("denied", "--first", "-x $(y)")
    assert len(call["argv"]) > 5 and "-x $(y)" not in call["argv"]
    assert (call["env"]["YS_AGENT"], call["cwd"]) == ("1", str(tmp_path))


def test_a_process_below_an_agent_is_recognised_even_with_an_empty_environment(tmp_path):
    ask = f"env -i {sys.executable} -c 'from ys.agents import *; print(started_by_ys())'; true"
    assert script(tmp_path, ask).details["answer"] == "True"
    assert subprocess.run(ask, shell=True, capture_output=True, text=True).stdout == "False\n"
