"""Answers the search's questions with git and real checks, and puts what it finds into proofs."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from vivad.delivery.integration import queries
from vivad.delivery.integration.entries import Entry, digest, editors_among, in_order, seal_of, terms_for
from vivad.delivery.integration.merging import TrialMerges
from vivad.delivery.integration.search import Fault, search
from vivad.delivery.integration.trials import Trials
from vivad.model.candidate import Proof
from vivad.model.check import as_written
from vivad.model.language import english
from vivad.model.places import Repository
from vivad.model.record import stamp
from vivad.model.trial import Trial, TrialTerms

_NAMED_FILES = 20


class Verdict(Struct):
    """Of some candidates on one base. The commits are in Viva's own object store."""

    base: str
    commit: str  # the base with all that are not held
    proofs: dict[str, Proof]  # by task
    failures: dict[str, Trial] = {}  # by task: what shows that it fails, or that the base does

    @property
    def held(self) -> dict[str, Proof]:
        return {id: proof for id, proof in self.proofs.items() if proof.holds}

    @property
    def base_fails(self) -> bool:
        return any(proof.outcome == "base_fails" for proof in self.proofs.values())


class Judge:
    """For one search. If the owner is waiting, it needs no free slot and takes no earlier failure on trust."""

    def __init__(
        self, trials: Trials, merges: TrialMerges, repository: Repository, into: str, owner_waits: bool
    ) -> None:
        self.trials, self.merger, self.repository, self.into = trials, merges, repository, into
        self._in_turn, self._since = not owner_waits, stamp() if owner_waits else ""
        self._entries: dict[str, Entry] = {}
        self._base_failures: dict[str, Trial] = {}  # by task
        self._flaky: str | None = None  # the command

    async def judge(self, entries: list[Entry], suspects: Mapping[str, list[str]] = {}) -> Verdict:
        self._entries, base = {each.id: each for each in in_order(entries)}, self.merger.base
        found = await search(list(self._entries), self, suspects, editors_among(entries))
        merging = self._named([*found.passing, *found.unjudged])
        verdict = Verdict(base, (await self.merger.of(merging)).commit or base, {})
        for each in self._named(found.passing):
            verdict.proofs[each.id] = self._passed(each, self._named(found.passing))
        for each in self._named(found.unjudged):
            verdict.failures[each.id] = failure = self._base_failures[each.id]
            verdict.proofs[each.id] = self.base_proof(each, failure)
        for id, fault in found.held.items():
            await self._hold(self._entries[id], fault, verdict)
        seal = seal_of(self.repository, base, merging)
        verdict.proofs = {id: replace(proof, seal=seal) for id, proof in verdict.proofs.items()}
        return verdict

    async def merges(self, ids: list[str]) -> bool:
        return (await self.merger.of(self._named(ids))).commit is not None

    async def passes(self, ids: list[str]) -> bool:
        return await self._failure_of(ids, 1) is None

    async def passes_at_second_try(self, ids: list[str]) -> bool:
        return await self._failure_of(ids, 2) is None

    async def spoilt_by_base(self, id: str, passing: list[str]) -> list[str]:
        entry, base = self._entries[id], self.merger.base
        passed = terms_for(self.repository, self._named(passing)).checks if passing else []
        terms = terms_for(self.repository, [entry])
        if not (new := [check for check in terms.checks if check not in passed]):
            return []
        failure = await self._failure(base, replace(terms, checks=new), [entry], 2)
        if failure is None:
            return []
        spoilt = list(self._entries.values())
        if failure.command == entry.check != self.repository.check:
            # A task's own check may well fail without its work. Only one that the base has broken since counts.
            start = entry.worktree.base
            if start == base or await self._failure(start, replace(terms, checks=[entry.check or ""]), [entry], 1):
                return []
            spoilt = [each for each in spoilt if each.check == entry.check]
        self._base_failures |= {each.id: failure for each in spoilt}
        return [each.id for each in spoilt]

    async def base_failure(self, entry: Entry) -> Trial | None:
        """For a task that failed its check after its run."""
        terms = terms_for(self.repository, [entry])
        checks = [entry.check] if entry.check else terms.checks
        return await self._failure(self.merger.base, replace(terms, checks=checks), [entry], 2)

    def base_proof(self, entry: Entry, failure: Trial) -> Proof:
        detail = english(f"The base fails too: `{_short(failure)}` fails on {self.into} without this work.")
        return Proof(entry.commit, self.merger.base, "base_fails", detail)

    def _passed(self, entry: Entry, together: list[Entry]) -> Proof:
        checks = terms_for(self.repository, together).checks
        if not checks or not (self.repository.check or entry.check in checks):
            why = (
                english("its check needs access that the other tasks lack")
                if entry.check
                else english("it has no check")
            )
            return Proof(
                entry.commit, self.merger.base, "untested", english(f"It merges, but nothing was tested: {why}.")
            )
        notes = []
        if self._flaky:
            notes.append(english(f"The check is flaky: `{self._flaky}` failed, and then passed on the same files."))
        if entry.check and entry.check not in checks:
            notes.append(
                english("The repository's check passed. Its own was left out: it needs access that the others lack.")
            )
        return Proof(entry.commit, self.merger.base, "proven", " ".join(notes) or None, flaky=bool(self._flaky))

    async def _hold(self, entry: Entry, fault: Fault, verdict: Verdict) -> None:
        proof = Proof(entry.commit, verdict.base, fault.kind, clashes_with=[fault.other] if fault.other else [])
        if fault.kind == "conflict":
            files = (await self.merger.of(self._named(fault.shown_by))).conflicts[:_NAMED_FILES]
            other = english(f"task {fault.other}") if fault.other else self.into
            detail = english(f"It conflicts with {other} in {', '.join(files) or 'a moved folder'}.")
            verdict.proofs[entry.id] = replace(proof, detail=detail, files=files)
            return
        failure = await self._failure_of(fault.shown_by, 1)
        if failure:
            verdict.failures[entry.id] = failure
        what = english(f"`{_short(failure)}` fails") if failure else english("The check fails")
        if fault.other:
            detail = english(f"{what} once it is merged together with task {fault.other}.")
            together, alone = (terms_for(self.repository, it).access for it in (self._named(fault.shown_by), [entry]))
            if together != alone:
                detail += english(" It then had less access. If the check needs more, give that to the repository.")
        elif entry.part:
            detail = english(f"{what} without the uncommitted files, which are not landed. Commit those that it needs.")
        elif entry.worktree.base != verdict.base:
            detail = english(f"{what} in a clean checkout once it is merged into {self.into}, which has moved.")
        else:
            same = failure is not None and failure.command == (entry.check or self.repository.check)
            passed_there = same and not (entry.writer and "check_failed" in entry.writer.causes)
            detail = (
                english(f"{what} in a clean checkout.") + english(" It passes only in its own folder.") * passed_there
            )
        verdict.proofs[entry.id] = replace(proof, detail=detail)

    def _named(self, ids: list[str]) -> list[Entry]:
        return [self._entries[id] for id in ids]

    async def _failure_of(self, ids: list[str], tries: int) -> Trial | None:
        entries = self._named(ids)
        commit = (await self.merger.of(entries)).commit
        assert commit
        return await self._failure(commit, terms_for(self.repository, entries), entries, tries)

    async def _failure(self, commit: str, terms: TrialTerms, entries: list[Entry], tries: int) -> Trial | None:
        """None if it passes, on record or within so many tries."""
        if not terms.checks:
            return None
        store, path = self.trials.store, self.repository.path
        key = digest(path, await self.merger.tree_of(commit), terms)
        while True:
            made = queries.attempts(store, key)
            failed = [each for each in made if each.result != "passed"]
            if len(failed) < len(made):
                self._flaky = _short(failed[0]) if failed else self._flaky
                return None
            if len([each for each in failed if each.started_at >= self._since]) >= tries:
                return failed[-1]
            own_caches = (self.trials.sandboxes.own_caches(each.worktree.path) for each in entries)
            trial = Trial(
                id=store[Trial].new_id(),
                repository=path,
                key=key,
                commit=commit,
                terms=terms,
                passed=entries[0].writer.spec.passed if entries[0].writer else None,
                caches=next((str(each.resolve()) for each in own_caches if each.is_dir()), None),
                tasks=[each.id for each in entries] if commit != self.merger.base else [],
                started_at=stamp(),
            )
            await self.trials.attempt(trial, self._in_turn)


def _short(failure: Trial) -> str:
    return as_written(failure.command or "")[:200]
