"""Sends an order to its machine, and brings the commits of its result into the task's worktree here."""

import asyncio
import errno
from collections.abc import Iterable
from pathlib import Path
from weakref import WeakValueDictionary

from msgspec import Struct

from vivad.git.git import CHECKOUT_TIME_LIMIT, commits_among, git
from vivad.git.inspection import branch_tip
from vivad.git.own_objects import own_objects
from vivad.git.strays import keep_strays, kept_as
from vivad.model.errors import VivaError, is_shortage
from vivad.model.language import english
from vivad.model.work import Checkout, Commit
from vivad.pool.line import Line
from vivad.pool.link import Link
from vivad.pool.messages import PIECE, Done, Forget, Order, Piece, Prepare, Prepared, Put, Snapshot
from vivad.pool.snapshots import DURABLY, move_worktree, refs_of
from vivad.runner.runner import OutOfReach

_TRIES = 3
_CHECKED = {"transfer.fsckObjects": "true", "fetch.fsckObjects": "true", "gc.auto": "0", **DURABLY}
_sending: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()


class Sent(Struct):
    """One checkout, as the other machine got it."""

    here: Checkout
    there: Checkout
    snapshot: Snapshot


async def send(link: Link, line: Line, order: Order, checkouts: list[Checkout], files: Iterable[Piece]) -> list[Sent]:
    """Returns once the job is prepared there, its worktree set up, and nothing is left but to start it."""
    batch: list[Piece] = []
    for piece in files:
        batch.append(piece)
        if sum(len(each.data) + len(each.path) for each in batch) > PIECE:
            await line.ask(Put(batch), Done)
            batch = []
    if batch:
        await line.ask(Put(batch), Done)
    pushed = False
    while (state := (await line.ask(Prepare(order), Prepared)).state) != "ready":
        if state == "lacks_commits":
            if pushed:
                raise VivaError("UNAVAILABLE", f"{link.name} lacks commits that it was sent", "Check its disk.")
            await _push(link, line, order)
            pushed = True
        else:
            await asyncio.sleep(0.05)
    return list(map(Sent, checkouts, order.execution.checkouts, (each.snapshot for each in order.sources)))


async def _push(link: Link, line: Line, order: Order) -> None:
    for there, source in zip(order.execution.checkouts, order.sources, strict=True):
        refs = [f"+{commit}:{refs_of(str(there.worktree))}/sent-{n}" for n, commit in enumerate(source.commits)]
        plainly = ("-q", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
        # In turn, or each of a repository's first runs would send its whole history.
        async with _sending.setdefault((link.name, source.origin), asyncio.Lock()):
            with own_objects(repository := Path(source.origin)):
                await _over_ssh(link, line, repository, "push", *plainly, f"pool:{there.repository}", *refs)


async def bring_back(link: Link, line: Line, job: str, sent: Sent, result: Snapshot) -> None:
    """Safe to repeat. If the worktree here cannot take the result, that stays under a ref which the error names."""
    if result.same_as(sent.snapshot):
        return
    repository, path, branch = Path(sent.here.repository), Path(str(sent.here.worktree)), str(sent.here.branch)
    kept, theirs = f"refs/viva/from-pool/{job}", f"{refs_of(str(sent.there.worktree))}/result"
    await _fetch(link, line, sent, f"+{theirs}:{kept}")
    try:
        history = (await git(repository, "rev-list", "--parents", "-1", kept, "--")).text.split()
        if history[0] != result.commit or (result.head != result.commit and history[1:] != [result.head]):
            raise VivaError("INVALID", f"{link.name} sent other commits than it named", "")
        if await branch_tip(repository, branch) not in (sent.snapshot.head, result.head):
            raise VivaError("CONFLICT", english(f"{branch} has moved here meanwhile"), "")
        with own_objects(repository):
            await move_worktree(repository, path, branch, sent.snapshot, result)
    except VivaError as error:
        if is_shortage(error):
            raise
        raise VivaError(error.code, english(f"{error.message}. Its work is kept as {kept}"), error.hint) from None
    await git(repository, "update-ref", "--no-deref", "-d", kept)


async def bring_strays(link: Link, line: Line, sent: Sent, strays: list[str]) -> None:
    """They are kept as if they had been left here, so the evidence names them and they hold the task back."""
    if not strays:
        return
    repository = Path(sent.here.repository)
    await _fetch(link, line, sent, *(kept_as(str(sent.there.branch), each) for each in strays))
    if await commits_among(repository, strays) != set(strays):
        raise VivaError("INVALID", f"{link.name} sent other commits than it named", "")
    await keep_strays(repository, str(sent.here.branch), [Commit(each, "") for each in strays])


async def _fetch(link: Link, line: Line, sent: Sent, *refs: str) -> None:
    plainly = ("-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune", "--refmap=")
    known, source = f"--negotiation-tip={sent.snapshot.head}", f"pool:{sent.there.repository}"
    await _over_ssh(link, line, Path(sent.here.repository), "fetch", *plainly, known, source, *refs)


async def _over_ssh(link: Link, line: Line, repository: Path, *args: str) -> None:
    """A failure counts only while the machine still answers."""
    for left in reversed(range(_TRIES)):
        async with link.git_turns:
            if line.broken.done():
                raise OutOfReach(line.broken.result())
            env = link.git_environment()
            done = await git(repository, *args, config=_CHECKED, env=env, ok=None, seconds=CHECKOUT_TIME_LIMIT)
        if not done.code:
            return
        await line.ask(Forget(), Done)
        if "No space left on device" in done.stderr and args[0] == "fetch":
            raise OSError(errno.ENOSPC, done.cause)
        await asyncio.sleep(0.3 * bool(left))
    hint = f"Check that git is on the PATH that SSH gives on {link.name}, and that its login prints nothing."
    raise VivaError("UNAVAILABLE", f"git {args[0]} with {link.name} failed: {done.cause}", hint)
