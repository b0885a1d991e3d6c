"""From an admitted dispatch to the job that runs it."""

import asyncio
import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from viva_supervisor import OUTPUT, Job, boot_id, sandbox_name
from vivad.agents.members import Members, ResolvedMember, sandboxed, session_to_resume
from vivad.agents.workers.invocation import invoke
from vivad.agents.workers.order import Order
from vivad.model.execution import Authority, CheckResult, Dispatch, EngineUsed, Execution
from vivad.model.grant import Grant
from vivad.model.home import Home
from vivad.model.record import stamp
from vivad.model.team import Member
from vivad.model.work import Checkout, Task, WorkLocation
from vivad.runs.brief import write_brief
from vivad.runs.plan import Plan, files_in, socket_of
from vivad.runs.starter import Starter
from vivad.runs.steps import Steps
from vivad.sandbox.spec import Sandboxes
from vivad.store.settings import Setting
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component
from vivad.worktrees.preparation import WorktreePreparation

OUTPUT_LIMIT = Setting(
    "max_output_mb", Annotated[int, Meta(ge=1)], 2048, "The most output that a run may write, in MiB."
)


@component
class Launcher:
    store: Store
    home: Home
    environ: dict[str, str]
    background: Background
    steps: Steps
    members: Members
    preparation: WorktreePreparation
    sandboxes: Sandboxes
    starter: Starter

    async def launch(self, dispatch: Dispatch) -> None:
        store = self.store
        task = store[Task].get(dispatch.task_id)
        assignee = self.members.resolve(store[Member].get(dispatch.member_id))
        self.members.check_fit(assignee, dispatch.mode, dispatch.options)
        location, checkouts = await self.preparation.prepare(task, dispatch)
        execution = self._draft(dispatch, task, assignee, location, checkouts)
        session = session_to_resume(store[Execution].get(dispatch.continues), assignee) if dispatch.continues else None
        plan = Plan(dispatch, task, assignee, execution, self.home.runs / execution.id, session)
        execution.resumed = plan.resume is not None
        plan.folder.mkdir()
        try:
            files_in(plan.folder).mkdir()
            for prepare in self.steps.prepare:
                await prepare(plan)
            await self.starter.start(plan, await self._job(plan))
        except BaseException:
            if (
                not dispatch.launching or not self.background.stopping.is_set()
            ):  # else the next daemon looks for a claim in it
                shutil.rmtree(plan.folder, ignore_errors=True)
                if plan.folder.exists():  # which takes a descriptor
                    asyncio.get_running_loop().call_later(2, shutil.rmtree, plan.folder, True)
            raise

    def _draft(
        self,
        dispatch: Dispatch,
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
            request=dispatch.request,
            authority=Authority(grant.id, grant.actions, grant.mode_max, grant.delegated_from)
            if grant and live
            else Authority(),
            sandbox=sandbox_name() if sandboxed(self.store, dispatch.options) else "none",
            dispatch_id=dispatch.id,
            account=assignee.engine.account_id,
            reader=None if dispatch.options.interactive else assignee.worker.reader,
            options=dispatch.options,
            passed=dispatch.passed,
            writes=dispatch.writes,
            checkouts=checkouts,
            continues=dispatch.continues,
            output_path=str(self.home.runs / id / OUTPUT),
            boot_id=boot_id(),
            started_at=stamp(),
            check=CheckResult(dispatch.options.check) if dispatch.options.check else None,
        )

    async def _job(self, plan: Plan) -> Job:
        execution, worker, files = plan.execution, plan.assignee.worker, files_in(plan.folder)
        brief, prompt = await write_brief(self.store, plan)
        order = Order(
            worker=worker,
            engine=plan.assignee.engine,
            mode=execution.work_location.mode,
            sandboxed=execution.sandbox != "none",
            cwd=Path(execution.work_location.path),
            prompt_file=prompt,
            state=self.home.members / execution.member_id / worker.name,
            files=files,
            logins=self.home.logins,
            environ=self.environ,
            resume=plan.resume,
            interactive=execution.options.interactive,
            mcp=[str(_write_vivactl(plan.folder)), "mcp"],
            skills=plan.skills,
            max_cost=plan.max_cost,
        )
        invocation = await asyncio.to_thread(invoke, order) if worker.folders else invoke(order)
        self.store.secrets.keep(invocation.secrets)
        own = {
            "VIVA_TASK": execution.task_id,
            "VIVA_EXECUTION": execution.id,
            "VIVA_BRIEF": str(brief),
            "VIVA_SOCKET": str(socket_of(plan.folder)),
        }
        spec = await self.sandboxes.spec_for(
            execution.work_location,
            execution.checkouts,
            execution.options,
            files=files,
            sandboxed=order.sandboxed,
            passed=execution.passed,
            program=Path(invocation.argv[0]),
            extra_rules=plan.rules + invocation.rules,
            variables=execution.variables | invocation.env | own,
            first_on_path=files,
        )
        return spec.job(plan.folder, invocation.argv, invocation.stdin, self.store.settings[OUTPUT_LIMIT] << 20)


def _write_vivactl(folder: Path) -> Path:
    """The run's own `vivactl`, which finds its socket whatever becomes of the environment."""
    path = files_in(folder) / "vivactl"
    socket, python = shlex.quote(str(socket_of(folder))), shlex.quote(sys.executable)
    path.write_text(f'#!/bin/sh\nVIVA_SOCKET={socket} exec {python} -EP -m vivactl "$@"\n', "utf-8")
    path.chmod(0o755)
    return path
