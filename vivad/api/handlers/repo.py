"""Repositories, and the owner's settings for each."""

import asyncio
from functools import partial
from pathlib import Path
from typing import Any

from viva_proxy.hosts import parse_list
from vivad.agents.members import Members
from vivad.api.call import Call
from vivad.api.command import handles
from vivad.api.vetting import Vetting, find_repositories
from vivad.git.layout import git_dir
from vivad.git.named_branches import is_branch_name
from vivad.maintenance.repo_check import RepoChecks
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.model.hosts import checked_hosts
from vivad.model.options import RunOptions
from vivad.model.places import Repository
from vivad.model.team import Member
from vivad.policy.order_terms import require_reviewer
from vivad.protocol.command import reply_from
from vivad.protocol.events import RepositoryChanged, RepositoryMoved, RepositoryRemoved
from vivad.protocol.repo import (
    ADD,
    CHECK,
    LIST,
    MOVE,
    REMOVE,
    SET,
    SHOW,
    CheckedRepo,
    OneRepo,
    RepoCheck,
    RepoFilter,
    RepoMove,
    RepoSettings,
    RepoView,
)
from vivad.runs.queue import Queue
from vivad.sandbox.passed import PassedValues
from vivad.sandbox.proxy import ProxyProcess
from vivad.store.repositories import repository_at
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees import queries, registry
from vivad.worktrees.listing import scope_of
from vivad.worktrees.moving import repair, require_same

_SINGLE = ("setup", "check", "fix", "review", "review_prompt", "ports", "network", "memory", "branch_prefix", "on")
_LISTS = (
    "allow_read",
    "sibling",
    "allow_write",
    "allow_socket",
    "allow_host",
    "setup_hosts",
    "pass_env",
    "setup_env",
    "test_path",
)


@component
class RepoHandlers:
    store: Store
    home: Home
    members: Members
    passed_values: PassedValues
    proxy: ProxyProcess
    queue: Queue
    repo_checks: RepoChecks
    vetting: Vetting

    @handles(ADD)
    async def add(self, call: Call, args: OneRepo) -> RepoView:
        path = await _located(call, args.path)
        return call.commit(lambda: self._view(registry.register(self.store, path)))

    @handles(LIST)
    def list_(self, call: Call, args: RepoFilter) -> list[RepoView]:
        scope = scope_of(self.store, args.project, args.workspace, call.at_terminal)
        bound = {path for project in queries.projects(self.store, *scope) for path in project.repositories}
        return [self._view(each) for each in queries.repositories(self.store) if each.path in bound or not any(scope)]

    @handles(SHOW)
    async def show(self, call: Call, args: OneRepo) -> RepoView:
        return self._view(self._registered(await _located(call, args.path)))

    @handles(SET)
    async def set_(self, call: Call, args: RepoSettings) -> RepoView:
        path = await _located(call, args.path)
        unset = {name.replace("-", "_") for name in args.unset}
        if unknown := unset - {*_SINGLE, *_LISTS}:
            hint = f"The settings are {', '.join(_SINGLE + _LISTS)}."
            raise VivaError("INVALID", f"a repository has no setting {min(unknown)!r}", hint)
        if outside := [each for each in args.test_path if each.startswith(("/", "..")) or each.strip() in ("", ".")]:
            hint = "Give it from the repository's top, such as `qa` or `src/*.check.ts`."
            raise VivaError("INVALID", f"the test path {outside[0]!r} is not inside the repository", hint)
        opened = self.vetting.checked_options(
            call,
            RunOptions(
                on=args.on or None, memory=args.memory, allow_write=args.allow_write, allow_socket=args.allow_socket
            ),
        )
        args.allow_read = self.vetting.checked_options(call, RunOptions(allow_read=args.allow_read)).allow_read
        args.sibling = [str(self.vetting.sibling(call, path, given)) for given in args.sibling]
        args.allow_write, args.allow_socket = opened.allow_write, opened.allow_socket
        args.allow_host = checked_hosts(args.allow_host)
        if args.branch_prefix:
            args.branch_prefix = args.branch_prefix.removesuffix("/") + "/"
            if not await is_branch_name(path, f"{args.branch_prefix}name"):
                raise VivaError("INVALID", f"{args.branch_prefix[:100]!r} cannot begin a branch's name", "Try feat/.")

        def change() -> RepoView:
            repository = registry.register(self.store, path)
            changes: dict[str, Any] = dict.fromkeys(unset.intersection(_SINGLE))
            changes |= {name: getattr(args, name) or None for name in _SINGLE if getattr(args, name) is not None}
            for name in _LISTS:
                changes[name] = list(
                    dict.fromkeys(([] if name in unset else getattr(repository, name)) + getattr(args, name, []))
                )
            if reviewer := changes.get("review", repository.review if "review_prompt" in changes else None):
                member = self.store[Member].find(reviewer)
                require_reviewer(self.members, member, changes.get("review_prompt", repository.review_prompt))
                changes["review"] = member.id
            if both := set(changes["pass_env"]) & set(changes["setup_env"]):
                hint = "Clear one of the two with --unset."
                raise VivaError("CONFLICT", f"{min(both)} cannot be both for every run and for setup alone", hint)
            values = self.passed_values.read(repository.passed) | args.env
            if repository.passed:
                self.store.after_commit(partial((self.home.passed / repository.passed).unlink, missing_ok=True))
            passed = self.passed_values.keep(repository.id, changes["pass_env"] + changes["setup_env"], values)
            self.store.after_commit(partial(self.proxy.allow, repository.path, parse_list(args.allow_host)))
            self.store.journal.append(RepositoryChanged(id=repository.id, path=repository.path, **changes))
            return self._view(self.store[Repository].update(repository, passed=passed, **changes))

        return call.commit(change)

    @handles(CHECK)
    async def check(self, call: Call, args: RepoCheck) -> CheckedRepo:
        path = await _located(call, args.path)
        with self.store.transaction(call.actor):
            repository = registry.register(self.store, path)
        steps = await self.repo_checks.check(repository, args.base)
        return CheckedRepo(repository.path, all(step.passed is not False for step in steps), steps)

    @handles(MOVE)
    async def move(self, call: Call, args: RepoMove) -> RepoView:
        known = queries.repository_known_as(self.store, args.old, call.path(args.old))
        if known is None:
            raise VivaError("NOT_FOUND", f"{args.old} is not registered", "See `vivactl repo list`.")
        old, (new,) = known.path, await find_repositories(call, [args.new], False)
        worktrees = queries.unremoved_worktrees(self.store, old)
        await require_same(Path(old), new, worktrees)
        for task in queries.unfinished_in(self.store, old):
            if self.queue.is_busy(task.id):
                raise VivaError("CONFLICT", f"task {task.id} is running or queued", f"First `vivactl stop {task.id}`.")
        if repository_at(self.store, str(new)):
            hint = f"Forget that one with `vivactl repo remove {new}`. Its tasks stay."
            raise VivaError("CONFLICT", f"{new} is registered as another repository", hint)
        await asyncio.to_thread(repair, Path(old), new, worktrees)

        def follow() -> RepoView:
            queries.rename_repository(self.store, old, str(new))
            self.store.journal.append(RepositoryMoved(id=known.id, path=str(new), previous=old))
            return self._view(self.store[Repository].update(known, path=str(new)))

        return call.commit(follow)

    @handles(REMOVE)
    async def remove(self, call: Call, args: OneRepo) -> RepoView:
        path = await _located(call, args.path)

        def forget() -> RepoView:
            repository = self._registered(path)
            for project in queries.projects_of(self.store, repository.path):
                registry.unbind(self.store, project, repository.path)
            self.store[Repository].delete(repository.id)
            self.store.journal.append(RepositoryRemoved.of(repository))
            self.store.after_commit(partial(self.passed_values.drop, repository.id))
            return self._view(repository)

        return call.commit(forget)

    def _registered(self, path: Path) -> Repository:
        if repository := repository_at(self.store, str(path)):
            return repository
        raise VivaError("NOT_FOUND", f"{path} is not registered", "Register it with `vivactl repo add`.")

    def _view(self, repository: Repository) -> RepoView:
        projects = [each.name for each in queries.projects_of(self.store, repository.path)]
        review = repository.review and self.store.member_name(repository.review)
        return reply_from(
            RepoView, repository, projects=projects, review=review, missing=git_dir(Path(repository.path)) is None
        )


async def _located(call: Call, given: str) -> Path:
    """A registered repository is found by its id or its path even after it was moved away."""
    known = queries.repository_known_as(call.store, given, call.path(given))
    return Path(known.path) if known else (await find_repositories(call, [given], False))[0]
