"""Repositories, and the owner's settings for each."""

from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from vivad.api.call import Call
from vivad.api.command import command
from vivad.api.handlers.workspace import WorkspaceHandlers
from vivad.api.vetting import Vetting, find_repositories
from vivad.git.layout import git_dir
from vivad.maintenance.trial import Trials
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.model.options import Arguments, RunOptions
from vivad.model.places import Repository, RepositorySettings
from vivad.protocol.events import RepositoryChanged, RepositoryRemoved
from vivad.sandbox.passed import PassedValues
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees import registry
from vivad.worktrees.listing import place_filters

_SINGLE = ("setup", "check", "ports")
_LISTS = ("allow_write", "allow_socket", "pass_env", "setup_env")


class Which(Arguments):
    path: str = "."


class Trial(Which):
    base: str | None = None


class Change(RepositorySettings, kw_only=True):
    path: str = "."
    env: dict[str, str] = {}


class RepositoryFilter(Arguments):
    project: str | None = None
    workspace: str | None = None


@component
class RepoHandlers:
    store: Store
    home: Home
    passed_values: PassedValues
    trials: Trials
    vetting: Vetting
    workspace_handlers: WorkspaceHandlers

    @command("repo.add", changes=True, tool=False)
    async def add(self, call: Call, args: Which) -> dict[str, Any]:
        """Register a repository, as its first task would."""
        path = await _located(call, args.path)
        return call.commit(lambda: self._view(registry.register(self.store, path)))

    @command("repo.list")
    def list_(self, call: Call, args: RepositoryFilter) -> list[dict[str, Any]]:
        """The registered repositories, with their settings."""
        narrowed = any(place_filters(self.store, args.project, args.workspace, owner=True).values())
        bound = {
            path
            for project in self.workspace_handlers.projects_in(args.project, args.workspace)
            for path in project.repositories
        }
        known = self.store[Repository].where("1 ORDER BY path")
        return [self._view(each) for each in known if each.path in bound or not narrowed]

    @command("repo.show")
    async def show(self, call: Call, args: Which) -> dict[str, Any]:
        """A repository's settings."""
        return self._view(self._registered(await _located(call, args.path)))

    @command("repo.set", changes=True, tool=False)
    async def set_(self, call: Call, args: Change) -> dict[str, Any]:
        """Change a repository's settings. A path or a variable is added to those that it has."""
        path = await _located(call, args.path)
        unset = {name.replace("-", "_") for name in args.unset}
        if unknown := unset - {*_SINGLE, *_LISTS}:
            hint = f"The settings are {', '.join(_SINGLE + _LISTS)}."
            raise VivaError("INVALID", f"a repository has no setting {min(unknown)!r}", hint)
        opened = self.vetting.checked_options(
            call, RunOptions(allow_write=args.allow_write, allow_socket=args.allow_socket)
        )
        args.allow_write, args.allow_socket = opened.allow_write, opened.allow_socket

        def change() -> dict[str, Any]:
            repository = registry.register(self.store, path)
            changes: dict[str, Any] = dict.fromkeys(unset.intersection(_SINGLE))
            changes |= {name: getattr(args, name) or None for name in _SINGLE if getattr(args, name) is not None}
            for name in _LISTS:
                changes[name] = list(
                    dict.fromkeys(([] if name in unset else getattr(repository, name)) + getattr(args, name))
                )
            if both := set(changes["pass_env"]) & set(changes["setup_env"]):
                hint = "Clear one of the two with --unset."
                raise VivaError("CONFLICT", f"{min(both)} cannot be both for every run and for setup alone", hint)
            values = self.passed_values.read(repository.passed) | args.env
            if repository.passed:
                self.store.after_commit(partial((self.home.passed / repository.passed).unlink, missing_ok=True))
            passed = self.passed_values.keep(repository.id, changes["pass_env"] + changes["setup_env"], values)
            self.store.journal.append(RepositoryChanged(id=repository.id, path=repository.path, **changes))
            return self._view(self.store[Repository].update(repository, passed=passed, **changes))

        return call.commit(change)

    @command("repo.check", tool=False)
    async def check(self, call: Call, args: Trial) -> dict[str, Any]:
        """Try a worktree, its setup, a commit and the check, confined as a run is and without a model."""
        path = await _located(call, args.path)
        with self.store.transaction(call.actor):
            repository = registry.register(self.store, path)
        steps = await self.trials.try_repository(repository, args.base)
        return {"path": repository.path, "passed": all(step.passed is not False for step in steps), "steps": steps}

    @command("repo.remove", changes=True, tool=False)
    async def remove(self, call: Call, args: Which) -> dict[str, Any]:
        """Forget a repository and its settings. Its files, tasks and worktrees stay."""
        path = await _located(call, args.path)

        def forget() -> dict[str, Any]:
            repository = self._registered(path)
            for project in registry.projects_of(self.store, repository.path):
                registry.unbind(self.store, project, repository.path)
            self.store[Repository].delete(repository.id)
            self.store.journal.append(RepositoryRemoved.of(repository))
            self.store.after_commit(partial(self.passed_values.drop, repository.id))
            return self._view(repository)

        return call.commit(forget)

    def _registered(self, path: Path) -> Repository:
        if repository := registry.repository_at(self.store, str(path)):
            return repository
        raise VivaError("NOT_FOUND", f"{path} is not registered", "Register it with `vivactl repo add`.")

    def _view(self, repository: Repository) -> dict[str, Any]:
        view = {name: value for name, value in msgspec.structs.asdict(repository).items() if name != "passed"}
        projects = [each.name for each in registry.projects_of(self.store, repository.path)]
        return view | {"projects": projects, "missing": git_dir(Path(repository.path)) is None}


async def _located(call: Call, given: str) -> Path:
    """A registered repository is found by its id or its path even after it was moved away."""
    known = call.store[Repository].first("id = ? OR path = ?", given, str(call.path(given)))
    return Path(known.path) if known else (await find_repositories(call, [given], False))[0]
