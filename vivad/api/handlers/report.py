"""The morning report."""

from collections.abc import Callable

from msgspec.structs import replace

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.model.report import Report
from vivad.protocol.report import REPORT, Period
from vivad.report.building import Reports, start_of
from vivad.system.component import component


@component
class ReportHandlers:
    reports: Reports
    in_pool: Callable[[], bool]

    @handles(REPORT)
    async def report(self, call: Call, args: Period) -> Report:
        task_id = args.task and call.task(args.task).id
        report = await self.reports.build(start_of(args.since), args.since is None, args.patches, task_id, args.look)
        return replace(report, in_pool=self.in_pool())
