"""Reading GitHub from inside a run."""

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.delivery.reading import GitHubReading
from vivad.protocol.github_reading import READ_CI, READ_ISSUE, READ_PULL, Numbered, Quoted
from vivad.system.component import component


@component
class GitHubReadingHandlers:
    reading: GitHubReading

    @handles(READ_ISSUE)
    async def issue(self, call: Call, args: Numbered) -> Quoted:
        return await self.reading.issue(call.task(call.own.task_id), args.repo, args.number)

    @handles(READ_PULL)
    async def pull(self, call: Call, args: Numbered) -> Quoted:
        return await self.reading.pull(call.task(call.own.task_id), args.repo, args.number)

    @handles(READ_CI)
    async def ci(self, call: Call, args: Numbered) -> Quoted:
        return await self.reading.ci(call.task(call.own.task_id), args.repo, args.number)
