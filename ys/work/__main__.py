"""The worker: the program that a runner starts for anything more than a plain command.

It reads its assignment as JSON on stdin, and leaves its Outcome in the run's `report.json`.
"""

import json
import sys
from dataclasses import asdict

from ys.core.errors import Refused
from ys.core.fields import validated
from ys.core.job import CommandTarget, Job
from ys.core.outcome import Outcome
from ys.store.config import load_config
from ys.store.home import Home
from ys.system.programs import CannotStart
from ys.work import command
from ys.work.assignment import Assignment
from ys.work.place import with_env_file


def perform(task: Assignment) -> Outcome:
    assert isinstance(task.job.target, CommandTarget)
    command.become(task.job.target, task)


def main() -> None:
    order = json.load(sys.stdin)
    home = Home(order["home"])
    try:
        job = validated(Job, order["job"])
        env = with_env_file(job, order["env"])
        config = load_config(home).config
        outcome = perform(
            Assignment(
                order["id"],
                order["name"],
                job,
                home,
                config,
                order["cwd"],
                env,
                order["person"],
                order["approved"],
            )
        )
    except (Refused, CannotStart) as error:
        outcome = Outcome("refused", str(error))
    (home.runs / order["id"] / "report.json").write_text(json.dumps(asdict(outcome)))
    sys.exit(outcome.status != "succeeded")


main()
