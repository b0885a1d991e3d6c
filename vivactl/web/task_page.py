"""One task, or one variant of it: how it stands, its runs, a transcript and its diff."""

from dataclasses import dataclass
from typing import Any

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response

from vivactl.client import Client, Refusal
from vivactl.report.page import about
from vivactl.web.diff import Repository, laid_out
from vivactl.web.site import Site, look_asked
from vivactl.web.stream import last_seq
from vivactl.web.transcript import READABLE, tail_of
from vivad.model.language import tr
from vivad.model.report import Entry
from vivad.protocol import task
from vivad.protocol.report import REPORT, Period
from vivad.protocol.worktree import DIFF, DiffRequest

HAVE = "Viva-Have"  # a header: the keys of the large parts that the browser shows already, and needs not be sent


class Changes(Struct):
    commits: list[str] = []
    repositories: list[Repository] = []
    problem: str | None = None


@dataclass
class TaskPage:
    site: Site

    def show(self, request: Request) -> Response:
        id, _, variant = request.path_params["entry"].partition("/")
        have = request.headers.get(HAVE, "").split()
        with Client() as client:
            seq, report = last_seq(client), client.ask(REPORT, Period(task=id, look=look_asked(request)))
            entry = next((each for each in report.entries if not variant or each.variant == variant), None)
            if not id or entry is None:
                raise Refusal("NOT_FOUND", tr("There is no such page"), "")
            tree = client.ask(task.SHOW, task.ShownTask(entry.task_id, recorded=True))
            runs = [run for run in tree.executions if run.options.variant == entry.variant]
            chosen = next((run for run in runs if run.id == request.query_params.get("run")), None)
            chosen = chosen or max(runs, key=lambda run: run.started_at, default=None)
            tail = tail_of(client, chosen.id, READABLE) if chosen and chosen.id not in have else None
            changes = _changes(client, entry, have) if any(run.work_location.branch for run in runs) else Changes()
        values: dict[str, Any] = about(report) | {"entry": entry, "tree": tree, "runs": runs, "chosen": chosen}
        return self.site.page(request, "task.html", seq=seq, tail=tail, changes=changes, **values)


def _changes(client: Client, entry: Entry, have: list[str]) -> Changes:
    known = [each.commit for each in entry.changes if each.commit and each.files_changed]
    if known and "-".join(known) in have:
        return Changes(known)
    try:
        patches = [each for each in client.ask(DIFF, DiffRequest(entry.task_id, entry.variant)) if each.files_changed]
    except Refusal as refusal:
        return Changes(problem=None if refusal.code == "NOT_FOUND" else refusal.message)
    commits = [each.commit for each in patches if each.commit]
    return Changes(commits, [] if commits and "-".join(commits) in have else laid_out(patches))
