"""Completes a request for a run with its repositories' settings, and settles which worktree it is for."""

import re
import shlex

from msgspec.structs import replace

from vivad.agents.members import ResolvedMember
from vivad.model.check import command_in, way_to_top
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch, RunSpec
from vivad.model.home import Home
from vivad.model.origin import Origin
from vivad.model.places import Repository, Worktree
from vivad.model.work import Task, worktree_key
from vivad.policy import queries
from vivad.sandbox.passed import PassedValues
from vivad.store.repositories import repository_at
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.queries import worktrees_of
from vivad.worktrees.setup import WorktreeSetup
from vivad.worktrees.worktrees import choose, place_of


def variant_name(text: str) -> str:
    """Fit for a folder and a branch, also on a disk that ignores case."""
    return re.sub(r"[^\w-]", "-", text.lower())[:40]


@component
class Defaults:
    store: Store
    home: Home
    passed_values: PassedValues
    setup: WorktreeSetup

    def complete(self, dispatch: Dispatch, assignee: ResolvedMember) -> RunSpec:
        task, spec, options = self.store[Task].get(dispatch.task_id), dispatch.spec, dispatch.options
        if task.has_worktree:
            variant = self._variant(dispatch, assignee)
            spec = replace(spec.with_options(variant=variant), writes=spec.writes and worktree_key(task.id, variant))
        elif options.base or options.variant:
            raise VivaError(
                "INVALID",
                f"--{'base' if options.base else 'variant'} is for a worktree, and this task has none",
                "Leave it out, or give the task a repository and --kind implementation.",
            )
        spec = self._placed(spec, task)
        repositories = [found for path in task.repositories if (found := repository_at(self.store, path))]
        return self._with_check(self._widened(spec, task, repositories), task, repositories) if repositories else spec

    def _placed(self, spec: RunSpec, task: Task) -> RunSpec:
        """The folder and the branch are the task's, for its later runs too."""
        origin, options = task.origin or Origin(), spec.options
        if options.branch and options.branch != origin.branch:
            if not task.has_worktree or len(task.repositories) > 1:
                hint = "Leave it out, or give the task one repository and --kind implementation."
                raise VivaError("INVALID", "--branch is for a task with one worktree", hint)
            if origin.branch or origin.pull or worktrees_of(self.store, task.id):
                raise VivaError("CONFLICT", f"task {task.id} already has its branch", "Start a new task.")
            origin = replace(origin, branch=options.branch)
            self.store[Task].update(task, origin=origin)
        if options.variant and (origin.branch or origin.pull):
            raise VivaError("INVALID", "variants cannot share one branch", "Start them from it with --base.")
        return spec.with_options(dir=options.dir or origin.dir)

    def _variant(self, dispatch: Dispatch, assignee: ResolvedMember) -> str | None:
        worktrees, variant = worktrees_of(self.store, dispatch.task_id), dispatch.options.variant
        known = {each.variant for each in worktrees} | queries.queued_variants(self.store, dispatch.task_id)
        if variant is not None:
            variant = variant_name(variant) or None
            if dispatch.mode == "read_only" and variant not in known:
                choose(worktrees, dispatch.task_id, variant)  # says which there are
        elif known and None not in known:
            variant = _meant(dispatch, assignee, known, worktrees)
        own, base = next((each for each in worktrees if each.variant == variant), None), dispatch.options.base
        if own and base and base not in (own.asked_base, own.base_ref, own.base):
            hint = "Leave --base out, or start a new task."
            raise VivaError("CONFLICT", f"task {own.task_id} already has a worktree, made from {own.base_ref}", hint)
        return variant

    def _widened(self, spec: RunSpec, task: Task, repositories: list[Repository]) -> RunSpec:
        merged = {
            name: list(dict.fromkeys(item for each in (spec.options, *repositories) for item in getattr(each, name)))
            for name in ("allow_read", "allow_write", "allow_socket", "pass_env")
        }
        values: dict[str, str] = {}
        for each in repositories:
            values |= self.setup.values_of(each, each.pass_env)
        if values:
            values |= self.passed_values.read(spec.passed)
            spec = replace(spec, passed=self.passed_values.keep(task.id, list(values), values))
        return spec.with_options(**merged, memory=spec.options.memory or repositories[0].memory)

    def _with_check(self, spec: RunSpec, task: Task, repositories: list[Repository]) -> RunSpec:
        given = spec.options.check
        # The owner may replace the repository's check. A member may only add to it.
        replaced = given is not None and (spec.request.kind != "worker" or spec.continues)
        if not spec.writes or replaced:
            return spec
        checks, variant = [], spec.options.variant
        made = {each.repository: each.path for each in worktrees_of(self.store, task.id) if each.variant == variant}
        for each in repositories:
            if each.path == task.repositories[0]:
                top = way_to_top(spec.options.dir)
            else:
                top = made.get(each.path) or str(place_of(self.home, each.path, task.id, variant)[1])
            if each.check:
                checks.append(command_in(top, each.check))
        if given and given not in checks:
            checks.append(given)
        joined = " && ".join(f"sh -c {shlex.quote(check)}" for check in checks)
        check = checks[0] if len(checks) == 1 else joined or None
        return replace(spec.with_options(check=check), default_check=None if given else check)


def _meant(
    dispatch: Dispatch, assignee: ResolvedMember, known: set[str | None], worktrees: list[Worktree]
) -> str | None:
    """Of a task's variants: the one picked, or the member's own, or the only one."""
    picked = [each.variant for each in worktrees if each.picked]
    meant = picked or known & {variant_name(assignee.member.name)} or known
    if len(set(meant)) > 1:
        names = ", ".join(sorted(map(str, known)))
        raise VivaError("INVALID", f"task {dispatch.task_id} has several variants: {names}", "Name one with --variant.")
    return next(iter(meant))
