import os
from contextlib import chdir
from unittest.mock import patch

import pytest

from ys.mcp.server import answer


@pytest.fixture
def tool(ys):
    """Call a tool as the server does, but in this process. A tool error is raised as Refused."""

    def call(name, /, **arguments):
        with patch.dict(os.environ, ys.env, clear=True), chdir(ys.work):
            return answer(ys.home, name, arguments)

    return call
