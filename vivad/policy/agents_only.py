"""The text of a channel that is `agents_only` never reaches a worker that would run it as a command.

Text outlives its request: it joins a queued follow-up, is copied into a continuation or a review, and stays a task's
own. So the text itself is remembered, and is looked for in whatever such a worker is about to be given.
"""

import hashlib
from typing import Any

from vivad.agents.members import Members, ResolvedMember
from vivad.model.execution import Dispatch, Execution, Request, RunSpec
from vivad.model.grant import forbidden
from vivad.model.language import english
from vivad.model.team import Member
from vivad.model.work import Task
from vivad.policy import queries
from vivad.protocol.channel import Channel
from vivad.runs.plan import Plan
from vivad.store.store import Store
from vivad.store.task_facts import reviews_of
from vivad.system.component import component


@component
class AgentsOnly:
    store: Store
    members: Members
    known: list[Channel[Any]]

    def accept(self, dispatch: Dispatch, assignee: ResolvedMember) -> RunSpec:
        """In the open transaction, before defaults of the owner's own are filled in."""
        spec, options = dispatch.spec, dispatch.options
        if self._limits(spec.request) and not (spec.automatic or spec.continues):
            task = self.store[Task].get(dispatch.task_id)
            self._remember(task.id, None if task.assignees else task.intent, options.prompt, options.review_prompt)
            if options.review and options.review_prompt:
                _refuse_shell(self.members.resolve(self.store[Member].find(options.review)))
        self._guard(dispatch, assignee)
        return spec

    async def guard_launch(self, plan: Plan) -> None:
        """A member's engine can change while its work waits."""
        self._guard(plan.dispatch, plan.assignee)

    def admit_steering(self, request: Request, earlier: Execution, text: str | None) -> None:
        """Before text goes to an earlier run. Even an agent's terminal has a shell escape, and permission dialogs."""
        if not self._limits(request):
            return
        if earlier.options.interactive and earlier.status == "running":
            message = english(f"{earlier.id} works in a terminal, and nothing from a chat is typed into one")
            raise forbidden(message, english(f"Use `vivactl attach {earlier.id}`."))
        _refuse_shell(self.members.resolve(self.store[Member].get(earlier.member_id)))
        with self.store.transaction():
            self._remember(earlier.task_id, text)

    def _guard(self, dispatch: Dispatch, assignee: ResolvedMember) -> None:
        if assignee.worker.prompt != "text":
            return
        spec, store, tasks = dispatch.spec, self.store, [dispatch.task_id]
        if spec.reviews:  # It may be asked what an earlier reviewer was, in a task of its own.
            tasks += [run.task_id for run in reviews_of(store, dispatch.task_id, spec.options.variant)]
        command = spec.options.prompt or store[Task].get(dispatch.task_id).intent
        asked_now = self._limits(spec.request) and not spec.automatic
        if asked_now or ((told := queries.channel_texts(store, tasks)) and told & _digests(command)):
            _refuse_shell(assignee)

    def _limits(self, request: Request) -> bool:
        return request.kind == "user" and any(each.agents_only and each.name == request.id for each in self.known)

    def _remember(self, task_id: str, *texts: str | None) -> None:
        for digest in _digests("\n\n".join(filter(None, texts))):
            queries.add_channel_text(self.store, task_id, digest)


def _digests(text: str) -> set[str]:
    paragraphs = filter(None, map(str.strip, text.split("\n\n")))
    return {hashlib.sha256(each.encode()).hexdigest()[:32] for each in paragraphs}


def _refuse_shell(assignee: ResolvedMember) -> None:
    if assignee.worker.prompt == "text":
        member, worker = assignee.member.name, assignee.worker.name
        raise forbidden(
            english(f"{member} runs on the {worker} worker, which is never given text from a chat"),
            english("Choose a member that runs on an agent CLI, or give the command in a terminal."),
        )
