"""Run one task as a program, so that it can be put in a namespace: the log on stderr, the outcome on stdout.

Its argument is JSON: the fields of a Task, and `custom`. TERM sets `stop`.
"""

import json
import os
import signal
import sys
import threading

from ys import agents

fields = json.loads(sys.argv[1])
custom, tools = fields.pop("custom", {}), tuple(fields.pop("tools", ()))
stop = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stop.set())
signal.signal(signal.SIGINT, signal.default_int_handler)
task = agents.Task(**fields, tools=tools)
outcome = agents.run(task, custom, ".", os.environ, lambda line: os.write(2, line), stop)
print(json.dumps(outcome._asdict()))
