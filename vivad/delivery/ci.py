"""What CI says of a commit: GitHub's check runs, and the statuses that other services post."""

import re
from collections.abc import Sequence

from msgspec import Struct

from vivad.agents.display import plain
from vivad.delivery.gh import GitHub, Outage
from vivad.delivery.posts import PAGES
from vivad.model.errors import VivaError
from vivad.model.redaction import redact

_TIME = re.compile(r"(?m)^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ")


class Job(Struct, frozen=True):
    commit: str
    id: int
    name: str
    state: str
    said: str
    has_log: bool = False  # only those of GitHub Actions do
    ended_at: str | None = None

    @property
    def failed(self) -> bool:
        return self.state in ("failure", "timed_out", "error")

    @property
    def running(self) -> bool:
        return self.state in ("queued", "in_progress", "pending")


class _App(Struct):
    slug: str | None = None


class _Output(Struct):
    title: str | None = None
    summary: str | None = None


class _CheckRun(Struct):
    id: int
    name: str
    status: str
    conclusion: str | None = None
    completed_at: str | None = None
    app: _App | None = None
    output: _Output | None = None


class _CheckRuns(Struct):
    check_runs: list[_CheckRun]


class _Status(Struct):
    id: int
    context: str
    state: str
    description: str | None = None
    updated_at: str | None = None


class _Statuses(Struct):
    statuses: list[_Status]


async def jobs_of(github: GitHub, commit: str) -> list[Job]:
    """The latest attempt of each."""
    jobs = []
    async for page in github.pages(f"commits/{commit}/check-runs", _CheckRuns, most=PAGES):
        for run in page.check_runs:
            said = "\n".join(filter(None, (run.output.title, run.output.summary))) if run.output else ""
            actions = bool(run.app and run.app.slug == "github-actions")
            jobs.append(Job(commit, run.id, run.name, run.conclusion or run.status, said, actions, run.completed_at))
    async for posted in github.pages(f"commits/{commit}/status", _Statuses, most=PAGES):
        jobs += [
            Job(commit, s.id, s.context, s.state, s.description or "", ended_at=s.updated_at) for s in posted.statuses
        ]
    return jobs


async def account_of(github: GitHub, job: Job, length: int, secrets: Sequence[str]) -> str:
    """The end of its log, up to the last error: what follows that is the runner tidying up."""
    text = job.said
    if job.has_log:
        try:
            text = _TIME.sub("", await github.text(f"actions/jobs/{job.id}/logs"))
        except Outage:
            raise
        except VivaError as error:  # logs expire
            text += f"\n(Its log cannot be read: {error.message})"
    if (error_at := text.rfind("##[error]")) >= 0:
        text = text[:error_at] + text[error_at:].partition("\n")[0]
    text = plain(redact(text[-2 * length :], secrets), secrets)
    return f"--- {job.name[:200]}: {job.state}\n{text[-length:]}"
