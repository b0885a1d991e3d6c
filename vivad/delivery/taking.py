"""Taking up an open pull request."""

from pathlib import Path

from msgspec import UNSET, Struct, UnsetType

from vivad.delivery.gh import GitHub
from vivad.delivery.hosting import Hosted, hosted_at
from vivad.delivery.posts import Post, discussion
from vivad.git.config import read_config
from vivad.git.git import git
from vivad.model.errors import VivaError
from vivad.model.origin import TakenPull
from vivad.runs.place_brief import THREAD_LENGTH


class _Repository(Struct):
    full_name: str


class _Side(Struct):
    ref: str
    repo: _Repository | UnsetType | None = UNSET


class _Pull(Post, kw_only=True):
    title: str
    state: str
    head: _Side
    base: _Side


async def require_open(github: GitHub, number: int) -> _Pull:
    pull = await github.request("GET", f"pulls/{number}", _Pull)
    if pull.state != "open":
        raise VivaError("CONFLICT", f"{github.hosted.name}#{number} is not open", "Reopen it on GitHub first.")
    return pull


async def read_pull(github: GitHub, repository: Path, number: int) -> TakenPull:
    hosted, config = github.hosted, await read_config(repository)
    urls = {name: config.get(f"remote.{name}.url") or "" for name in config.remotes}
    remotes = {found.name.lower(): name for name, url in reversed(urls.items()) if (found := await hosted_at(url))}
    if (remote := remotes.get(hosted.name.lower())) is None:
        raise VivaError("INVALID", f"{repository} has no remote for {hosted.name}", "Give --repo a clone of that.")
    await github.require_login()
    pull = await require_open(github, number)
    for name in (pull.head.ref, pull.base.ref):
        if name.startswith("-") or (await git(repository, "check-ref-format", f"refs/heads/{name}", ok=None)).code:
            raise VivaError("INVALID", f"{name[:100]!r} is no name for a branch", "Have its author rename it.")
    home = f"{hosted.owner}/{hosted.repo}"
    source = home if pull.head.repo is UNSET else pull.head.repo.full_name if pull.head.repo else ""
    fork = await hosted_at(f"https://{hosted.host}/{source}")
    ref = f"refs/heads/{pull.head.ref}" if source.lower() == home.lower() else f"refs/pull/{number}/head"
    push_to = (remotes.get(fork.name.lower()) or _address(urls[remote], hosted, fork)) if fork else None
    posts = [f"Title: {pull.title}", pull.signed, *(post.signed for post in await discussion(github, number))]
    thread, owner = "\n\n".join(posts)[:THREAD_LENGTH], fork.owner if fork else ""
    return TakenPull(hosted.name, number, owner, pull.head.ref, pull.base.ref, remote, ref, push_to, thread)


def _address(url: str, home: Hosted, fork: Hosted) -> str:
    """Reached as the owner reaches the repository itself, but with no login that its address may hold."""
    if url.startswith("http"):
        return f"https://{fork.host}/{fork.owner}/{fork.repo}.git"
    return f"{url.rpartition(f'{home.owner}/{home.repo}')[0]}{fork.owner}/{fork.repo}.git"
