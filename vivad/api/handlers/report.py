"""The morning report."""

from vivad.api.call import Call
from vivad.api.command import command
from vivad.model.report import Report, ReportArguments
from vivad.report.building import Reports, start_of
from vivad.system.component import component


@component
class ReportHandlers:
    reports: Reports

    @command("report")
    async def report(self, call: Call, args: ReportArguments) -> Report:
        """What needs the owner, what is ready to merge and in which order, what failed or was skipped, and the cost."""
        return await self.reports.build(start_of(args.since), args.since is None, args.patches)
