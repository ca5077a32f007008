"""Record the real CLIs for the fakes: `python -m tests.agents.record [AGENT...]`, for a new version."""

import json
import re
import sys
import tempfile
import threading
from pathlib import Path
from subprocess import PIPE, Popen

from tests.agents.fake import ANSWER, HERE
from tests.agents.island import AGENTS, open_island, rate_limit

SCENARIOS = {
    "answer": [{"say": ANSWER}],
    "denied": [{"shell": "touch notes.txt"}, {"say": "I could not write the notes."}],
    "401": [{"status": 401}],
    "500": [{"status": 500}],
    "dropped": [{"drop": True}],
    "429": [rate_limit(120)],
    "429-long": [rate_limit(3600)],
}


def tap(path, *argv):
    """Run a program, and copy its lines and then its exit code to a file."""
    with open(path, "w") as tape, Popen(argv, stdout=PIPE, stderr=PIPE, text=True) as process:

        def copy(number, source, sink):
            for line in source:
                print(json.dumps([number, line.rstrip("\n")]) + "\n", end="", file=tape, flush=True)
                print(line, end="", file=sink, flush=True)

        errors = threading.Thread(target=copy, args=(2, process.stderr, sys.stderr))
        errors.start()
        copy(1, process.stdout, sys.stdout)
        errors.join()
        print(process.wait(), file=tape)
    return process.returncode


def record(agent, replies):
    with tempfile.TemporaryDirectory() as folder, open_island(Path(folder), agent) as island:
        tape = island.folder / "tape"
        argv = [sys.executable, "-m", "tests.agents.record", "--tap", str(tape), agent]
        env = {"PYTHONPATH": str(HERE.parents[1])}
        outcome = island.task(agent, *replies, custom={agent: argv}, env=env)
        text = tape.read_text().replace(folder, "/island").replace(str(HERE), "/agents")
    text = re.sub(rf"-?[\w-]*{re.escape(Path(folder).name.replace('_', '-'))}", "island", text)
    text = re.sub(r"/tmp/cc-socks/\d+", "/island/messages", text)
    lines = [line for line in map(json.loads, text.splitlines()) if isinstance(line, list)]
    return {"lines": lines, "exit": outcome.exit_code}


if __name__ == "__main__":
    if sys.argv[1:2] == ["--tap"]:
        sys.exit(tap(*sys.argv[2:]))
    for agent in sys.argv[1:] or AGENTS:
        recordings = {name: record(agent, replies) for name, replies in SCENARIOS.items()}
        text = re.sub(r"\[\n +([12]),\n +(.*)\n +\]", r"[\1, \2]", json.dumps(recordings, indent=1))
        (HERE / "recordings" / f"{agent}.json").write_text(text + "\n")
