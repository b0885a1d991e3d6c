"""What each page asks the daemon. These run in threads."""

from dataclasses import dataclass
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from vivactl.client import Client
from vivactl.report.page import about
from vivactl.web.latest import Latest
from vivactl.web.site import Site, look_asked
from vivactl.web.stream import last_seq
from vivactl.web.transcript import GLIMPSE, MOST_FOLLOWED, tail_of
from vivad.protocol import account, member, repo, schedule, task
from vivad.protocol.land import LAND, Landing
from vivad.protocol.report import REPORT, Period
from vivad.protocol.status import STATUS

LISTED = 100


@dataclass
class Pages:
    site: Site
    latest: Latest

    def overview(self, request: Request) -> Response:
        """The script asks with HEAD for a whole reading, which is slow, and then with GET for the page."""
        look = look_asked(request)
        with Client() as client:
            if request.method == "HEAD":
                self.latest.whole(client, look)
                return Response()
            seq, report, partial = self.latest.at_once(client) if look == "news" else self.latest.whole(client, look)
            status = client.ask(STATUS)
            live = [run.id for entry in report.working for run in entry.runs if not run.finished_at]
            tails = {id: tail_of(client, id, GLIMPSE) for id in live[:MOST_FOLLOWED]}
        values: dict[str, Any] = about(report) | {"now": status, "tails": tails, "partial": partial}
        return self.site.page(request, "overview.html", seq=seq, **values)

    def tasks(self, request: Request) -> Response:
        closed = "closed" in request.query_params
        with Client() as client:
            seq = last_seq(client)
            tasks = client.ask(task.LIST, task.TaskFilter(status="closed" if closed else "open", limit=LISTED))
            entries = [] if closed else client.ask(REPORT, Period(look="news")).entries
        values: dict[str, Any] = {"tasks": tasks, "entries": {each.task_id: each for each in reversed(entries)}}
        return self.site.page(request, "tasks.html", seq=seq, closed=closed, more=len(tasks) == LISTED, **values)

    def new_task(self, request: Request) -> Response:
        with Client() as client:
            members, repositories = client.ask(member.LIST), client.ask(repo.LIST)
        members.sort(key=lambda each: (each.engine == "shell", each.role != "developer"))
        paths = [each.path for each in repositories if not each.missing]
        return self.site.page(request, "new.html", members=members, repositories=paths)

    def landing(self, request: Request) -> Response:
        ids, shown = request.query_params.getlist("task"), request.query_params.getlist("shown")
        with Client() as client:
            plan = client.ask(LAND, Landing(ids=ids, dry_run=True, shown=shown or None))
        return self.site.page(request, "land.html", plan=plan, named=bool(ids))

    def schedules(self, request: Request) -> Response:
        with Client() as client:
            seq, schedules, firings = last_seq(client), client.ask(schedule.LIST), client.ask(schedule.HISTORY)
        return self.site.page(request, "schedules.html", seq=seq, schedules=schedules, firings=firings)

    def spending(self, request: Request) -> Response:
        with Client() as client:
            seq = last_seq(client)
            periods = [client.ask(account.SPENDING, account.Period(since=since)) for since in (None, "7d", "30d")]
        return self.site.page(request, "spending.html", seq=seq, periods=periods)
