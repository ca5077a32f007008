"""The program behind a fake agent: logs how it was called, then plays FOLDER's next recording."""

import fcntl
import json
import os
import signal
import sys
import time
from pathlib import Path

folder = Path(sys.argv[1])
call = {"argv": sys.argv[2:], "stdin": sys.stdin.buffer.read().decode(), "env": dict(os.environ)}
with open(folder / "calls.jsonl", "a+") as log:
    fcntl.flock(log, fcntl.LOCK_EX)
    log.seek(0)
    attempt = len(log.readlines())
    print(json.dumps({**call, "cwd": os.getcwd(), "pid": os.getpid(), "at": time.time()}), file=log)

plays = json.loads((folder / "plays.json").read_text())
play = plays[min(attempt, len(plays) - 1)]
while (folder / "hold").exists():
    time.sleep(0.03)
for stream, line in play["lines"]:
    print(line, file=sys.stdout if stream == 1 else sys.stderr, flush=True)
if play["exit"] is None:
    signal.pause()
sys.exit(play["exit"])
