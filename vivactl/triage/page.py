"""What is shown of one task, as styled lines. Others' words stand behind a bar, so they cannot pass for Viva's."""

from collections.abc import Iterator

from vivactl.client import Refusal, ask
from vivactl.patches import patch_lines
from vivactl.text import cell, clean, fold
from vivad.model.language import commas, padded, retold, tr, trc
from vivad.model.redaction import redact
from vivad.model.report import Entry
from vivad.model.report_words import Line, check_words, facts, in_repository, review_words, standing_words, why_words
from vivad.model.standing import flag_words, held_words
from vivad.model.wording import size_of_change
from vivad.protocol.worktree import DIFF, DiffRequest

QUOTED_LINES = 12
_LABEL = 9


def heading(entry: Entry) -> str:
    return f"{entry.id}  {retold(entry.state.replace('_', ' '))}  {cell(entry.title)}"


def account(entry: Entry, columns: int) -> list[Line]:
    """Summary, evidence and flags."""
    return [(line, style) for text, style in _account(entry) for line in fold(text, columns, _LABEL)]


def diff(entry: Entry) -> list[Line]:
    if not any(change.files_changed for change in entry.changes):
        return []
    try:
        patches = ask(DIFF, DiffRequest(entry.task_id, entry.variant))
    except Refusal as refusal:
        return [(tr("No diff: {why}", why=cell(retold(refusal.message))), "red")]
    for each in patches:
        each.patch = redact(each.patch)
    return [line for each in patches for line in patch_lines(each)]


def _account(entry: Entry) -> Iterator[Line]:
    yield from _said(tr("Run"), [commas((entry.member, retold(entry.verdict), *facts(entry)))], "dim")
    yield from _quoted(tr("Question") if entry.state == "needs_you" else tr("Why"), why_words(entry))
    yield from _quoted(tr("Summary"), entry.summary)
    yield from _quoted(tr("Not done"), "\n".join(entry.unfinished))
    sizes = (
        in_repository(size_of_change(it.files_changed, it.insertions, it.deletions), entry, it)
        for it in entry.changes
        if it.files_changed
    )
    notes = (retold(change.note) for change in entry.changes if change.note)
    checked = [check_words(entry)] if entry.changes or entry.check else []
    yield from _said(tr("Evidence"), [*sizes, *notes, *checked, *standing_words(entry)])
    failed = entry.check.output_tail if entry.check and entry.check.passed is False else None
    for output in (failed, *(trial.output for trial in entry.trials)):
        yield from _quoted(tr("Output"), "\n".join((output or "").splitlines()[-QUOTED_LINES:]))
    yield from _quoted(tr("Tried"), "\n".join(map(retold, entry.refusals)))
    yield from _said(tr("Rounds"), [retold(entry.rounds)])
    yield from _quoted(tr("Review"), "\n".join(map(review_words, entry.reviews)))
    yield from _said(trc("a warning", "Note"), [*map(retold, entry.conflicts + entry.warnings)], "yellow")
    yield from _said(tr("Flags"), [flag_words(flag) for flag in entry.flags if not flag.holds])
    held = [held_words(entry.held_by) or "", *(flag_words(flag) for flag in entry.flags if flag.holds)]
    yield from _said(tr("Held") if entry.held_by else tr("Flags"), held, "yellow")


def _said(label: str, texts: list[str], style: str | None = None) -> Iterator[Line]:
    for number, text in enumerate(filter(None, texts)):
        yield f"{padded('' if number else label, _LABEL)}{cell(text)}", style


def _quoted(label: str, text: str | None) -> Iterator[Line]:
    lines = clean((text or "").strip()).expandtabs(4).splitlines()
    for number, line in enumerate(lines):
        yield f"{padded('' if number else label, _LABEL)}│ {line}", None
