"""Runs setup and the checks on a commit, in a clean and confined checkout. An attempt outlives the daemon."""

import asyncio
import time
from functools import partial
from pathlib import Path

from viva_supervisor import OUTPUT, Rule
from vivad.agents.members import sandboxed
from vivad.delivery.integration import queries
from vivad.delivery.integration.caches import choose_cache, drop_old_caches
from vivad.delivery.integration.entries import settings_of
from vivad.git.clean_checkout import check_out_apart
from vivad.git.layout import remove_tree
from vivad.git.own_objects import objects_dir
from vivad.model.errors import VivaError, is_shortage
from vivad.model.home import Home
from vivad.model.moments import parse_duration
from vivad.model.record import stamp
from vivad.model.settings import CHECK_TIMEOUT, SETUP_TIMEOUT
from vivad.model.trial import Trial
from vivad.model.work import Checkout, WorkLocation
from vivad.policy.ports import Ports
from vivad.runner.shell_step import ShellResult, ShellSteps
from vivad.runs.queue import Queue
from vivad.sandbox.passed import PassedValues
from vivad.sandbox.spec import Sandboxes, SandboxSpec, folder_name
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component
from vivad.worktrees.results import result_of

KEPT_DAYS = 14


@component
class Trials:
    store: Store
    home: Home
    background: Background
    passed_values: PassedValues
    ports: Ports
    queue: Queue
    sandboxes: Sandboxes
    shell_steps: ShellSteps

    def __post_init__(self) -> None:
        self.running: dict[str, tuple[Trial, asyncio.Task[None]]] = {}  # by key

    def take_up(self) -> None:
        for trial in queries.unfinished(self.store):
            self._begin(trial)

    async def attempt(self, trial: Trial, in_turn: bool) -> None:
        """Make it, or see out the same one that is under way. `in_turn`, it waits for a slot that no run wants."""
        known = len(queries.attempts(self.store, trial.key))
        if trial.key not in self.running:
            await self.sandboxes.require(trial.terms.access)
            if in_turn:
                await self.queue.spare_slot()
        if len(queries.attempts(self.store, trial.key)) > known:
            return
        if trial.key not in self.running:
            self._begin(trial)
        work = self.running[trial.key][1]
        await asyncio.wait([work])
        if work.cancelled():
            raise VivaError("UNAVAILABLE", "the check of the merge was stopped", "Try again.")
        work.result()

    def stop_all(self) -> None:
        for _, work in self.running.values():
            work.cancel()

    async def prune(self) -> None:
        for trial in queries.older_than(self.store, stamp(time.time() - KEPT_DAYS * 86_400)):
            await asyncio.to_thread(remove_tree, self._folder(trial))
            await self.store.persist(partial(self.store[Trial].delete, trial.id))

    def _begin(self, trial: Trial) -> None:
        def end(_: object) -> None:
            del self.running[trial.key]
            self.queue.give_slot_back()

        self.queue.take_slot()
        work = self.background.spawn(self._see_out(trial))
        self.running[trial.key] = trial, work
        work.add_done_callback(end)

    async def _see_out(self, trial: Trial) -> None:
        table, folder = self.store[Trial], self._folder(trial)
        if not table.find_id(trial.id):
            trial.started_at = stamp()
            if not trial.caches and sandboxed(self.store, trial.terms.access):
                await self._give_cache(trial)
            await self.store.persist(partial(table.insert, trial))
        try:
            command, ran = await self._run(trial, folder)
        except BaseException:
            if not self.background.stopping.is_set():
                self.background.spawn(self._abandon(trial))
            raise
        result = {"result": ran.conclusion, "exit_code": ran.exit_code, "output_tail": ran.tail}
        await self.store.persist(partial(table.update, trial, command=command, output_path=str(ran.output), **result))
        await asyncio.to_thread(remove_tree, folder / "work")

    async def _give_cache(self, trial: Trial) -> None:
        def is_merged(task_id: str) -> bool:
            return result_of(self.store, task_id).state == "merged"

        folder = self.home.caches / "integration" / folder_name(trial.repository)
        in_use = {each.caches for each, _ in self.running.values()}
        trial.caches = str(choose_cache(folder, trial, in_use, is_merged))
        await drop_old_caches(folder, in_use)

    async def _abandon(self, trial: Trial) -> None:
        await self.store.persist(partial(self.store[Trial].delete, trial.id))
        await asyncio.sleep(3)  # Its command has two seconds to end.
        await asyncio.to_thread(remove_tree, self._folder(trial))

    async def _run(self, trial: Trial, folder: Path) -> tuple[str, ShellResult]:
        repository, settings = Path(trial.repository), self.store.settings
        path, whole = folder / "work" / repository.name, folder / "checked-out"
        if not whole.exists():
            await asyncio.to_thread(remove_tree, folder)
            try:
                await check_out_apart(repository, path, trial.commit)
            except VivaError as error:  # A task may be the cause, as by naming a submodule's commit that nobody has.
                if is_shortage(error):
                    raise
                (folder / OUTPUT).write_text(f"{error.message}\n", "utf-8")
                return "git checkout", ShellResult("failed", None, folder / OUTPUT, error.message)
            whole.touch()
        spec = await self._confine(trial, path, folder / "files")
        steps = [(trial.terms.setup, SETUP_TIMEOUT)] if trial.terms.setup else []
        steps += [(check, CHECK_TIMEOUT) for check in trial.terms.checks]
        for number, (command, limit) in enumerate(steps):
            ran = await self.shell_steps.run(folder / str(number), command, spec, parse_duration(settings[limit]))
            if not ran.passed:
                break
        return command, ran

    async def _confine(self, trial: Trial, path: Path, files: Path) -> SandboxSpec:
        repository, access = settings_of(self.store, trial.repository), trial.terms.access
        values = self.passed_values.read(trial.passed) | self.passed_values.read(repository.passed)
        variables = {name: value for name, value in values.items() if name in access.pass_env}
        variables |= self.ports.allot(repository.ports)
        rules = [Rule(objects_dir(Path(trial.repository)), "read"), Rule(path, "write")]
        rules += [Rule(Path(payload), "read") for payload in trial.terms.payloads]
        confined = sandboxed(self.store, access)
        return await self.sandboxes.spec_for(
            WorkLocation("worktree", str(path), None, "write"),
            [Checkout(trial.repository, str(path))],
            access,
            files=files,
            sandboxed=confined,
            extra_rules=rules,
            variables=variables,
            cache=Path(trial.caches) if trial.caches and confined else None,
        )

    def _folder(self, trial: Trial) -> Path:
        return self.home.trials / trial.id
