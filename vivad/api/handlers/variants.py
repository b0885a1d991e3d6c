"""One task given to several members, each in a worktree of its own."""

from collections import Counter

from msgspec.structs import replace

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.api.requests import RunRequests
from vivad.api.vetting import Vetting, find_repositories
from vivad.delivery.variants import pick_variant
from vivad.model.check import Check
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch
from vivad.model.options import RunArguments
from vivad.model.places import Worktree
from vivad.model.record import seconds_of, stamp
from vivad.model.work import READING_KINDS
from vivad.policy.defaults import variant_name
from vivad.policy.dependencies import Dependencies
from vivad.protocol.command import OneTask, reply_from
from vivad.protocol.run import VARIANTS, Started
from vivad.protocol.worktree import COMPARE, PICK, Pick, VariantView, WorktreeView
from vivad.report.patches import changes_in
from vivad.runs.queue import Queue
from vivad.store.checks import shown_check
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.queries import latest_worktrees, write_runs

VARIANT_LIMIT = 20
_COUNTS = ("files_changed", "insertions", "deletions")


@component
class VariantsHandlers:
    store: Store
    dependencies: Dependencies
    queue: Queue
    requests: RunRequests
    vetting: Vetting

    @handles(VARIANTS)
    async def run_variants(self, call: Call, args: RunArguments) -> list[Started]:
        members = [name.strip() for name in args.to.replace("，", ",").split(",") if name.strip()]
        if not 2 <= len(members) <= VARIANT_LIMIT:
            raise VivaError(
                "USAGE", f"--variants takes 2 to {VARIANT_LIMIT} members", "Name them as in --variants ann,bob."
            )
        repositories = await find_repositories(call, args.repo, args.no_repo)
        if not repositories or args.kind in READING_KINDS or args.mode == "read_only" or args.variant:
            hint = "Give a repository, and leave --kind, --mode and --variant out."
            raise VivaError("USAGE", "variants are write runs, each in a worktree named after its member", hint)
        vetted, seen = [], Counter[str]()
        for member in members:
            each = await self.vetting.vet(call, replace(args, to=member, mode="write"))
            name = variant_name(each.assignee.member.name)[:36]
            while seen[name]:
                seen[name] += 1
                name = f"{name}-{seen[name]}"
            seen[name] = 1
            each.options.variant = name
            vetted.append(each)

        def queue_all() -> list[Dispatch]:
            kind = args.kind or "implementation"
            task = self.requests.new_task(call, args.text, kind, repositories, args.project, vetted[0].origin)
            return [self.requests.queue_run(call, task, each) for each in vetted]

        answers = await self.requests.start(call, queue_all)
        return [replace(answer, variant=each.options.variant) for answer, each in zip(answers, vetted, strict=True)]

    @handles(COMPARE)
    async def compare(self, call: Call, args: OneTask) -> list[VariantView]:
        task = call.task(args.id)
        worktrees = latest_worktrees(self.store, task.id)
        names = dict.fromkeys(
            [*(w.variant for w in worktrees), *(d.options.variant for d in self.queue.of_task(task.id))]
        )
        if not any(names):
            raise VivaError(
                "NOT_FOUND", f"task {task.id} has no variants", "Start some with `vivactl run --variants A,B`."
            )
        return [await self._view(task.id, name, worktrees) for name in sorted(names, key=str)]

    @handles(PICK)
    def pick(self, call: Call, args: Pick) -> WorktreeView:
        return reply_from(WorktreeView, pick_variant(self.store, self.dependencies, call.task(args.id), args.variant))

    async def _view(self, task_id: str, variant: str | None, worktrees: list[Worktree]) -> VariantView:
        own = [each for each in worktrees if each.variant == variant]
        runs = write_runs(self.store, task_id, variant)
        last = runs[-1] if runs else None
        costs = [run.cost_usd for run in runs if run.cost_usd is not None]
        return VariantView(
            task_id=task_id,
            variant=variant,
            picked=any(each.picked for each in own),
            member=self.store.member_name(last.member_id) if last else None,
            execution_id=last.id if last else None,
            verdict=last.verdict if last else "not started",
            success=bool(last and last.success),
            check_passed=check.passed if last and (check := shown_check(self.store[Check], last)) else None,
            summary=last.summary if last else None,
            seconds=round(sum(seconds_of(run.finished_at or stamp()) - seconds_of(run.started_at) for run in runs), 3),
            cost_usd=sum(costs) if costs else None,
            **await _size_of_change(self.store, own),
        )


async def _size_of_change(store: Store, worktrees: list[Worktree]) -> dict[str, int | None]:
    try:
        changes = [await changes_in(store, each, 0) for each in worktrees]
    except VivaError:  # one variant that is gone must not hide the others
        return dict.fromkeys(_COUNTS)
    return {name: sum(getattr(change, name) for change in changes) for name in _COUNTS}
