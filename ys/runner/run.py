"""A run from start to end, in a process of its own that outlives the daemon."""

import os
import time
from contextlib import suppress

from ys.core.durations import compact, retry_wait
from ys.runner import journal
from ys.runner.attempt import Attempt, Signals
from ys.runner.order import End, Order
from ys.runner.output import Writer
from ys.system import processes
from ys.system.awake import Awake

_STARTING_TAKES = 5
"""Seconds allowed between a claim at the --until time and its start."""


def run(order: Order, signals: Signals) -> None:
    signals.busy = True  # before the take, as a cancel can come at once
    facts: journal.Facts = {
        "runner": processes.identity(os.getpid()),
        "started_at": time.time(),
        "entry": order["entry"],
    }
    log = journal.take(order["folder"], facts)
    if log is None:
        return
    end: End
    if order["until"] is not None and time.time() > order["until"] + _STARTING_TAKES:
        end = {"status": "skipped", "reason": "its --until time passed before it could start"}
    else:
        end = _accompanied(order, log, signals)
    log.conclude({"end": end, "ended_at": time.time()})
    with suppress(OSError):  # on a full disk the daemon's heartbeat finds the end
        os.close(os.open(order["wake"], os.O_WRONLY | os.O_CREAT, 0o600))


def _accompanied(order: Order, log: journal.Journal, signals: Signals) -> End:
    """The attempts, with the sleep inhibitor and the ping beside them."""
    env = {name: value for name, value in order["env"].items() if name != "YS_RUN_ID"}
    awake = Awake(f"ys is running {order['name']}", env) if order["keep_awake"] else None
    ping = _Ping(order) if order["ping"] else None
    output = Writer(order["folder"])
    sidecars = [sidecar.pid for sidecar in (awake, ping) if sidecar and sidecar.pid]
    end = _attempts(order, log, signals, output, sidecars)
    if ping:
        ping.say("0" if end["status"] == "succeeded" else str(end.get("exit_code") or "fail"))
    lost = output.lost and f"{output.lost:,} bytes of output could not be stored; the disk may be full"
    if notes := [note for note in (awake and awake.release(), lost) if note]:
        details = end.get("details", {})
        end["details"] = details | {"notes": [*details.get("notes", []), *notes]}
    return end


def _attempts(
    order: Order, log: journal.Journal, signals: Signals, output: Writer, sidecars: list[int]
) -> End:
    end: End = {"status": "interrupted", "reason": None}
    for number in order["attempts"]:
        if signals.stop:
            return {**signals.stop, "details": end.get("details", {})}
        previous = end
        end = Attempt(order, number, output, signals).run(log, sidecars)
        if end["status"] in ("refused", "waiting") and number != order["attempts"][0]:
            reason = f"{previous['reason']}, and then {end['reason']}"
            return {**previous, "reason": reason, "retry": False}
        if not end.get("retry") or number == order["attempts"][-1]:
            break
        wait = max(retry_wait(order["retry_delay"], number), end.get("retry_after") or 0)
        note = f"attempt {number} failed ({end['reason']}); the next is in {compact(wait)}"
        output.write(f"\n[ys: {note}]\n".encode(errors="replace"))
        log.note({"note": note, "deadline": None})
        resume = time.monotonic() + wait
        while not signals.stop and (left := resume - time.monotonic()) > 0:
            signals.wait(left, [])
    return end


class _Ping:
    """A program beside the run, so that a slow service delays nothing. Its complaints go to a file."""

    def __init__(self, order: Order) -> None:
        self.pid: int | None = None
        reader, self._pipe = os.pipe()
        streams = [
            (os.POSIX_SPAWN_DUP2, reader, 0),
            (os.POSIX_SPAWN_OPEN, 1, f"{order['folder']}/notes", os.O_WRONLY | os.O_CREAT, 0o600),
        ]
        argv = [order["python"], "-P", "-m", "ys.system.ping"]
        with suppress(OSError):
            self.pid = os.posix_spawn(argv[0], argv, os.environ, file_actions=streams, setsid=True)
        os.close(reader)
        self.say(f"{order['ping']}\nstart")

    def say(self, line: str) -> None:
        with suppress(OSError):
            os.write(self._pipe, f"{line}\n".encode())
