"""What the server tells an agent about making schedules."""

INSTRUCTIONS = (
    "ys schedules commands and agent tasks on this computer, and catches up after sleep. Use it when the "
    "user wants something done later or regularly. Check a timing with preview_schedule, and confirm with "
    "the user before you save. Only the user can approve a proposal: never run `ys approve` yourself, and "
    "do not get around it with the `ys` command or its files."
)

WALKTHROUGH = """\
Help me set up a schedule with the ys tools. Ask only for what I have not said, and go in this order.

1. The work. Prefer `command` or `argv` when no judgement is needed. A `prompt` goes to a fresh agent that \
has not seen this conversation and cannot ask anything, so write it to stand alone and say what the answer \
should hold. Give `cwd` as a full path, or it will not run in this project. Call list_schedules, in case \
the schedule exists already.
2. The timing. Choose the plainest that fits: `at` or `in` for once; `daily`, `weekly` or `monthly` for the \
calendar; `every` for an interval; `cron` or `rrule` for the rest. If a late run would be useless or \
harmful after the computer has slept, set `if_missed` to skip.
3. The time zone. Leave `tz` out if the time should follow me when I travel. Set it if the time belongs to a \
place, as a meeting or a market does. Call preview_schedule and check its times.
4. The tools. A scheduled agent may only read. Add the least that the task needs to `allow_tool`: \
'shell:git log' rather than 'shell', and `worktree` along with 'write'. Secrets go in an `env_file`, never \
in `env` or the prompt.
5. My confirmation. Show me what will run, where, with which tools, and the next three times with their \
zone. Call create_schedule only after I agree.
6. The result. If its status is 'proposed', tell me that nothing is scheduled until I run `ys approve`. \
Otherwise, if `daemon_synced` is false, pass its message on.
"""
