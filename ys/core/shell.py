"""Reading a line of a POSIX shell without running it. This is for warnings, so odd syntax is no error."""

import re
from collections.abc import Iterator
from itertools import dropwhile
from os.path import basename
from typing import NamedTuple

_OPERATOR = re.compile(r"&&|\|\||\|&|;;?&|;;|&>>?|\d{0,2}(?:<<[<-]?|[<>]&|>[>|]|<>|[<>])|[;&|()\n]")
_BLANK = re.compile(r"(?:[ \t]|\\\n)*(?:#.*)?")
_SPECIAL = re.compile(r"""\\.|\$[({]|[`"'(){}; \t\n&|<>]""", re.DOTALL)
_CLOSERS = {"$(": ")", "${": "}", "`": "`", '"': '"'}
_QUOTED = re.compile(r"""'([^']*)'|"((?:\\.|[^"\\])*+)"|\\(.)""", re.DOTALL)
_OPENING = {"{", "if", "for", "while", "until", "case"}
_CLOSING = {"}", "fi", "done", "esac"}
_JOINING = {"then", "elif", "else", "do"}
_TESTS = {"[", "[[", "test", "expr", "grep", "pgrep", "pidof", "mountpoint", "ping", "on_ac_power", "which"}


class Command(NamedTuple):
    """One simple command of a line."""

    words: list[str]
    """Without their quotes, and without redirections."""
    files: list[str]
    """What it redirects to or from."""
    end: str
    """The operator that follows it."""
    depth: int
    """How many groups, loops and conditionals are around it."""


def unquoted(word: str) -> str:
    """Remove a word's quotes and escapes. Nothing is expanded."""

    def content(found: re.Match[str]) -> str:
        if found[2] is not None:
            return re.sub(r'\\\n|\\([$`"\\])', lambda escape: escape[1] or "", found[2])
        return found[1] if found[1] is not None else found[3].replace("\n", "")

    return _QUOTED.sub(content, word)


def _word_end(line: str, at: int) -> int:
    """Return where the word that starts at `at` ends, past any quotes and substitutions in it."""
    closers: list[str] = []
    if line.startswith("((", at):  # arithmetic
        closers, at = [")", ")"], at + 2
    while found := _SPECIAL.search(line, at):
        mark, at, closer = found[0], found.end(), closers[-1] if closers else None
        if mark == closer:
            closers.pop()
        elif mark == "'" and closer != '"':
            at = line.find("'", at) + 1 or len(line)
        elif mark in _CLOSERS or (mark, closer) == ("(", ")"):
            closers.append(_CLOSERS.get(mark, ")"))
        elif not closer and mark in "(); \t\n&|<>":
            return found.start()
    return len(line)


def _tokens(line: str) -> Iterator[tuple[str, bool]]:
    """Yield each word and operator, and whether it is an operator. Skip comments and here-documents."""
    at, previous = 0, ""
    delimiters: list[str] = []
    while (blank := _BLANK.match(line, at)) and (start := blank.end()) < len(line):
        operator = None if line.startswith("((", start) else _OPERATOR.match(line, start)
        at = operator.end() if operator else _word_end(line, start)
        token = line[start:at]
        yield token, bool(operator)
        if previous in ("<<", "<<-"):
            delimiters.append(unquoted(token))
        while token == "\n" and delimiters:
            last = re.compile(rf"^\t*{re.escape(delimiters.pop(0))}$", re.MULTILINE).search(line, at)
            at = last.end() if last else len(line)
        previous = token


def commands(line: str, redirects_both: bool = True) -> Iterator[Command]:
    """Split a line into its simple commands. Unless `redirects_both`, `&>` ends one, as it does in dash."""
    words: list[str] = []
    files: list[str] = []
    groups: list[str] = []
    redirected = False
    for token, is_operator in _tokens(line):
        if not is_operator:
            if redirected or words or token not in _OPENING | _CLOSING | _JOINING:
                (files if redirected else words).append(unquoted(token))
            elif token in _OPENING:
                groups.append(token)
            elif token in _CLOSING:
                del groups[-1:]
        elif token == "(":
            groups.append(token)
        elif not re.search("[<>]", token) or (token.startswith("&>") and not redirects_both):
            closes = token == ")" and groups[-1:] == ["("]
            end = ";" if token == ")" and not closes else token[:2]  # a lone one ends a pattern of `case`
            if words or end != "\n":
                yield Command(words, files, end, len(groups))
                words, files = [], []
            if closes:
                groups.pop()
        redirected = is_operator and bool(re.search("[<>]", token))
    yield Command(words, files, "", len(groups))


def program_words(words: list[str]) -> list[str]:
    """Return a command's words from its program on, without the assignments before it."""
    return list(dropwhile(re.compile(r"\w+=|!$").match, words))


def leaves_background_job(line: list[Command]) -> bool:
    """Whether a command is started with `&`, and no `wait` of the same shell follows that may be for it."""
    deepest: list[int] = []  # for each command not waited for, the greatest depth up to it
    for command in line:
        if command.words[:1] == ["wait"]:
            del deepest[-1 if command.words[1:] == ["$!"] else 0 :]
        if command.end == "&":
            deepest.append(max([command.depth, *deepest[-1:]]))
        elif command.end == ")" and deepest and deepest[-1] >= command.depth:
            return True
    return bool(deepest)


def _is_test(words: list[str]) -> bool:
    if not words:
        return False
    return basename(words[0]) in _TESTS or words[0].startswith("((") or words[:2] == ["command", "-v"]


def fails_when_test_is_false(line: str) -> bool:
    """Whether the line's exit code can be that of a test which only decides if the work is to be done."""
    if "&&" not in line and "||" not in line:
        return False
    depth = None  # of the `TEST && …` whose exit code would be the line's, if there is one
    handled = False  # whether a further command would replace that exit code
    after_test = False  # whether the command follows `TEST ||`
    for command in commands(line):
        words = program_words(command.words)
        if after_test and words == ["exit"]:
            return True
        is_test = _is_test(words)
        after_test = is_test and command.end == "||"
        if words and handled:
            depth, handled = None, False
        if depth is None:
            depth = command.depth if is_test and command.end == "&&" else None
        elif command.depth <= depth:
            handled |= command.end in (";", "\n", "||", "&") or (command.end == "|" and command.depth < depth)
            depth = command.depth
    return depth is not None


def expands(written: str) -> bool:
    """Whether a shell would replace a `$`, a backquote or a `~` in this value of an assignment."""
    # Quoted text becomes a percent sign, but for what double quotes leave active.
    active = _QUOTED.sub(lambda found: "%" + re.sub(r"(?s)\\.|~", "%", found[2] or "") + "%", written)
    return bool(re.search(r"`|\$[\w{(@*#?$!-]|(?:^|:)~(?:[\w.-]*/|[:\s]|$)", active, re.ASCII))


def assigned_value(written: str) -> str | None:
    """Return what a shell assigns for `NAME=` and this text, or None if it expands or runs any of it."""
    end = _word_end(f"={written}", 0) - 1
    if expands(written[:end]) or not re.fullmatch(r"(?:[ \t]+(?:#.*)?)?\n?", written[end:]):
        return None
    if re.search(r"""["'\\]""", _QUOTED.sub("", written[:end])):  # a quote is left open
        return None
    return unquoted(written[:end])
