"""From an admitted dispatch to its start."""

import asyncio
import shutil

from vivad.agents.members import Members, ResolvedMember, sandboxed, session_to_resume
from vivad.model.execution import Authority, Dispatch, EngineUsed, Execution, account_on
from vivad.model.grant import Grant
from vivad.model.home import Home
from vivad.model.record import stamp
from vivad.model.team import Member
from vivad.model.work import Checkout, Task, WorkLocation
from vivad.runner.runner import OUTPUT, Launch, Runner, RunnerFor
from vivad.runs.brief import write_brief
from vivad.runs.plan import Plan
from vivad.runs.starter import Starter
from vivad.runs.steps import Steps
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component
from vivad.worktrees.preparation import WorktreePreparation


@component
class Launcher:
    store: Store
    home: Home
    background: Background
    steps: Steps
    members: Members
    preparation: WorktreePreparation
    runner_for: RunnerFor
    starter: Starter

    async def launch(self, dispatch: Dispatch) -> None:
        store = self.store
        task = store[Task].get(dispatch.task_id)
        assignee = self.members.resolve(store[Member].get(dispatch.member_id))
        self.members.check_fit(assignee, dispatch.mode, dispatch.options, here=not dispatch.machine)
        location, checkouts = await self.preparation.prepare(task, dispatch)
        runner = self.runner_for(dispatch.spec)
        execution = self._draft(dispatch, runner, task, assignee, location, checkouts)
        earlier = None if dispatch.spec.fresh else store[Execution].find_id(dispatch.continues)
        session = session_to_resume(earlier, assignee) if earlier and earlier.machine == dispatch.machine else None
        plan = Plan(dispatch, task, assignee, execution, self.home.runs / execution.id, session)
        execution.resumed = plan.resume is not None
        plan.folder.mkdir()
        try:
            execution.files.mkdir()
            for prepare in self.steps.prepare:
                await prepare(plan)
            brief, prompt = write_brief(store, plan)
            launch = Launch(
                execution,
                assignee.worker,
                assignee.engine,
                brief,
                prompt,
                plan.resume,
                plan.readable,
                plan.skills,
                plan.max_cost,
            )
            await self.starter.start(dispatch, execution, await runner.prepare(launch), runner.starts_at_once)
        except BaseException:
            # At the daemon's end, the next one looks in the folder for a claim.
            if dispatch.phase != "launching" or not self.background.stopping.is_set():
                shutil.rmtree(plan.folder, ignore_errors=True)
                if plan.folder.exists():  # which takes a descriptor
                    asyncio.get_running_loop().call_later(2, shutil.rmtree, plan.folder, True)
            raise

    def _draft(
        self,
        dispatch: Dispatch,
        runner: Runner,
        task: Task,
        assignee: ResolvedMember,
        location: WorkLocation,
        checkouts: list[Checkout],
    ) -> Execution:
        id = self.store[Execution].new_id()
        grant = self.store[Grant].get(dispatch.grant_id) if dispatch.grant_id else None
        live = grant and not grant.lapsed(stamp())
        return Execution(
            id=id,
            task_id=task.id,
            workspace_id=task.workspace_id,
            project_id=task.project_id,
            member_id=assignee.member.id,
            role=assignee.role.id,
            engine=EngineUsed(assignee.engine.id, assignee.engine.model),
            tool=assignee.worker.name,
            work_location=location,
            spec=dispatch.spec,
            authority=Authority(grant.id, grant.actions, grant.mode_max, grant.delegated_from)
            if grant and live
            else Authority(),
            sandbox=runner.sandbox() if sandboxed(self.store, dispatch.options) else "none",
            dispatch_id=dispatch.id,
            account=account_on(dispatch.machine, assignee.engine.account_id),
            reader=None if dispatch.options.interactive else assignee.worker.reader,
            checkouts=checkouts,
            output_path=str(self.home.runs / id / OUTPUT),
            handle=runner.unstarted(),
            started_at=stamp(),
        )
