"""From an agent's report and exit code to an outcome. Success needs both to say so."""

from ys.agents.adapter import Report
from ys.agents.failure import LONGEST_RETRY_AFTER, AgentFailure
from ys.core.enums import Status
from ys.core.result import RunResult
from ys.text import compact, printable, shorten

LONGEST_ANSWER = 256 * 1024


def judge(report: Report, exit_code: int | None, *, stopped: bool, login: str) -> RunResult:
    name = report.task.agent
    failure = _failure(report, exit_code, stopped)
    details = {
        "agent": name,
        "failure": failure and failure.kind,
        "answer": shorten(report.answer.strip(), LONGEST_ANSWER) or None,
        "cost_usd": None if report.cost is None else round(report.cost, 6),
        "tokens": report.tokens or None,
        "denied": report.denied[:20],
    }
    if not failure:
        if not report.denied:
            return RunResult(Status.SUCCEEDED, exit_code=exit_code, details=details)
        more = f" and {len(report.denied) - 1} more" if report.denied[1:] else ""
        reason = f"{name} was refused a tool: {report.denied[0]}{more}. Allow it with --allow-tool."
        return RunResult(Status.DENIED, reason, exit_code=exit_code, details=details)

    words = shorten(printable(failure.message[:2000]).strip().rstrip("."), 300) or "It gave no reason"
    reason, retry = f"{name} failed: {words}.", failure.kind == "passing"
    if failure.kind == "login":
        reason = f"{name} could not log in: {words}. Run `{login}`, or check its key."
    elif failure.wait:
        reason += f" The API asks for a wait of {compact(failure.wait, 2)}."
        retry = retry and failure.wait < LONGEST_RETRY_AFTER
    return RunResult(Status.FAILED, reason, retry, failure.wait if retry else None, exit_code, details)


def _failure(report: Report, exit_code: int | None, stopped: bool) -> AgentFailure | None:
    if stopped and (exit_code or not report.final or report.failure):
        return AgentFailure("other", "It was stopped")
    if report.failure:
        return report.failure
    if exit_code or not report.final:
        code = exit_code or 0
        how = f"It was killed by signal {-code}" if code < 0 else f"It exited with code {code}"
        how += "" if report.final else " and no final report"
        return AgentFailure("other", f"{how}: {' '.join(report.remarks)}" if report.remarks else how)
    if not (report.answer.strip() or report.used_tools or report.denied):
        return AgentFailure("other", "It did nothing and gave no answer")
    return None
