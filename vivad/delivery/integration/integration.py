"""Proves a repository's finished work, and keeps the proofs on record true."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from vivad.delivery.integration import queries
from vivad.delivery.integration.bases import current_base
from vivad.delivery.integration.entries import Entry, digest, entry_of, seal_of, settings_of, waiting_in
from vivad.delivery.integration.judging import Judge, Verdict
from vivad.delivery.integration.merging import TrialMerges
from vivad.delivery.integration.trials import Trials
from vivad.delivery.targets import meant_for
from vivad.git.bases import merge_targets
from vivad.model.candidate import Proof
from vivad.model.check import Check
from vivad.model.errors import VivaError, is_shortage
from vivad.model.language import english
from vivad.model.places import Worktree
from vivad.model.settings import INTEGRATION
from vivad.model.trial import Trial
from vivad.model.work import Task
from vivad.protocol.events import IntegrationJudged
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.results import look_at


class _Group(Struct):
    """The work that is meant for one branch."""

    into: str
    base: str
    finished: list[Entry]
    failed: list[Entry]


def _is_final(proof: Proof | None, seal: str) -> bool:
    return bool(proof and proof.seal == seal and proof.outcome != "untested")


@component
class Integration:
    store: Store
    trials: Trials

    def __post_init__(self) -> None:
        self.proved: list[Callable[[Worktree], object]] = []  # for each new proof, in the transaction that records all
        self._merges: dict[tuple[str, str], TrialMerges] = {}
        self._judged: dict[tuple[str, str], str] = {}  # what each branch's last search was about

    async def prove(self, repository: Path, into: str, worktrees: list[Worktree], base: str | None = None) -> Verdict:
        """For exactly these candidates on `base`, or else on the branch as it is now. It changes no task's proof."""
        base = base or await current_base(repository, into)
        by_age = sorted(worktrees, key=lambda each: queries.task_number(self.store, each.task_id))
        return await self._judge(str(repository), into, base, True).judge([entry_of(self.store, it) for it in by_age])

    async def review(self, repository: str, patience: float | None = None) -> bool:
        """Withdraw the proofs that no longer hold. True if something is to be judged."""
        groups = await self._survey(repository, patience)
        return any(self._judged.get((repository, each.into)) != self._about(repository, each) for each in groups)

    async def run(self, repository: str) -> bool:
        """Judge all that has changed. True if any work is waiting to be merged."""
        for each in queries.without_candidate(self.store):
            if each.repository == repository:
                await look_at(self.store, each.task_id)
        groups = await self._survey(repository, None)
        for group in groups:
            if self._judged.get((repository, group.into)) != self._about(repository, group):
                await self._search(repository, group)
        await self.trials.prune()
        return any(group.finished for group in groups)

    def doubt_failures(self, repository: str) -> None:
        """In the open transaction. The owner may have mended something that is in no commit."""
        queries.forget_failures(self.store, repository)
        self._judged = {key: "" if key[0] == repository else about for key, about in self._judged.items()}

    async def _survey(self, repository: str, patience: float | None) -> list[_Group]:
        if not self.store.settings[INTEGRATION]:
            self._withdraw(queries.open_worktrees(self.store, repository))
            return []
        path, waiting = Path(repository), waiting_in(self.store, repository)
        refs = {each.worktree.base_ref for each in (*waiting.finished, *waiting.failed)}
        targets = {ref: await meant_for(path, ref) for ref in refs}
        bases = {into: await current_base(path, into, patience) for into in sorted(set(targets.values()))}
        if await self._look_where_base_moved(path, waiting.finished):
            waiting = waiting_in(self.store, repository)
        self._withdraw([each for each in waiting.left_out if each.proof and not each.proof.holds])
        finished, failed = defaultdict(list), defaultdict(list)
        for each in (it for it in waiting.failed if it.worktree.base_ref in targets):
            failed[targets[each.worktree.base_ref]].append(each)
        for each in (it for it in waiting.finished if it.worktree.base_ref in targets):
            into = targets[each.worktree.base_ref]
            if await self._merger(repository, into, bases[into]).has_landed(each):
                await look_at(self.store, each.id)
            else:
                finished[into].append(each)
        groups = [_Group(into, base, finished[into], failed[into]) for into, base in bases.items()]
        for group in groups:
            passed = [each for each in group.finished if (proof := each.worktree.current_proof) and not proof.holds]
            seal = seal_of(settings_of(self.store, repository), group.base, passed)
            stale = [each.worktree for each in passed if each.worktree.proof and each.worktree.proof.seal != seal]
            stale += [it.worktree for it in group.failed if it.worktree.proof and it.worktree.proof.base != group.base]
            if self._withdraw(stale) or not all(each.worktree.current_proof for each in group.finished):
                self._judged[repository, group.into] = ""
            elif not group.failed and all(_is_final(each.worktree.proof, seal) for each in group.finished):
                self._judged.setdefault((repository, group.into), self._about(repository, group))  # by the last daemon
        return groups

    async def _look_where_base_moved(self, repository: Path, entries: list[Entry]) -> bool:
        """Flags depend on the base: a commit that was taken off it holds each task that would bring it back."""
        worktrees = [each.worktree for each in entries]
        tips = {ref: await merge_targets(repository, ref) for ref in {each.base_ref for each in worktrees}}
        behind = [each for each in worktrees if each.candidate and each.candidate.targets != tips[each.base_ref]]
        for each in behind:
            await look_at(self.store, each.task_id)
        return bool(behind)

    def _withdraw(self, worktrees: list[Worktree]) -> bool:
        """Those that have had no other proof since they were read."""
        table = self.store[Worktree]
        if stale := [each for each in worktrees if each.proof and table.get(each.id).proof == each.proof]:
            with self.store.transaction():
                for each in stale:
                    table.update(each, proof=None)
        return bool(stale)

    async def _search(self, repository: str, group: _Group) -> None:
        judge = self._judge(repository, group.into, group.base, False)
        earlier = {each.id: each.worktree.current_proof for each in group.finished}
        suspects = {id: proof.clashes_with for id, proof in earlier.items() if proof and proof.outcome == "fails"}
        found: list[tuple[Entry, Proof | None, Trial | None]]
        try:
            verdict = await judge.judge(group.finished, suspects)
            found = [(each, verdict.proofs[each.id], verdict.failures.get(each.id)) for each in group.finished]
            for each in group.failed:
                failure = await judge.base_failure(each)
                found.append((each, judge.base_proof(each, failure) if failure else None, failure))
        except VivaError as error:
            if is_shortage(error):
                raise
            detail = english(f"Nothing was tested: {error.message}. {error.hint}")
            seal = seal_of(settings_of(self.store, repository), group.base, group.finished)
            found = [(it, Proof(it.commit, group.base, "untested", detail, seal=seal), None) for it in group.finished]
        if await current_base(Path(repository), group.into) == group.base:
            await self.store.persist(partial(self._record, repository, group, found))

    def _record(self, repository: str, group: _Group, found: list[tuple[Entry, Proof | None, Trial | None]]) -> None:
        """Nothing, if any of the tasks has moved meanwhile: what was found of the others rests on it."""
        waiting, changed = waiting_in(self.store, repository), []
        finished, failed = (
            {(each.worktree.id, each.commit) for each in some} for some in (waiting.finished, waiting.failed)
        )
        if not self.store.settings[INTEGRATION] or any(
            (it.worktree.id, it.commit) not in finished for it in group.finished
        ):
            return
        for entry, proof, failure in found:
            if (entry.worktree.id, entry.commit) not in finished | failed:
                continue
            worktree = self.store[Worktree].get(entry.worktree.id)
            known = worktree.proof
            if proof and failure:
                proof = replace(proof, check_id=self._check_of(entry, failure, known))
            self.store[Worktree].update(worktree, proof=proof)
            if proof and (known is None or replace(known, seal=proof.seal) != proof):
                self.store.journal.append(IntegrationJudged.of(proof), self.store[Task].get(entry.id))
                changed.append(worktree)
        for worktree in changed:
            for step in self.proved:
                step(worktree)
        self.store.after_commit(
            partial(self._judged.update, {(repository, group.into): self._about(repository, group)})
        )

    def _check_of(self, entry: Entry, failure: Trial, known: Proof | None) -> str:
        """The failure as a check of the task's, which is where its output is looked for."""
        checks = self.store[Check]
        if known and (check := checks.find_id(known.check_id)) and check.output_path == failure.output_path:
            return check.id
        check = Check(
            id=checks.new_id(),
            task_id=entry.id,
            purpose="integration",
            commit=failure.commit,
            command=failure.command or "",
            output_path=failure.output_path or "",
            started_at=failure.started_at,
            deadline=None,
            clock_skew=0,
            result=failure.result,
            exit_code=failure.exit_code,
            output_tail=failure.output_tail,
        )
        return checks.insert(check).id

    def _about(self, repository: str, group: _Group) -> str:
        settings = settings_of(self.store, repository)
        return digest(*(seal_of(settings, group.base, some) for some in (group.finished, group.failed)))

    def _merger(self, repository: str, into: str, base: str) -> TrialMerges:
        known = self._merges.get((repository, into))
        if known is None or known.base != base:
            known = self._merges[repository, into] = TrialMerges(self.store, Path(repository), base)
        return known

    def _judge(self, repository: str, into: str, base: str, owner_waits: bool) -> Judge:
        return Judge(
            self.trials, self._merger(repository, into, base), settings_of(self.store, repository), into, owner_waits
        )
