"""Appended by .ci/pythons to an installed ys/__init__.py, to make each warning an error in all its processes.

The warning is logged as well, since a runner has no stderr, and an error in a finalizer is ignored.
"""

import os
import sys
import warnings

# Under -S, as in a runner, sys.prefix may be that of the base installation.
_LOG = os.path.join(os.path.dirname(os.path.dirname(sys.executable)), "warnings.log")
_COMMAND = " ".join(sys.orig_argv[1:])[:120]


def _fail(
    message, category, filename, lineno, file=None, line=None, *, log=_LOG, command=_COMMAND, open=open
):
    with open(log, "a", encoding="utf-8") as stream:  # the defaults outlast the interpreter's shutdown
        stream.write(f"{filename}:{lineno}: {category.__name__}: {message} (in {command})\n")
    raise message


warnings.simplefilter("always")
warnings.showwarning = _fail
