"""A name for a cron job that its owner will recognise."""

import re
from os.path import basename, splitext

from ys.core.crontab import CronJob

_LONGEST, _MOST_WORDS = 40, 5
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")
# Commands that only prepare for the one that does the work.
PREPARING = re.compile(r"cd|test|\[\[?|\.|source|export|sleep|set|umask|command|if|:")
WRAPPER = re.compile(
    r"nice|ionice|flock|timeout|env|nohup|chronic|cronic|run-one|sudo|exec|time|then|caffeinate"
    r"|(ba|z|da)?sh|python[\d.]*|perl|php[\d.]*|ruby|node"
)
# An option, a variable, a number or a lock file.
_SETTING = re.compile(r"-.*|\w+=.*|[\d.]+[smhd]?|.*(\.lock|\.lck|\.lockfile|\.pid|/lock/.*)", re.S)


def name_for(job: CronJob) -> str:
    """The short comment above the job, or else its program and subcommand."""
    return _from_comment(job.comment or "") or _from_command(job.settings["target"]["command"]) or "job"


def _from_comment(comment: str) -> str:
    if re.search(r"[*@=|/]|\bdom\b|^\W", comment, re.I):  # a job that is switched off, a legend or a rule
        return ""
    words = re.findall(r"\w+", comment.replace("'", "").lower())
    name = "-".join(words)
    return name if len(words) <= _MOST_WORDS and len(name) <= _LONGEST else ""


def _from_command(command: str) -> str:
    fallback = ""
    for part in re.split(r"&&|\|\||[;|(){}]\s|^[({]", command[:1000]):
        words = [re.sub(r"[\"']", "", word) for word in _WORD.findall(part)]
        fallback = fallback or _slug(basename(words[0]) if words and "=" not in words[0] else "")
        while words and (WRAPPER.fullmatch(basename(words[0])) or _SETTING.fullmatch(words[0])):
            option, *words = words
            if re.fullmatch(r"-l?c", option) and words:  # a shell's line
                words = words[0].split() + words[1:]
        if words and not PREPARING.fullmatch(words[0]):
            subcommand = [word for word in words[1:2] if re.fullmatch(r"[a-z][a-z-]{1,15}", word)]
            return _slug("-".join([splitext(basename(words[0]))[0], *subcommand]))
    return fallback


def _slug(text: str) -> str:
    return "-".join(re.findall(r"\w+", text))[:_LONGEST].rstrip("-")
