"""Which work the integration takes, in which order, and what it runs on it."""

import hashlib
import shlex
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from vivad.delivery.integration import queries
from vivad.model.check import Check, command_in
from vivad.model.execution import Execution
from vivad.model.options import RunOptions
from vivad.model.places import Repository, Worktree
from vivad.model.task_result import TaskResult
from vivad.model.trial import TrialTerms
from vivad.model.trigger import PAYLOAD_VARIABLE, REQUEST_VARIABLES
from vivad.model.work import Task
from vivad.store.checks import check_of
from vivad.store.repositories import repository_at
from vivad.store.store import Store
from vivad.worktrees.flags.linked import committed_part
from vivad.worktrees.queries import latest_worktrees, write_runs
from vivad.worktrees.results import result_of
from vivad.worktrees.worktrees import standing_worktrees

_GRANTED = ("allow_host", "allow_read", "allow_write", "allow_socket", "pass_env")
_NARROWEST_FIRST = ("listed", None, "public", "host")  # None is the repository's


class Entry(Struct, frozen=True):
    """One task's candidate in one repository."""

    worktree: Worktree
    commit: str
    title: str
    check: str | None
    writer: Execution | None  # its last write run, whose access the check had
    hosts: list[str]  # those that the owner has allowed the task since
    payload: str | None = None  # the file of its trigger's request, where its check names that
    part: str | None = None  # the commit that is merged in its place, where `land` leaves uncommitted files out

    @property
    def merged(self) -> str:
        return self.part or self.commit

    @property
    def id(self) -> str:
        return self.worktree.task_id

    @property
    def options(self) -> RunOptions:
        given = self.writer.options if self.writer else RunOptions()
        return replace(given, allow_host=[*given.allow_host, *self.hosts])


def entry_of(store: Store, worktree: Worktree) -> Entry:
    assert worktree.candidate
    task = store[Task].get(worktree.task_id)
    writer = next(iter(write_runs(store, task.id, worktree.variant, 1)), None)
    check = writer.spec.own_check if writer and task.repositories[0] == worktree.repository else None
    check = command_in(writer.work_location.dir, check) if writer and check else None
    # One that goes on into the task's other worktrees would test those folders. Each repository has its own check.
    spans = check and len(task.repositories) > 1 and str(Path(worktree.path).parents[1]) in check
    check, payload = None if spans else check or None, None
    request = {name: writer.variables[name] for name in REQUEST_VARIABLES if writer and name in writer.variables}
    if check and any(name in check for name in request):  # Each task's differ, so they go with its check.
        exported = " ".join(f"{name}={shlex.quote(value)}" for name, value in request.items())
        check, payload = f"export {exported}; {check}", request[PAYLOAD_VARIABLE]
    return Entry(worktree, worktree.candidate.commit, task.title, check, writer, task.allow_host, payload)


def is_finished(result: TaskResult) -> bool:
    """Nothing but the integration itself stands between it and a merge."""
    return result.state in ("ready", "held") and set(result.held_by) <= {"conflict", "integration"}


def failed_its_check(store: Store, result: TaskResult) -> bool:
    """Then the question is only whether the base fails it too."""
    run = store[Execution].get(result.execution_id) if result.state == "failed" and result.execution_id else None
    check = store[Check].find_id(result.recheck_id) or (check_of(store[Check], run) if run else None)
    return bool(run and check and check.result == "failed")


class Waiting(Struct):
    """A repository's open work."""

    finished: list[Entry] = []  # one variant of each task
    failed: list[Entry] = []
    left_out: list[Worktree] = []


def waiting_in(store: Store, repository: str) -> Waiting:
    waiting, taken = Waiting(), set()
    for each in queries.open_worktrees(store, repository):
        result = result_of(store, each.task_id, each.variant)
        if result.state == "merged":
            continue
        standing = each.variant is None or each in standing_worktrees(latest_worktrees(store, each.task_id))
        changed = bool(each.candidate and each.candidate.commit != each.base)
        if standing and changed and is_finished(result) and each.task_id not in taken:
            taken.add(each.task_id)
            part = each.candidate and committed_part(store[Task].get(each.task_id), each, each.candidate)
            waiting.finished.append(replace(entry_of(store, each), part=part))
        elif failed_its_check(store, result):
            waiting.failed.append(entry_of(store, each))
        else:
            waiting.left_out.append(each)
    return waiting


def in_order(entries: list[Entry]) -> list[Entry]:
    """As given, but each after those that it builds on."""
    left, ordered = {each.id: each for each in entries}, []
    path = [each.id for each in reversed(entries)]
    while path:
        if path[-1] not in left:
            path.pop()
        elif first := next((id for id in left[path[-1]].worktree.after if id in left), None):
            path.append(first)
        else:
            ordered.append(left.pop(path.pop()))
    return ordered


def editors_among(entries: list[Entry]) -> set[str]:
    """Those that change the check's own files, or bring a task that does."""
    candidates = {each.id: each.worktree.candidate for each in entries if each.worktree.candidate}
    own = {id for id, it in candidates.items() if any(flag.kind == "check_edited" for flag in it.flags)}
    worktrees = {each.worktree.id for each in entries if each.id in own}
    return own | {id for id, it in candidates.items() if worktrees & it.carries.keys()}


def settings_of(store: Store, repository: str) -> Repository:
    return repository_at(store, repository) or Repository(id="", path=repository)


def terms_for(repository: Repository, entries: list[Entry]) -> TrialTerms:
    """Merged code gets only the access that all its tasks had. A task's own check that had more is left out."""
    access = _shared_access(repository, [each.options for each in entries])
    own = {each.check for each in entries if each.check and _shared_access(repository, [each.options]) == access}
    checks = [*filter(None, [repository.check]), *sorted(own - {repository.check})]
    payloads = sorted(each.payload for each in entries if each.payload and each.check in own)
    return TrialTerms(repository.setup, checks, access, payloads)


def _shared_access(repository: Repository, given: list[RunOptions]) -> RunOptions:
    lists = {
        name: sorted(set(getattr(repository, name)) | set.intersection(*(set(getattr(each, name)) for each in given)))
        for name in _GRANTED
    }
    network = min((each.network for each in given), key=_NARROWEST_FIRST.index)
    unconfined = all(each.no_sandbox for each in given)
    return msgspec.convert(lists | {"network": network, "no_sandbox": unconfined}, RunOptions)


def digest(*facts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(facts)).hexdigest()[:32]


def seal_of(repository: Repository, base: str, entries: list[Entry]) -> str:
    """All that a verdict on these tasks together rests on."""
    work = sorted((each.merged, each.check or "") for each in entries)
    settings = [getattr(repository, name) for name in ("setup", "check", "network", *_GRANTED)]
    return digest(base, work, settings)
