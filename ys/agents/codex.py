"""Codex. It reads files by running commands, so what holds it is its sandbox, not a list of tools."""

import json
import re
from collections.abc import Callable

from ys.agents.adapter import LONG_WAIT, Adapter, AgentFailure, Launch, Report, Setting, api_failure, option
from ys.agents.events import at, items, text, total
from ys.agents.task import Task, grants
from ys.errors import Refused
from ys.text import quoted

# A command that the sandbox stops at once leaves no event, and no event has a Retry-After. The log has both.
LOG = (
    "error,codex_sandboxing::violation=warn,codex_core::responses_retry=warn,codex_http_client::client=debug,"
    "codex_otel.log_only[{tool_result_seq}]=info"
)
_VIOLATION = re.compile(r"recorded sandbox violation: resource=(\w+)(?:.*? reason=(\w+))?")
_MERE_GUESSES = ("permission_denied", "policy_denied", "failed_to_write_file")
"""Codex logs these for any failed command that prints "permission denied", "sandbox" or the like."""
_REJECTION = re.compile(r"tools::router: error=(.*(?:reject|approval|blocked).*)", re.IGNORECASE)
_RETRY = re.compile(r"responses_retry: .* delay=(\d{1,9}(?:\.\d+)?)s(?:.* http_status_code=(\d{3}))?")
_HEADER = re.compile(r'/responses\S* status=(\d{3}) .*"retry-after": "(\d{1,9})"')
_WALL = "(?:Read-only file system|Operation not permitted)"  # what the sandbox gives on Linux and on macOS
_WALLED_IN = re.compile(
    rf"\A(?:bwrap|sandbox-exec): |^zsh:\d+: (?i:{_WALL}): |^\w+Error: \[Errno \d+\] {_WALL}"
    r"|^(?:Error: )?E(?:PERM|ROFS): "
    # The sandbox allows all reading, so it is not what stopped a program that only reads.
    rf"|^(?!(?:find: [^\s:]*/|(?:ls|du|cat|grep|rg): ).*not permitted)\S+: .*: {_WALL}$",
    re.MULTILINE,
)
_OFFLINE = re.compile(
    r"Could(n't| not) (resolve|connect)|Failed to connect|error connecting to|Network is unreachable"
    r"|failure in name resolution|EAI_AGAIN|ENOTFOUND"
)


def launch(task: Task, setting: Setting) -> Launch:
    may = grants(task)
    if may.commands:
        raise Refused(
            f"codex cannot be held to single commands such as {quoted(may.commands[0])}. It runs any command "
            "that only reads; --allow-tool shell also lets commands write in the folder and use the network."
        )
    config: dict[str, object] = {
        "approval_policy": "never",
        "web_search": "live" if may.web else "disabled",
        "sandbox_workspace_write.network_access": may.shell,
        "sandbox_workspace_write.writable_roots": [],
        **{f"shell_environment_policy.set.{name}": value for name, value in setting.marks.items()},
        **({"model_reasoning_effort": task.effort} if task.effort else {}),
    }
    off = ("unbounded_connection_retries", "apps", "plugins", "browser_use", "computer_use")
    arguments = [
        *("exec", "--json", "--skip-git-repo-check"),
        "--ignore-rules",  # a command that a rule allows runs outside the sandbox
        *("--sandbox", "workspace-write" if may.write or may.shell else "read-only"),
        # Unlike --disable, this spelling is no error in a release that lacks the feature.
        *(part for feature in off for part in ("-c", f"features.{feature}=false")),
        *(part for key, value in config.items() for part in ("-c", f"{key}={json.dumps(value)}")),
        *option("--model", task.model),
        "-",
    ]
    return Launch(arguments, {"RUST_LOG": LOG})


class CodexReport(Report):
    def __init__(self, task: Task, log: Callable[[str], None]) -> None:
        super().__init__(task, log)
        self._suspected = False
        """Whether Codex guesses that its sandbox stopped the command whose output it logs next."""
        self._in_output = False

    def event(self, event: object) -> None:
        match text(event, "type"):
            case "thread.started":
                self.session = text(event, "thread_id")
            case "item.started" if text(event, "item.type") == "command_execution":
                self.tool("shell", text(event, "item.command"))
            case "item.completed":
                self._item(at(event, "item"))
            case "error":
                self.note("error", text(event, "message"))
            case "turn.completed":
                self.final = True
                self.count(total(event, "usage.input_tokens"), total(event, "usage.output_tokens"))
            case "turn.failed":
                self.final, self.failure = True, api_failure(text(event, "error.message"))

    def _item(self, item: object) -> None:
        failed = text(item, "status") in ("failed", "declined")
        match text(item, "type"):
            case "agent_message":
                self.answer = text(item, "text")
                self.say(self.answer)
            case "command_execution":
                output = text(item, "aggregated_output")
                offline = failed and "shell" not in self.task.tools and _OFFLINE.search(output)
                if offline or _WALLED_IN.search(output) or text(item, "status") == "declined":
                    self.deny("shell", text(item, "command"))
                elif failed:
                    self.note("error", output[-300:])
            case "file_change":
                paths = ", ".join(text(change, "path") for change in items(item, "changes"))
                (self.deny if failed else self.tool)("write", paths)
            case "mcp_tool_call":
                name, error = f"{text(item, 'server')}.{text(item, 'tool')}", text(item, "error.message")
                self.tool(name, error)
                if re.search("approval|reject|cancelled", error):
                    self.deny(name)
            case "web_search":
                self.tool("web", text(item, "query"))
            case "error":
                self.note("warning", text(item, "message"))

    def stderr(self, line: str) -> None:
        if self._in_output or 'event.name="codex.tool_result"' in line:
            self._logged_output(line)
        elif found := _VIOLATION.search(line):
            if found[1] == "filesystem" and found[2] in _MERE_GUESSES:
                self._suspected = True
            else:
                self.deny("shell", f"the sandbox blocked its use of the {found[1]}")
        elif found := _REJECTION.search(line):
            self.deny(found[1])
        elif found := _RETRY.search(line):
            self._waiting(float(found[1]), found[2])
        elif found := _HEADER.search(line):
            self._waiting(float(found[2]), found[1])
        elif not re.search("responses_retry|codex_http_client", line):  # headers may hold cookies
            self.remark(line)

    def _logged_output(self, line: str) -> None:
        """One line of a tool's result, which the log spreads over several and ends with a timestamp."""
        if self._suspected and _WALLED_IN.search(line):
            self.deny("shell", line)
        self._in_output = " event.timestamp=" not in line
        self._suspected &= self._in_output

    def _waiting(self, seconds: float, status: str | None) -> None:
        """Its short retries are few, and are also how it falls back from WebSockets to HTTP."""
        failure = (
            api_failure(f"API error {status}", int(status))
            if status
            else AgentFailure("passing", "API error")
        )
        if seconds > LONG_WAIT and failure.kind == "passing":
            self.retrying(failure, round(seconds), enough=True)


ADAPTER = Adapter(launch, CodexReport, ("model", "effort", "tools"), ("resume",), "codex login")
