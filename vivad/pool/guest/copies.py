"""This machine's copies of the first machine's repositories, and their worktrees."""

import asyncio
import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
import structlog
from msgspec import Struct
from msgspec.structs import replace

from vivad.git.checkouts import add_worktree
from vivad.git.config import read_config
from vivad.git.evidence import gather
from vivad.git.git import commits_among, git, is_ancestor
from vivad.git.inspection import branch_tip, inspect
from vivad.git.layout import admin_dir, branch_at, git_dir, loose_ref, private_dir, remove_tree, task_refs
from vivad.git.leftovers import clear_leftovers
from vivad.git.removal import is_present, keep_for_recovery, remove_worktree
from vivad.git.returning import point_head, return_to_work
from vivad.git.strays import keep_strays
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.model.places import Repository
from vivad.model.work import Checkout, Commit
from vivad.pool.messages import Order, Snapshot, Source
from vivad.pool.snapshots import DURABLY, move_worktree, refs_of, snapshot_of
from vivad.sandbox.passed import PassedValues
from vivad.store.repositories import repository_at
from vivad.store.store import Store
from vivad.system.component import component
from vivad.system.listing import matching
from vivad.system.private import replace_privately
from vivad.system.untrusted import read_regular
from vivad.worktrees.setup import WorktreeSetup, setup_failure

_SETTINGS = {"receive.shallowUpdate": "true", "receive.autogc": "false", **DURABLY}


class _Notes(Struct):
    """Kept for each worktree."""

    branch: str
    agreed: Snapshot | None = None  # what last came from the first machine, or was held out to it
    set_up: bool = False
    owed: str | None = None  # its last run, until the first machine says that it has all of that work
    left_by: dict[str, str] = {}  # for each commit beside its work, the run whose result takes it along


class Result(NamedTuple):
    snapshot: Snapshot
    note: str | None  # what is unusual about it
    strays: list[str]  # the commits that the run left beside it
    problem: str | None  # what the snapshot lacks


@component
class Copies:
    store: Store
    home: Home
    environ: dict[str, str]
    passed_values: PassedValues
    setup: WorktreeSetup

    def __post_init__(self) -> None:
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # by repository or worktree
        self.writers: dict[str, Order] = {}  # from their preparation until their result has been taken

    def worktrees(self) -> list[str]:
        found = matching(self.home.guests, "worktrees/*/*")
        return [str(path.relative_to(self.home.guests)) for path in found if not path.name.startswith(".")]

    async def has_commits(self, order: Order) -> bool:
        """It also makes the copies, so that they can be sent what they lack."""
        complete = True
        for checkout, source in zip(order.execution.checkouts, order.sources, strict=True):
            async with self._turns[checkout.repository]:
                await _make(repository := Path(checkout.repository), source)
            complete &= await commits_among(repository, source.commits) == set(source.commits)
        return complete

    def note(self, order: Order) -> None:
        if order.execution.writes:
            self.writers[order.id] = order

    def note_arrival(self, job: str) -> None:
        for checkout in self.writers[job].execution.checkouts if job in self.writers else ():
            with suppress(OSError):
                if (notes := _notes(checkout)).owed == job:
                    _keep(checkout, replace(notes, owed=None))

    async def prepare(self, order: Order) -> None:
        execution = order.execution
        self.note(order)
        if not execution.checkouts:
            Path(execution.work_location.path).mkdir(parents=True, exist_ok=True)
        for checkout, source in zip(execution.checkouts, order.sources, strict=True):
            async with self._turns[checkout.repository]:
                await _set_branches(Path(checkout.repository), source)
                await _keep_aside(checkout, source.strays)
                await self._register(checkout.repository, source)
            async with self._turns[str(checkout.worktree)]:
                written = (it.worktree for each in self.writers.values() for it in each.execution.checkouts)
                if execution.writes or checkout.worktree not in written:  # else a reader sees the work as it goes
                    await _bring_up_to_date(checkout, source.snapshot)
        for checkout, source in zip(execution.checkouts, order.sources, strict=True):
            async with self._turns[str(checkout.worktree)]:  # A reader waits for it too.
                if execution.writes and source.setup and not _notes(checkout).set_up:
                    await self._set_up(order, checkout, source)
                    _keep(checkout, replace(_notes(checkout), set_up=True))
        if execution.writes and execution.work_location.cwd.resolve() == execution.work_location.cwd:
            execution.work_location.cwd.mkdir(parents=True, exist_ok=True)

    async def result(self, checkout: Checkout, source: Source, run: str | None) -> Result:
        """Once that run, or else a check, has ended: what the worktree holds, under refs to fetch. Safe to repeat."""
        (repository, path, branch), since, notes = _place(checkout), source.snapshot.head, _notes(checkout)
        if run:
            _keep(checkout, notes := replace(notes, owed=run))
        evidence = await gather(repository, path, branch, since, source.base_ref) if run else None
        if evidence:
            await return_to_work(repository, path, branch, source.base_ref)
        else:
            await clear_leftovers(repository, path, branch, since)
        async with inspect(repository, path, branch) as view:
            snapshot = await snapshot_of(view)
            changes = await view.changes() if evidence and snapshot.tree else []
        left = [f"{os.fsdecode(name)} is a repository of its own" for name in changes if name.endswith(b"/")]
        strays = []
        if run and evidence:
            tip = await branch_tip(repository, branch) or snapshot.head
            aside = [it for it in (evidence.head, tip) if not await is_ancestor(repository, it, snapshot.head)]
            # Each goes once, so one that the owner has dropped does not come back.
            notes.left_by |= dict.fromkeys(source.strays, "")
            found = dict.fromkeys([*evidence.elsewhere, *aside])
            strays = [it for it in found if notes.left_by.setdefault(it, run) == run]
            await _keep_aside(checkout, strays)
        await git(repository, "update-ref", "--no-deref", f"{refs_of(str(path))}/result", snapshot.commit)
        _keep(checkout, replace(notes, agreed=snapshot))
        problem = f"a part of its work stays in {path}: {'; '.join(left[:10])}" if left else None
        return Result(snapshot, evidence.note if evidence else None, strays, problem)

    async def remove(self, name: str) -> None:
        """The first machine cannot see work that never arrived, so that goes under a ref, or else stays as it is."""
        path = self.home.guests / name
        repository = self.home.guests / "repositories" / path.parent.name
        checkout = Checkout(str(repository), str(path), f"viva/{path.name}/work")
        async with self._turns[str(path)], self._turns[str(repository)]:
            if git_dir(repository) and is_present(repository, path):
                notes = _notes(checkout)
                try:
                    if notes.owed:
                        await keep_for_recovery(repository, path, notes.branch)
                except VivaError as error:
                    structlog.get_logger().warning("guest.worktree_kept", worktree=str(path), cause=error.message)
                    return
                await remove_worktree(repository, path, notes.branch)
                refs = await git(repository, "for-each-ref", "--format=delete %(refname)", refs_of(str(path)))
                await git(repository, "update-ref", "--stdin", stdin=refs.stdout)
                _notes_file(checkout).unlink(missing_ok=True)
            for folder in (path, self.setup.sandboxes.own_caches(str(path))):
                await asyncio.to_thread(remove_tree, folder)
        del self._turns[str(path)]

    async def _register(self, path: str, source: Source) -> None:
        """So `repo set` here can add what is this machine's own, such as paths and the values of variables."""
        known = repository_at(self.store, path)
        hosts = list(dict.fromkeys([*(known.setup_hosts if known else []), *source.setup_hosts]))
        repositories = self.store[Repository]
        if known is None:
            new = Repository(id=repositories.new_id(), path=path, setup_hosts=hosts)
            await self.store.persist(lambda: repositories.insert(new))
        elif hosts != known.setup_hosts:
            await self.store.persist(lambda: repositories.update(known, setup_hosts=hosts))

    def values_for(self, order: Order, names: list[str]) -> dict[str, str]:
        """No value is sent: a variable has the one that this machine gives it."""
        known = dict(self.environ)
        for checkout in order.execution.checkouts:
            if repository := repository_at(self.store, checkout.repository):
                known |= self.passed_values.read(repository.passed)
        if missing := [name for name in names if name not in known]:
            hint = "No value is sent to another machine. Export it there, then run `vivactl daemon restart` there."
            raise VivaError("INVALID", f"${missing[0]} is not set for its daemon", hint)
        return {name: known[name] for name in names}

    async def _set_up(self, order: Order, checkout: Checkout, source: Source) -> None:
        execution, known = order.execution, repository_at(self.store, checkout.repository)
        assert known
        names = source.setup_env if source.owners else []
        passed = self.passed_values.keep(order.id, names, self.values_for(order, names))
        repository = replace(known, setup=source.setup, setup_env=names, passed=passed)
        ordered = sorted(execution.checkouts, key=lambda each: each is not checkout)
        folder = execution.folder / f"setup-{execution.checkouts.index(checkout)}"
        secrets = await self.setup.setup_secrets(repository, ordered, folder)
        spec = await self.setup.enclose_writer(
            ordered, execution.options, folder, execution.spec.passed, secrets, source.owners
        )
        at_most = order.limits.setup_timeout
        if not (ran := await self.setup.run_setup(repository, spec, folder, source.owners, at_most)).passed:
            raise setup_failure(
                replace(known, path=source.origin), ran, "Give it what that needs, and dispatch again. "
            )


async def _make(repository: Path, source: Source) -> None:
    if git_dir(repository) is None:
        await asyncio.to_thread(remove_tree, draft := repository.with_name(f".{repository.name}"))
        draft.mkdir(parents=True)
        kind = f"--object-format={'sha1' if len(source.snapshot.head) == 40 else 'sha256'}"
        await git(None, "init", "-q", "--template=", kind, draft, env={"GIT_DIR": str(draft / ".git")})
        draft.rename(repository)
    if (read_regular(exclude := repository / ".git/info/exclude", len(source.ignored) + 1) or b"") != source.ignored:
        exclude.parent.mkdir(exist_ok=True)
        replace_privately(exclude, source.ignored)
    config = await read_config(repository)
    for key, value in (_SETTINGS | source.identity).items():
        if config.get(key.lower()) != value:
            await git(repository, "config", "--", key, value)


async def _set_branches(repository: Path, source: Source) -> None:
    for ref, commit in source.branches.items():
        if loose_ref(repository, ref) != commit:  # It fails if an older branch's name is in the way.
            await git(repository, "update-ref", "--no-deref", ref, commit, ok=None)
    first = next((ref for ref in source.branches if ref.startswith("refs/heads/")), None)
    if first and f"refs/heads/{branch_at(repository / '.git')}" != first:
        point_head(repository / ".git", f"ref: {first}")


async def _bring_up_to_date(checkout: Checkout, wanted: Snapshot) -> None:
    """While the first machine has nothing new, the worktree is left as it is, even in the middle of a rebase."""
    repository, path, branch = _place(checkout)
    new = not is_present(repository, path)
    await add_worktree(repository, path, branch, wanted.head)
    notes = _Notes(branch) if new else _notes(checkout)
    if wanted.same_as(notes.agreed):
        return
    if new and not wanted.tree and loose_ref(repository, f"refs/heads/{branch}") == wanted.head:
        _keep(checkout, replace(notes, agreed=wanted))
        return
    async with inspect(repository, path, branch) as view:
        present = await snapshot_of(view)
    # It may be work that never arrived: that of a run that was given up, or that could not be fetched.
    if not (new or await is_ancestor(repository, present.commit, wanted.commit)):
        await git(repository, "update-ref", f"{task_refs('replaced', branch)}/{present.commit[:10]}", present.commit)
    await move_worktree(repository, path, branch, present, wanted)
    _keep(checkout, replace(notes, agreed=wanted))


async def _keep_aside(checkout: Checkout, commits: list[str]) -> None:
    repository, _, branch = _place(checkout)
    await keep_strays(repository, branch, [Commit(each, "") for each in commits])


def _place(checkout: Checkout) -> tuple[Path, Path, str]:
    assert checkout.worktree and checkout.branch
    return Path(checkout.repository), Path(checkout.worktree), checkout.branch


def _notes_file(checkout: Checkout) -> Path:
    repository, path, _ = _place(checkout)
    return private_dir(repository) / f"{admin_dir(repository, path).name}.pool"


def _notes(checkout: Checkout) -> _Notes:
    try:
        return msgspec.json.decode(_notes_file(checkout).read_bytes(), type=_Notes)
    except FileNotFoundError:
        return _Notes(str(checkout.branch))


def _keep(checkout: Checkout, notes: _Notes) -> None:
    replace_privately(_notes_file(checkout), msgspec.json.encode(notes))
