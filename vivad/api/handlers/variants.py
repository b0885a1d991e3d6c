"""One task given to several members, each in a worktree of its own."""

from collections import Counter
from typing import Any

from msgspec.structs import replace

from vivad.api.call import Call
from vivad.api.command import Id, command
from vivad.api.handlers.run import Answer, RunHandlers
from vivad.api.handlers.task import TaskHandlers
from vivad.api.handlers.worktree import changes_in
from vivad.api.vetting import Vetting, find_repositories
from vivad.model.check import Check
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch
from vivad.model.options import OWNERS_OPTIONS, RunArguments
from vivad.model.places import Worktree
from vivad.model.record import seconds_of, stamp
from vivad.model.work import READING_KINDS
from vivad.policy.defaults import variant_name
from vivad.policy.dependencies import Dependencies
from vivad.protocol.events import VariantPicked
from vivad.runs.queue import Queue
from vivad.store.checks import shown_check
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.worktrees import choose, latest_worktrees, write_runs

VARIANT_LIMIT = 20
_COUNTS = ("files_changed", "insertions", "deletions")


class Pick(Id):
    variant: str


@component
class VariantsHandlers:
    store: Store
    dependencies: Dependencies
    queue: Queue
    run_handlers: RunHandlers
    task_handlers: TaskHandlers
    vetting: Vetting

    @command("run.variants", needs="dispatch", changes=True, owners_options=OWNERS_OPTIONS, tool=False)
    async def run_variants(self, call: Call, args: RunArguments) -> list[Answer]:
        """Like run, where `to` is several members with commas between. One may be named twice."""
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
            task = self.task_handlers.task_for(
                call, args.text, args.kind or "implementation", repositories, args.project
            )
            return [self.run_handlers.queue_run(call, task, each) for each in vetted]

        answers = await self.run_handlers.dispatched(call, queue_all)
        return [answer | {"variant": each.options.variant} for answer, each in zip(answers, vetted, strict=True)]

    @command("variants.compare", needs="anyone")
    async def compare(self, call: Call, args: Id) -> list[dict[str, Any]]:
        """A task's variants side by side: outcome, check, size of the change, time and cost."""
        task = call.task(args.id)
        worktrees = latest_worktrees(self.store, task.id)
        names = dict.fromkeys(
            [*(w.variant for w in worktrees), *(d.options.variant for d in self.queue.of_task(task.id))]
        )
        if not any(names):
            raise VivaError(
                "NOT_FOUND", f"task {task.id} has no variants", "Start some with `vivactl run --variants A,B`."
            )
        rows = []
        for name in sorted(names, key=str):
            own = [each for each in worktrees if each.variant == name]
            row = {"task_id": task.id, "variant": name, "picked": any(each.picked for each in own)}
            rows.append(row | self._runs(task.id, name) | await _size_of_change(own))
        return rows

    @command("variants.pick", changes=True)
    def pick(self, call: Call, args: Pick) -> Worktree:
        """Choose the variant that later work, `diff` and `deliver` take. The others stay until they are discarded."""
        task = call.task(args.id)
        worktrees = latest_worktrees(self.store, task.id)
        named = choose(worktrees, task.id, variant_name(args.variant))
        chosen = named[0]
        if all(each.given_up for each in named):
            raise VivaError("CONFLICT", f"the variant {chosen.variant} was discarded", "Pick another.")
        for each in worktrees:
            self.store[Worktree].update(each, picked=each.variant == chosen.variant)
        self.store.journal.append(VariantPicked(chosen.variant), task)
        self.dependencies.reconsider(task.id)
        return self.store[Worktree].get(chosen.id)

    def _runs(self, task_id: str, variant: str | None) -> dict[str, Any]:
        runs = write_runs(self.store, task_id, variant)
        last = runs[-1] if runs else None
        costs = [run.cost_usd for run in runs if run.cost_usd is not None]
        return {
            "member": last and self.store.member_name(last.member_id),
            "execution_id": last and last.id,
            "verdict": last.verdict if last else "not started",
            "success": bool(last and last.success),
            "check_passed": last and (check := shown_check(self.store[Check], last)) and check.passed,
            "summary": last and last.summary,
            "seconds": round(
                sum(seconds_of(run.finished_at or stamp()) - seconds_of(run.started_at) for run in runs), 3
            ),
            "cost_usd": sum(costs) if costs else None,
        }


async def _size_of_change(worktrees: list[Worktree]) -> dict[str, int | None]:
    try:
        changes = [await changes_in(each, 0) for each in worktrees]
    except VivaError:  # one variant that is gone must not hide the others
        return dict.fromkeys(_COUNTS)
    return {name: sum(change[name] for change in changes) for name in _COUNTS}
