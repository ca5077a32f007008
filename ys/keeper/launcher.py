"""The launcher: a small process that forks keepers and deals runs out to them, until its stdin closes.

Runs come in batches, as lines: the number of runs, then each one's RunSpec as JSON, then `go`. Nothing starts
before `go`, so a batch can be sent while its claims are still to be committed. The next number drops a
batch that had no `go`. All of ys that a keeper needs is imported by now, so keepers survive an upgrade.
"""

import gc
import os
import resource
import signal
import socket
import sys
import traceback

from ys.keeper.control import readable
from ys.keeper.keeper import DROP, GO, Keeper

ALONE_UP_TO = 8
"""While no more runs than this are open, each gets a keeper to itself."""
_SHARED = 4
"""How many keepers share the runs beyond those, unless they are full."""
_MOST_RUNS = 128
"""The runs that fill a keeper. Each start copies and closes all of its descriptors, so more slow a burst."""
_FILES_PER_RUN, _OWN_FILES = 10, 20
_PATIENCE = 2


class _Link:
    """The socket to one keeper, which sends a byte back whenever it is done with a run."""

    def __init__(self, end: socket.socket, room: int) -> None:
        self.socket, self.room = end, room
        self.runs, self.in_batch = 0, False


class Launcher:
    """Chooses a keeper for each run."""

    def __init__(self) -> None:
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        files = max(files - _OWN_FILES, _FILES_PER_RUN) if files > 0 else sys.maxsize
        self._most_links, self._shared_room = files, min(files // _FILES_PER_RUN, _MOST_RUNS)
        self._links: list[_Link] = []
        self._alone = True
        self._later: list[bytes] = []
        """The runs for whose keepers there is no descriptor until earlier ones have been let go."""

    def obey(self, line: bytes) -> None:
        """Act on one line of a batch."""
        if line.isdigit():
            self._later.clear()
            self._end_batch(DROP)
            self._alone = int(line) + sum(link.runs for link in self._links) <= ALONE_UP_TO
        elif line != GO:
            self._place(line)
        else:
            self._end_batch(GO)
            while later := self._later:
                self._later = []
                for spec in later:
                    self._place(spec)
                self._end_batch(GO)

    def _place(self, spec: bytes) -> None:
        shared = [] if self._alone else [link for link in self._links if link.room > max(link.runs, 1)]
        if len(shared) < _SHARED and len(self._links) < self._most_links:
            shared = [self._fork(1 if self._alone else self._shared_room)]
        if not shared:
            self._later.append(spec)
            return
        link = min(shared, key=lambda link: link.runs)
        link.runs += 1
        link.in_batch = True
        self._send(link, spec)

    def _end_batch(self, word: bytes) -> None:
        for link in [link for link in self._links if link.in_batch]:
            link.in_batch = False
            self._send(link, word)
        crowded = len(self._links) >= self._most_links
        for link in [link for link in self._links if crowded or not link.runs]:
            self._let_go(link)

    def _send(self, link: _Link, line: bytes) -> None:
        try:
            link.socket.sendall(line + b"\n")
        except OSError as error:  # its runs stay prepared, and are queued again
            print(f"ys: a keeper does not answer: {error}", file=sys.stderr, flush=True)
            self._let_go(link)

    def _let_go(self, link: _Link) -> None:
        """Give a keeper no more runs. It ends with its last one."""
        self._links.remove(link)
        link.socket.close()

    def _fork(self, room: int) -> _Link:
        ours, theirs = socket.socketpair()
        with theirs:
            if not os.fork():
                self._become_keeper(ours, theirs, alone=room == 1)
        ours.settimeout(_PATIENCE)
        self._links.append(link := _Link(ours, room))
        return link

    def _become_keeper(self, ours: socket.socket, theirs: socket.socket, alone: bool) -> None:
        try:
            for each in (ours, *(link.socket for link in self._links)):
                each.close()
            Keeper(theirs, alone).serve()
        except Exception:  # until it has started up, its stderr is the daemon's log
            traceback.print_exc()
        finally:
            os._exit(0)

    def await_input(self) -> None:
        """Wait until stdin can be read, and meanwhile count the runs that end."""
        while True:
            links = {link.socket.fileno(): link for link in self._links}
            ready = readable([0, *links], None)
            for link in (links[each] for each in ready if each):
                try:
                    done = len(link.socket.recv(4096))
                except OSError:
                    done = 0
                link.runs -= done
                if not (done and link.runs):
                    self._let_go(link)
            if 0 in ready:
                return

    def close(self) -> None:
        """Let every keeper go."""
        for link in list(self._links):
            self._let_go(link)


def main(one_by_one: bool = False) -> None:
    """Serve stdin. `one_by_one` is for a daemon of ys 0.1, which sends each run when it is to start."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # leaves no zombies
    gc.freeze()  # so that keepers go on sharing these pages
    launcher, unread = Launcher(), b""
    while True:
        launcher.await_input()
        if not (data := os.read(0, 65536)):
            launcher.close()
            return
        *lines, unread = (unread + data).split(b"\n")
        for line in lines:
            try:
                if not (one_by_one and line.isdigit()):  # a notice of runs to come
                    launcher.obey(line)
                if one_by_one:
                    launcher.obey(GO)
            except OSError as error:  # the run stays prepared, and is queued again
                print(f"ys: cannot start a keeper: {error.strerror}", file=sys.stderr, flush=True)
