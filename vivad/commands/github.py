"""Work in from an issue, and out as a pull request or a merge."""

import re
from typing import Any

import msgspec

from vivad.control.call import Call
from vivad.control.command import command
from vivad.dispatch.intake import find_repositories
from vivad.dispatch.queue import Queue
from vivad.dispatch.runs import Runs
from vivad.dispatch.tasks import close_task
from vivad.github.delivery import Delivered, Deliveries
from vivad.github.hosting import hosted_at
from vivad.github.issues import fetch_issue, open_issue_task, require_home, task_of
from vivad.github.parcels import pack
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.github import Delivery, FromIssue
from vivad.model.places import Worktree
from vivad.model.work import GitHubLink, Task
from vivad.places.worktrees import chosen_worktrees
from vivad.viva import Viva

_ISSUE = re.compile(r"(?:#|(?P<url>https://[^/]+/[^/]+/[^/]+)/issues/)?(?P<number>[0-9]{1,9})/?(?:[#?].*)?")


@command("issue", changes=True)
async def issue(call: Call, args: FromIssue) -> Task:
    """Make a task from a GitHub issue, to dispatch next."""
    viva, match = call.viva, _ISSUE.fullmatch(args.issue.strip())
    if not match:
        raise VivaError("INVALID", f"{args.issue[:80]!r} is not an issue", "Give its number, or its URL.")
    repositories = await find_repositories(call, args.repo, False)
    hosted = await hosted_at(match["url"] or "") or await require_home(repositories[0])
    found = await fetch_issue(viva, hosted, int(match["number"]))

    def commit() -> Task:
        earlier = task_of(viva, hosted, found.number)
        if earlier and viva.store[Task].get(earlier).status == "open":
            hint = f"Use `vivactl dispatch --task {earlier}`, or close that task first."
            raise VivaError("CONFLICT", f"{hosted.name}#{found.number} already has the open task {earlier}", hint)
        return open_issue_task(viva, found, args.text, args.kind, repositories, args.project)

    return call.commit(commit)


@command("deliver", changes=True, tool=False)
async def deliver(call: Call, args: Delivery) -> dict[str, Any]:
    """Push a task's branch and open or update its pull request, or merge it locally."""
    if args.merge + args.no_pr + args.draft > 1:
        raise VivaError("USAGE", "--merge, --no-pr and --draft exclude each other", "Give one of them.")
    viva, deliveries, subject = call.viva, call.viva[Deliveries], call.subject(args.id)
    variant = args.variant or (subject.options.variant if isinstance(subject, Execution) else None)
    async with deliveries.turn:
        task = viva.store[Task].get(subject.task_id if isinstance(subject, Execution) else subject.id)
        worktrees = chosen_worktrees(viva, task.id, variant)
        writer = _last_writer(viva, task, worktrees)
        parcels = await pack(worktrees, args.into, args.uncommitted)
        if args.merge:
            results = await deliveries.merge(task, parcels, writer)
        else:
            results = [await deliveries.send(task, each, writer, not args.no_pr, args.draft) for each in parcels]
        return call.commit(lambda: _record(viva, viva.store[Task].get(task.id), results))


def _last_writer(viva: Viva, task: Task, worktrees: list[Worktree]) -> Execution:
    writes = f"{task.id}/{worktrees[0].variant or ''}" if worktrees else None
    writer = viva.store[Execution].first("task_id = ? AND writes = ? ORDER BY rowid DESC", task.id, writes)
    if writer is None:
        raise VivaError("CONFLICT", f"task {task.id} has no branch to deliver", "Only a run in write mode makes one.")
    if not writer.settled or any(each.writes == writes for each in viva[Queue].of_task(task.id)):
        raise VivaError("CONFLICT", f"task {task.id} is still being worked on", f"First `vivactl wait {task.id}`.")
    return writer


def _record(viva: Viva, task: Task, results: list[Delivered]) -> dict[str, Any]:
    first, link = results[0], task.github or GitHubLink()
    if first.pushed_to:
        link = GitHubLink(link.repo or first.repo, link.issue, first.branch, first.pr or link.pr)
        viva.store[Task].update(task, github=link)
    viva.journal.append("task.delivered", task, deliveries=msgspec.to_builtins(results))
    if first.merged_into and not viva[Runs].of_task(task.id) and not viva[Queue].of_task(task.id):
        close_task(viva, task, f"merged into {first.merged_into}")
    return {"task_id": task.id, "status": task.status, "github": task.github, "deliveries": results}
