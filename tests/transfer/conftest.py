import json

import pytest
from click.testing import CliRunner

from ys.cli.failure import explain
from ys.cli.main import cli
from ys.core.errors import Refused


class InProcess:
    """`ys schedule …` without the cost of a process, in the home and environment of the `ys` fixture."""

    def __init__(self, ys):
        self.env = ys.env

    def __call__(self, *arguments, input=b"", code=0, home=None):
        """Returns stdout, and stderr with the error if there is one."""
        env = self.env | ({"YS_HOME": str(home)} if home else {})
        result = CliRunner().invoke(cli, ["schedule", *map(str, arguments)], input=input, env=env)
        error = result.exception
        if isinstance(error, Refused):
            assert error.exit_code == code, explain(error)
            return result.stdout, result.stderr + explain(error)
        if error and not isinstance(error, SystemExit):
            raise error
        assert result.exit_code == code, result.output
        return result.stdout, result.stderr

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options)[0])


@pytest.fixture
def schedule(ys):
    return InProcess(ys)
