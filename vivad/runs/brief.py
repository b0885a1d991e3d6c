"""The brief: what an agent is told."""

from pathlib import Path

from vivad.model.check import Check
from vivad.model.execution import Execution
from vivad.model.markdown import quoted
from vivad.model.team import Member
from vivad.runs import queries
from vivad.runs.plan import Plan
from vivad.store.checks import shown_check
from vivad.store.store import Store

EARLIER_RUNS = 5
SUMMARY_LENGTH = 2000
_UNATTENDED = """## Nobody is watching

Do not wait for an answer or a permission. Decide what you reasonably can, and say what you assumed.
Your last message is the summary that the owner reads: say what you did, what you checked and what is left.

- `vivactl ask "QUESTION"` records a question that only the owner can settle. Then do what you still can, and end.
- `vivactl unfinished "NOTE"` records what you leave undone, for whoever goes on.
- End any server or watcher that you started before your last message.
- You cannot push, merge or open a pull request. The owner does that."""


def write_brief(store: Store, plan: Plan) -> tuple[Path, Path]:
    """The file with the whole brief, and the one to give the worker."""
    options, files = plan.dispatch.options, plan.execution.files
    role = plan.assignee.role
    sections = [
        f"# Brief\n\nYou are {plan.assignee.member.name}, a member of a Viva team. Role: {role.title}. {role.purpose}",
        f"## Task {plan.task.id}\n\n{plan.task.intent}",
        options.prompt and f"## What to do in this run\n\n{options.prompt}",
        plan.news,
        *plan.dispatch.spec.context,
        _place(plan.execution),
        *plan.changes,
        *plan.sections,
        None if options.interactive else _UNATTENDED,
    ]
    brief, prompt = files / "brief.md", files / "prompt"
    brief.write_bytes("\n\n".join(filter(None, sections)).encode() + b"\n")
    if plan.assignee.worker.prompt == "text":
        text = options.prompt or plan.task.intent
    elif plan.resume and plan.news:
        text = f"# Continue task {plan.task.id}\n\n{plan.news}\n\nYour brief, brought up to date, is now at {brief}.\n"
    elif plan.resume and plan.dispatch.continues:
        text = f"# Continue task {plan.task.id}\n\n{options.prompt or 'Go on from where you left off.'}\n\n"
        text += _setback(store, plan)
        if queries.was_rewritten_since(store, store[Execution].get(plan.dispatch.continues)):
            text += f"The owner has changed the task's text. It now reads:\n\n{quoted(plan.task.intent)}\n\n"
        text += f"Your brief, brought up to date, is now at {brief}.\n"
    else:
        return brief, brief
    if plan.assignee.worker.prompt != "text":
        text += "".join(f"\n{line}\n" for line in plan.changes)
    prompt.write_bytes(text.encode())
    return brief, prompt


def _setback(store: Store, plan: Plan) -> str:
    """A resumed session believes that its work is done, and would find nothing left to do."""
    last = store[Execution].get(plan.dispatch.continues) if plan.dispatch.continues else None
    if last is None or last.success:
        return ""
    check = shown_check(store[Check], last)
    failed = check.failure if check else None
    facts = [f"Your last run was no success: {last.verdict}.", last.detail, failed, "The brief says more."]
    return " ".join(dict.fromkeys(filter(None, facts))) + "\n\n"


def _place(execution: Execution) -> str:
    location = execution.work_location
    what = {
        "worktree": f"a git worktree on the branch {location.branch}",
        "repository": "the repository itself",
        "scratch": "a scratch folder, with no repository",
    }[location.kind]
    lines = [f"You work in {location.path}, {what}."]
    lines += [f"The task is about its folder {location.dir}, where you start."] if location.dir else []
    lines += [f"The task also spans {it.worktree or it.reads or it.repository}." for it in execution.checkouts[1:]]
    if base := next((checkout.base for checkout in execution.checkouts), None):
        lines.append(f"The task's work is what has changed since commit {base[:12]}.")
    if location.mode == "read_only":
        lines.append("This run is read-only: change nothing, and give your findings in your last message.")
    elif location.kind == "worktree":
        lines.append("Commit your work on this branch, and stay on it. `git fetch` and `push` do not work here, and an")
        lines.append("error about packed-refs.lock is harmless.")
        if execution.sandbox != "bubblewrap":
            lines.append("Do not use `git stash`: the stash is the owner's.")
    if execution.options.check:
        lines.append(f"When you end, this check runs there and must pass: {execution.options.check}")
    return "## Where you work\n\n" + "\n".join(lines)


def earlier_runs(store: Store, task_id: str) -> list[str]:
    return [_account(store, run) for run in reversed(queries.newest_of_task(store, task_id, EARLIER_RUNS))]


def _account(store: Store, run: Execution) -> str:
    lines = [f"### {run.id}, by {store[Member].get(run.member_id).name}: {run.verdict}", run.detail]
    if run.summary:
        lines.append(quoted(run.summary[:SUMMARY_LENGTH]))
    if run.question:
        lines.append(f"It asked: {run.question}")
    if run.changed is False:
        lines.append("It changed nothing.")
    if (check := shown_check(store[Check], run)) and check.passed is False:
        lines.append(f"The check `{check.command}` failed:\n{check.output_tail or ''}")
    return "\n\n".join(filter(None, lines))
