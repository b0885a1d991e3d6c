"""What on a pull request the member has not yet been told of."""

import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

from vivad.delivery.ci import Job, account_of
from vivad.delivery.gh import GitHub
from vivad.delivery.posts import Post, Review, discussion, is_by_collaborator
from vivad.followup.round_brief import FEEDBACK_LENGTH
from vivad.model.feedback import Feedback
from vivad.model.record import seconds_of
from vivad.model.redaction import redact

# Jobs that fail one after the other should cost one round. So a failure waits for the rest, but not for ever.
PATIENCE = 1800
LOGS = 4
_SHARE = FEEDBACK_LENGTH // 2


class News(NamedTuple):
    keys: list[str]
    feedback: Feedback | None  # None for comments that only the owner is told of


async def news_on(
    github: GitHub, number: int, jobs: list[Job], handled: Collection[str], secrets: Sequence[str]
) -> News | None:
    """Comments that do not fit in one round are left for the next."""
    failed = _failures(jobs, handled)
    room = _SHARE if failed else FEEDBACK_LENGTH - 100
    keys = [_key(job) for job in failed]
    parts: list[str] = []
    doubtful: list[str] = []
    for post in await discussion(github, number):
        if _key(post) in handled or not _asks_something(post):
            continue
        if not (trusted := await is_by_collaborator(github, post)):
            doubtful += [_key(post)] * (trusted is None)
            continue
        text = redact(post.signed, secrets)
        if len(text) > room and parts:
            break
        keys.append(_key(post))
        parts.append(text if len(text) <= room else f"{text[: room - 60]}\n[`vivactl github pr` has the rest]")
        room -= len(parts[-1]) + 2
    shown = failed[:LOGS]
    parts += [await account_of(github, job, (_SHARE - 1500) // len(shown), secrets) for job in shown]
    if more := failed[LOGS:]:
        parts.append(f"These failed too: {', '.join(job.name for job in more)[:400]}")
    if keys:
        return News(keys, Feedback("ci" if failed else "comment", "\n\n".join(parts)))
    return News(doubtful, None) if doubtful else None


def _failures(jobs: list[Job], handled: Collection[str]) -> list[Job]:
    failed = [job for job in jobs if job.failed and _key(job) not in handled]
    overdue = any(job.ended_at and seconds_of(job.ended_at) < time.time() - PATIENCE for job in failed)
    return failed if overdue or not any(job.running for job in jobs) else []


def _asks_something(post: Post) -> bool:
    return bool((post.body or "").strip()) and not (
        isinstance(post, Review) and post.state in ("APPROVED", "DISMISSED")
    )


def _key(item: Post | Job) -> str:
    """A job that is run again on the same commit is the same news. A comment that is edited is too."""
    return f"job {item.commit} {item.name}" if isinstance(item, Job) else f"{type(item).__name__} {item.id}"
