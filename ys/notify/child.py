"""Running the program that does a channel's sending."""

import subprocess

from ys.system import processes


def run_bounded(argv: list[str], stdin: str, timeout: float) -> subprocess.CompletedProcess[str]:
    """Run a program as `subprocess.run` does, but on a timeout also end whatever it started."""
    pipe = subprocess.PIPE
    with subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, errors="replace", cwd="/") as child:
        try:
            stdout, stderr = child.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            processes.stop([processes.identity(child.pid)], grace=0)
            raise
    return subprocess.CompletedProcess(argv, child.returncode, stdout, stderr)
