"""The command line inside the test's own process, for tables of cases that a process each would make slow."""

import json
import os
from contextlib import chdir
from unittest.mock import patch

from click.testing import CliRunner

from ys.cli.main import cli
from ys.errors import Refused


def call(ys, *arguments, env=None):
    """Click's result of `ys ARGUMENTS` in the driver's home. A refusal is its `exception`."""
    with patch.dict(os.environ, ys.env | (env or {}), clear=True), chdir(ys.work):
        return CliRunner().invoke(cli, list(map(str, arguments)))


def document(ys, *arguments, env=None):
    words = list(arguments)
    words.insert(words.index("--") if "--" in words else len(words), "--json")
    result = call(ys, *words, env=env)
    assert result.exit_code == 0, (result.output, result.exception)
    return json.loads(result.stdout)


def refusal(ys, *arguments, env=None):
    """The message with which it is refused."""
    result = call(ys, *arguments, env=env)
    assert isinstance(result.exception, Refused) or result.exit_code == 2, (result.output, result.exception)
    return str(result.exception) if isinstance(result.exception, Refused) else result.stderr
