"""Settles the `--fix` and `--review` of a request, and refuses those that could never be carried out."""

from msgspec.structs import replace

from vivad.agents.members import Members, ResolvedMember
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch, RunSpec
from vivad.model.grant import forbidden
from vivad.model.options import RunOptions
from vivad.model.team import Member
from vivad.model.work import Task
from vivad.store.repositories import repository_at
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.queries import write_runs


@component
class OrderTerms:
    store: Store
    members: Members

    def settle(self, dispatch: Dispatch, assignee: ResolvedMember) -> RunSpec:
        spec, options, task = dispatch.spec, dispatch.options, self.store[Task].get(dispatch.task_id)
        if spec.automatic:  # The order stands as it was given.
            return spec
        if options.interactive and spec.continues:
            return replace(spec.with_options(fix=None, review=None, review_prompt=None), reviewer=None)
        if options.fix and (spec.mode != "write" or options.interactive):
            raise VivaError("INVALID", "--fix is for a write run that nobody watches", "Leave it out.")
        if not spec.writes or options.interactive:
            if options.review or options.review_prompt:
                hint = f"Leave it out, and afterwards `vivactl dispatch --task {task.id} --to MEMBER`."
                raise VivaError("INVALID", "--review is for a run that writes a worktree while nobody watches", hint)
            return spec
        repositories = [found for path in task.repositories if (found := repository_at(self.store, path))]
        if options.fix is None:
            spec = spec.with_options(fix=next((each.fix for each in repositories if each.fix), None))
        standing = [(each.review, each.review_prompt) for each in repositories if each.review]
        if spec.request.kind == "worker":  # It must not shed the review that the last run was given.
            last = write_runs(self.store, task.id, options.variant, last=1)
            given = [(run.spec.reviewer, run.options.review_prompt) for run in last if run.spec.reviewer]
            standing[:0] = given
            if given and spec.continues:  # nor go back to the terms of an earlier run
                spec = replace(spec.with_options(review=None, review_prompt=None), reviewer=None)
        return self._with_reviewer(spec, *next(iter(standing), (None, None)))

    def _with_reviewer(self, spec: RunSpec, usual: str | None, usual_prompt: str | None) -> RunSpec:
        options = spec.options
        named = spec.reviewer or (usual if options.review is None else options.review)
        reviewer = self.store[Member].find(named) if named else None
        as_usual = bool(reviewer and reviewer.id == usual)
        prompt = options.review_prompt or (usual_prompt if as_usual else None)
        if usual and spec.request.kind == "worker" and not spec.continues and not (as_usual and prompt == usual_prompt):
            raise forbidden("who reviews this work, and how, is already settled", "Leave --review and its prompt out.")
        if reviewer is None:
            if prompt:
                raise VivaError("USAGE", "--review-prompt is for a reviewer, and there is none", "Give --review too.")
            return spec
        if reviewer.id == spec.member_id:
            hint = 'Name another with --review, or nobody with --review "".'
            raise VivaError("INVALID", f"{reviewer.name} cannot review its own work", hint)
        require_reviewer(self.members, reviewer, prompt)
        return replace(spec.with_options(review=reviewer.name, review_prompt=prompt), reviewer=reviewer.id)


def require_reviewer(members: Members, member: Member, prompt: str | None) -> None:
    resolved = members.resolve(member)
    members.check_fit(resolved, "read_only", RunOptions())
    if resolved.worker.prompt == "text" and not prompt:  # It would run the task's own text.
        raise VivaError("INVALID", f"{member.name} reviews by running a command", "Give it with --review-prompt.")
