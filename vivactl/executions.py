"""How executions are printed."""

from pathlib import PurePath

from vivactl.scope import none_of
from vivactl.text import details, elapsed, say, table, when
from vivad.model.accounting import Accounting
from vivad.model.allowed import SandboxView
from vivad.model.check import CheckResult
from vivad.model.feedback import Review
from vivad.model.language import colon, commas, names, retold, tr, trc, trn
from vivad.model.wording import dollars, size_of_change
from vivad.model.work import Output
from vivad.protocol.execution import ExecutionView


def print_executions(executions: list[ExecutionView]) -> None:
    rows = (
        (e.id, e.task_id, e.member, retold(e.verdict), when(e.started_at), _took(e), dollars(e.cost_usd), e.title)
        for e in executions
    )
    table(
        rows,
        ("id", tr("task"), tr("member"), tr("status"), tr("started"), tr("took"), tr("cost"), tr("title")),
        "" if executions else none_of("executions"),
    )


def print_execution(execution: ExecutionView) -> None:
    location, request, usage = execution.work_location, execution.request, execution.usage
    style = "green" if execution.success else "red" if execution.settled else "cyan"
    say(f"{execution.id}  {retold(execution.verdict)}", style)
    engine = " ".join(filter(None, (execution.engine.id, execution.engine.model)))
    since = None if execution.settled else execution.silent_since
    silent = since and tr("out of reach since {time}", time=when(since))
    mode = trc("mode", "write") if location.mode == "write" else trc("mode", "read_only")
    cost, round = execution.cost_usd, execution.round
    tokens = ", ".join(f"{n:,} {name.removesuffix('_tokens')}" for name, n in (usage or {}).items() if n)
    grant = f", on grant {request.grant_id}" if request.grant_id else ""
    details(
        {
            tr("Task"): f"{execution.task_id}  {execution.title}",
            tr("Member"): f"{execution.member} ({execution.role}, {engine})",
            tr("Asked by"): f"{request.kind} {request.id}{grant}" if request.kind != "user" else None,
            tr("Round"): round and tr("{n}, on the order of {id}", n=round.number, id=execution.order),
            tr("Machine"): execution.machine and commas((execution.machine, silent)),
            tr("Where"): str(location.cwd),
            tr("Branch"): location.branch,
            tr("Mode"): commas((mode, tr("unconfined") if execution.sandbox == "none" else execution.sandbox)),
            tr("Time"): commas((when(execution.started_at), _took(execution))),
            tr("Cost"): None if cost is None else tr("{cost} (estimate)", cost=dollars(cost)),
            tr("Limit"): _limit_text(execution.accounting),
            tr("Tokens"): tokens,
            tr("Why"): retold(execution.detail),
            tr("Refused"): ", ".join(execution.refused_hosts),
            tr("Question"): execution.question,
            tr("Evidence"): evidence_text(execution.evidence),
            tr("Check"): _check_text(execution.check),
            tr("Review"): execution.review and review_text(execution.review),
            tr("Summary"): execution.summary,
        }
    )


def review_text(review: Review) -> str:
    conclusion = {"pass": trc("review", "pass"), "changes": trc("review", "changes"), None: tr("no conclusion")}
    verdict = tr("{conclusion} on {id}", conclusion=conclusion[review.conclusion], id=review.commits[0][:8])
    return colon(verdict, review.text) if review.text else verdict


def print_allowed(allowed: SandboxView) -> None:
    def paths(access: str) -> str:
        return "\n".join(sorted(path for path, given in allowed.paths.items() if given == access != around(path)))

    def around(path: str) -> str | None:
        return next(filter(None, (allowed.paths.get(str(parent)) for parent in PurePath(path).parents)), None)

    details(
        {
            "Write": paths("write") if allowed.sandboxed else "All that you can: it ran unconfined.",
            "Read": paths("read"),
            "Its own": paths("private"),
            "Hidden": paths("hide"),
            "Settings": ", ".join(allowed.settings),
            "Network": allowed.network,
            "Hosts": " ".join(allowed.hosts),
            "Sockets": "\n".join(allowed.sockets),
            "Variables": " ".join(allowed.env),
        }
    )


def evidence_text(outputs: list[Output]) -> str:
    if len(outputs) == 1:
        return _output_text(outputs[0])
    return "\n".join(colon(each.variant or each.repository, _output_text(each)) for each in outputs)


def _output_text(evidence: Output) -> str:
    notes = [retold(note) for note in (evidence.note, evidence.base_note) if note]
    if not evidence.changed:
        return "\n".join([tr("It changed nothing.") if evidence.changed is False else tr("Unknown."), *notes])
    stat = size_of_change(evidence.files_changed, evidence.insertions, evidence.deletions)
    commits = trn("{n:,} commit", "{n:,} commits", evidence.commits_total)
    lines = [colon(commits, stat) if evidence.commits_total else tr("No commit.")]
    lines += [f"  {commit.id[:8]} {commit.subject}" for commit in evidence.commits[:10]]
    if evidence.uncommitted:
        lines.append(colon(tr("{n} uncommitted", n=evidence.uncommitted_total), names(evidence.uncommitted[:10])))
    return "\n".join(lines + notes)


def _limit_text(accounting: Accounting) -> str | None:
    if accounting.limit_usd is None:
        return None
    enforced = tr("enforced live") if accounting.enforced == "live" else tr("enforced between runs")
    return commas((f"${accounting.limit_usd:g}", enforced, tr("exceeded") if accounting.exceeded else None))


def _check_text(check: CheckResult | None) -> str | None:
    if check is None:
        return None
    if check.passed is False:
        return colon(trc("check", "failed"), f"{check.command}\n{check.output_tail or ''}")
    return colon(trc("check", "passed") if check.passed else trc("check", "not run"), check.command)


def _took(execution: ExecutionView) -> str:
    return elapsed(execution.started_at, execution.finished_at)
