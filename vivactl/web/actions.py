"""What each form does."""

from typing import Literal

import msgspec

from vivactl.client import Refusal
from vivactl.web.forms import Action, Form, Outcome
from vivactl.web.site import sentence
from vivad.model.language import names, retold, tr, trn
from vivad.model.options import RunArguments
from vivad.model.report_words import review_words
from vivad.protocol import schedule
from vivad.protocol.approve import APPROVE, Approval
from vivad.protocol.check import CHECK, Recheck
from vivad.protocol.command import OneTask, SomeTasks
from vivad.protocol.execution import STOP, Stop
from vivad.protocol.land import LAND, Landed, Landing
from vivad.protocol.run import CONTINUE, RUN, Continuation, Started
from vivad.protocol.status import DISMISS, Dismissal
from vivad.protocol.task import CLOSE, REOPEN
from vivad.protocol.worktree import PICK, Pick


class Place(msgspec.Struct, array_like=True):
    """The line that a comment is on. The script puts it, as JSON, in the name of the comment's field."""

    file: str
    side: Literal["old", "new"]
    line: int
    text: str


def hand_over(form: Form) -> Outcome:
    given = {name: value for name in ("mode", "check", "review", "fix") if (value := form.get(name))}
    place = {"repo": form.all("repo"), "no_repo": not form.all("repo")}
    try:
        args = msgspec.convert(
            given | place | {"text": form.need("text"), "to": form.need("to")}, RunArguments, strict=False
        )
    except msgspec.ValidationError as error:
        raise Refusal("INVALID", str(error), tr("Correct that, and send it again.")) from None
    started = form.ask(RUN, args)
    return Outcome(_begun(started), task=started.task_id)


def go_on(form: Form) -> Outcome:
    """An answer, a word to a live run, or work that is sent back."""
    text = "\n\n".join(filter(None, (form.get("text"), comments_in(form))))
    if not text and not form.get("bare"):
        raise Refusal("INVALID", tr("There is nothing to send"), tr("Write a note, or comment on a line."))
    return Outcome(_begun(form.ask(CONTINUE, Continuation(form.need("id"), text or None, bool(form.get("now"))))))


def comments_in(form: Form) -> str:
    """For the agent, so in English."""
    parts = []
    for name, comment in form.fields:
        if name.startswith("[") and comment.strip():
            try:
                place = msgspec.json.decode(name, type=Place)
            except msgspec.DecodeError:
                raise Refusal("INVALID", tr("The form cannot be read"), tr("Load the page again.")) from None
            where = f"{place.file}:{place.line}" + " (a line that you removed)" * (place.side == "old")
            parts.append(f"{where}\n> {place.text.strip()}\n{comment.strip()}")
    at = f", as of commit {', '.join(each[:10] for each in form.all('about'))}" if form.all("about") else ""
    return "\n\n".join([f"Comments on lines of your change{at}:", *parts]) if parts else ""


def _begun(started: Started) -> str:
    if started.execution_id:
        return tr("{id} is running.", id=started.task_id)
    if started.success:
        return tr("{id} is queued: {reason}", id=started.task_id, reason=retold(started.waiting))
    return tr("{id} did not start: {reason}", id=started.task_id, reason=retold(started.waiting))


def stop(form: Form) -> Outcome:
    form.ask(STOP, Stop(id := form.need("id")))
    return Outcome(tr("Stopped {id}.", id=id))


def approve(form: Form) -> Outcome:
    id, variant, _ = form.need("id"), form.get("variant"), form.need("shown")
    form.ask(APPROVE, Approval([id], variant, shown=form.all("shown")))
    if variant:
        form.ask(PICK, Pick(id, variant))
        return Outcome(tr("Picked and approved {id}.", id=f"{id}/{variant}"))
    return Outcome(tr("Approved {id}.", id=id))


def land(form: Form) -> Outcome:
    if not (chosen := form.all("task")):
        raise Refusal("INVALID", tr("No task is chosen"), tr("Tick those that are to land."))
    way = form.get("way")
    args = Landing(among=chosen, shown=form.all("shown"), push=way == "push", pr=way == "pr")
    args.squash, args.ids = bool(form.get("squash")), chosen if form.get("named") else []
    landed = form.ask(LAND, args)
    said = "\n".join(_landing_words(landed, chosen))
    if not (landed.landed or landed.closed):
        raise Refusal("CONFLICT", tr("Nothing was landed"), f"{said}\n{tr('Load the page again.')}")
    return Outcome(said, to_report=True)


def _landing_words(landed: Landed, chosen: list[str]) -> list[str]:
    deliveries = [each for task in landed.landed for each in task.deliveries]
    said = []
    if merged := sum(any(each.merged_into for each in task.deliveries) for task in landed.landed):
        said.append(trn("Landed {n} task.", "Landed {n} tasks.", merged))
    said += [each.url or tr("Pushed to {remote}.", remote=each.pushed_to) for each in deliveries if each.pushed_to]
    said += [review_words(note) for each in deliveries for note in each.notes]
    said += [tr("Closed {id}.", id=each.task_id) for each in landed.closed]
    left = {each.task_id: sentence(each.reason) for each in (*landed.left, *landed.failed)}
    told = {*left, *(each.task_id for each in landed.landed), *(each.task_id for each in landed.closed)}
    left |= {id: tr("It is no longer ready.") for id in chosen if id not in told}
    for reason in dict.fromkeys(left.values()):
        ids = [id for id in left if left[id] == reason]
        said.append(
            trn("{id} is not landed. {reason}", "{id} are not landed. {reason}", len(ids), id=names(ids), reason=reason)
        )
    return list(dict.fromkeys(said))


def check(form: Form) -> Outcome:
    form.ask(CHECK, Recheck(id := form.need("id"), form.get("variant")))
    return Outcome(tr("The check of {id} runs again.", id=id))


def close(form: Form) -> Outcome:
    form.ask(CLOSE, SomeTasks(id := form.need("id")))
    return Outcome(tr("Closed {id}. Its work is kept.", id=id))


def reopen(form: Form) -> Outcome:
    form.ask(REOPEN, OneTask(id := form.need("id")))
    return Outcome(tr("{id} is open again.", id=id))


def dismiss(form: Form) -> Outcome:
    form.ask(DISMISS, Dismissal(form.need("id")))
    return Outcome(tr("Dismissed."))


def pause(form: Form) -> Outcome:
    return Outcome(tr("Paused {name}.", name=form.ask(schedule.PAUSE, schedule.OneSchedule(form.need("id"))).name))


def resume(form: Form) -> Outcome:
    return Outcome(tr("Resumed {name}.", name=form.ask(schedule.RESUME, schedule.OneSchedule(form.need("id"))).name))


def fire(form: Form) -> Outcome:
    firing = form.ask(schedule.RUN, schedule.OneSchedule(form.need("id")))
    if firing.outcome == "skipped":
        return Outcome(tr("Skipped {name}: {reason}", name=firing.schedule, reason=retold(firing.reason)))
    return Outcome(tr("Fired {name}.", name=firing.schedule))


ACTIONS: dict[str, Action] = {
    each.__name__: each
    for each in (hand_over, go_on, stop, approve, land, check, close, reopen, dismiss, pause, resume, fire)
}
