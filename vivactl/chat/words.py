"""What the bot says, for a phone's screen."""

from collections.abc import Iterator

from vivactl.text import clean, elapsed
from vivad.model.digest import digest, one_line
from vivad.model.language import colon, commas, notice_text, retold, tr, trn
from vivad.model.report import Report
from vivad.model.report_words import headline
from vivad.protocol.chat import Answered, Outgoing
from vivad.protocol.status import Overview

ROWS = 5  # in each section


def help_words() -> str:
    return "\n".join(
        [
            tr("To answer a question, reply to its message."),
            tr("status: what runs, waits and needs you"),
            tr("report: the last day's work"),
            tr("questions: send the open ones again"),
            tr("run MEMBER in REPOSITORY: TEXT"),
            tr("stop TASK"),
        ]
    )


def status_words(status: Overview) -> str:
    counts = status.counts
    finished = {  # A run may complete, and its task still be held.
        it.task_id: _row(it.task_id, it.title, retold(it.task_state).replace("_", " ")) for it in status.recent
    }
    sections = [
        (
            tr("Needs you"),
            counts.attention,
            [_row(it.task_id, it.title, notice_text(it.kind, it.text)) for it in status.attention],
        ),
        (
            tr("Running"),
            counts.running,
            [_row(it.task_id, it.title, commas((it.member, elapsed(it.started_at)))) for it in status.running],
        ),
        (tr("Waiting"), counts.queued, [_row(it.task_id, it.title, retold(it.waiting)) for it in status.queued]),
        (tr("Finished last"), 0, list(finished.values())),
    ]
    lines = [tr("{running} running, {queued} queued", running=counts.running, queued=counts.queued)]
    lines += [tr("The queue is paused.")] * status.daemon.paused
    return "\n".join([*lines, *(line for section in sections for line in _section(*section))])


def report_words(report: Report) -> str:
    return f"{headline(report)}\n{digest(report)}"


def answered_words(it: Answered) -> str:
    match it.outcome:
        case "answered" if it.waiting:
            return tr("Answered. {task} waits: {reason}", task=it.task_id, reason=retold(it.waiting))
        case "answered":
            return tr("Answered. {task} goes on.", task=it.task_id)
        case "closed":
            return tr("That question of {task} is already answered or closed. Nothing was started.", task=it.task_id)
        case "asked_again":
            return tr("{task} has asked again. Nothing was started: reply to its latest question.", task=it.task_id)
        case "no_question":
            return tr("That message is no open question, so nothing was started. Send “questions” or “help”.")


def outgoing_words(it: Outgoing) -> str:
    if it.kind == "response":
        return clean(it.text)
    if it.more and it.kind == "question":
        return trn(
            "{n} more question is open. Send “questions”.", "{n} more questions are open. Send “questions”.", it.more
        )
    if it.more:
        return trn("{n} more thing needs you. Send “report”.", "{n} more things need you. Send “report”.", it.more)
    asks = it.kind == "question"
    heading = tr("{member} asks", member=it.member) if asks else tr("Needs you")
    about = " · ".join(filter(None, (heading, it.task_id, one_line(it.title or "", 80))))
    # Each line is marked, so that an agent's words cannot pass for Viva's own.
    quoted = (f"│ {line}" for line in notice_text(it.kind, it.text).splitlines())
    step = tr("Reply to this message to answer.") if asks else f"→ {one_line(retold(it.hint), 400)}"
    return clean("\n".join([about, *quoted, step]))


def _section(heading: str, total: int, rows: list[str]) -> Iterator[str]:
    if rows:
        yield from ("", heading, *rows[:ROWS])
    if total > ROWS:
        yield "· " + tr("and {n} more", n=total - ROWS)


def _row(id: str | None, title: str | None, note: str) -> str:
    return colon(f"· {id} {one_line(title or '', 50)}", one_line(note, 100)) if id else f"· {one_line(note, 140)}"
