"""`ys completion`. Click finds the candidates; its own scripts would split a name at a space or a comma."""

import re
import shlex

import click
from click.shell_completion import ShellComplete

from ys.cli.options import FLAGS
from ys.text import printable

# Each script asks `ys completion SHELL --answer`, on this host, and offers files if that has no candidate.
_SCRIPTS = {
    "bash": r"""
_ys() {
    local candidate
    COMPREPLY=()
    while IFS= read -r candidate; do
        COMPREPLY+=("$candidate")
    done < <(YS_HOST= command ys completion bash --answer -- "${COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null)
}
complete -o default -F _ys ys
""",
    "zsh": r"""
#compdef ys
_ys() {
    local -a candidates
    candidates=(${(f)"$(YS_HOST= command ys completion zsh --answer -- \
        "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)"})
    _describe ys candidates -M 'm:{[:lower:][:upper:]}={[:upper:][:lower:]}' || _files
}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then _ys "$@"; else compdef _ys ys; fi
""",
    "fish": r"""
function __ys_candidates
    set -l words (commandline -opc)
    set -l typed (commandline -ct | string unescape)
    set -e words[1]
    env YS_HOST= ys completion fish --answer -- $words "$typed" 2>/dev/null | string match -e ''
    or __fish_complete_path "$typed"
end
complete --command ys --no-files --arguments '(__ys_candidates)'
""",
}


@click.command()
@click.argument("shell", type=click.Choice(list(_SCRIPTS)))
@click.option("--answer", is_flag=True, hidden=True)
@click.argument("words", nargs=-1, metavar="")
def completion(shell: str, answer: bool, words: tuple[str, ...]) -> None:
    """Print the script that completes commands, flags and schedule names. To load it:

    \b
      eval "$(ys completion bash)"    # in ~/.bashrc
      eval "$(ys completion zsh)"     # in ~/.zshrc, after compinit
      ys completion fish > ~/.config/fish/completions/ys.fish
    """
    if answer != bool(words):
        raise click.UsageError("Give only the name of a shell.")
    if not answer:
        lines = [_SCRIPTS[shell].strip()]
    elif shell == "bash":
        lines = _for_bash(words[0], words[-1])
    elif shell == "zsh":
        lines = [
            re.sub(r"[\\:]", r"\\\g<0>", word) + (f":{summary}" if summary else "")
            for word, summary in _candidates(list(words))
        ]
    else:
        lines = [f"{word}\t{summary}" for word, summary in _candidates(list(words))]
    for line in lines:
        click.echo(line)


def _candidates(words: list[str]) -> list[tuple[str, str]]:
    """List what the last word may become, each with its summary."""
    *before, typed = words
    lead = ""
    if typed.startswith("--") and "=" in typed:
        option, _, typed = typed.partition("=")
        before, lead = [*before, option], f"{option}="
    root = click.get_current_context().find_root().command
    items = ShellComplete(root, {}, "ys", "").get_completions(before, typed)
    found = [(item.value, item.help or "") for item in items if item.type == "plain"]
    if not found and before and (flag := FLAGS.get(before[-1].removeprefix("--"))):
        choices = flag.choices or [word for word in flag.metavar.split("|") if word.islower()]
        found = [(choice, "") for choice in choices if choice.startswith(typed)]
    return [(lead + word, printable(summary)) for word, summary in found if printable(word) == word]


def _for_bash(line: str, replaced: str) -> list[str]:
    """List candidates for bash, which puts each as it is in place of a word's end after a quote, : or =."""
    kept, quote = _split(line.removesuffix(replaced))
    return [
        _escaped(word[len(kept[-1]) :], quote)
        for word, _ in _candidates(_split(line)[0][1:] or [""])
        if word.startswith(kept[-1])
    ]


def _split(line: str) -> tuple[list[str], str]:
    """Split an unfinished line into words, the last perhaps empty, and the quote that is still open."""
    for quote in ("", "'", '"'):
        try:
            *before, last = shlex.split(f"{line}.{quote}")
        except ValueError:
            continue
        return [*before, last[:-1]], quote
    return [""], ""


def _escaped(text: str, quote: str) -> str:
    if not quote:
        return re.sub(r"[^\w@%+=:,./\x80-\U0010ffff-]", r"\\\g<0>", text)
    if quote == "'":
        inside = text.replace("'", r"'\''")
    else:
        inside = re.sub(r'[\\"$`]', r"\\\g<0>", text).replace("!", r'"\!"')
    return inside + quote if inside.endswith(quote) else inside  # else bash closes it
