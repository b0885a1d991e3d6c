"""Taking up an imported session: its member's CLI gets a copy of the transcript. The owner's file is only read."""

import asyncio
import os
import re
from contextlib import ExitStack, suppress
from pathlib import Path

from vivad.agents.members import ResolvedMember
from vivad.knowledge.records import Session
from vivad.knowledge.secrets import KnownSecrets
from vivad.knowledge.skill_folder import without_secrets
from vivad.knowledge.transcripts import folder_of, opening_of
from vivad.model.errors import VivaError
from vivad.model.execution import SESSION_ID
from vivad.model.home import Home
from vivad.runs.plan import Plan
from vivad.store.store import Store
from vivad.system.component import component

LARGEST = 200 << 20


def require_resumable(session: Session, assignee: ResolvedMember) -> Path | None:
    """The folder that it worked in, if that is still there."""
    source, name = Path(session.source or ""), assignee.member.name
    otherwise = f"Or give {name} a task that says to read `vivactl session show {session.id}`."
    if assignee.worker.name != session.tool:
        hint = f"Give it such an engine with `vivactl member set {name}`. {otherwise}"
        raise VivaError(
            "CONFLICT", f"session {session.id} is of {session.tool}, and {name} runs on {assignee.worker.name}", hint
        )
    opening = opening_of(source, ()) if source.is_file() else None
    if not opening or opening.cli_session != session.cli_session:
        raise VivaError("NOT_FOUND", f"the transcript is no longer at {source}", f"Put it back. {otherwise}")
    if not SESSION_ID.fullmatch(opening.cli_session) or source.stat().st_size > LARGEST:
        message = f"session {session.id} is a sub-agent's, or larger than {LARGEST >> 20} MiB"
        raise VivaError("INVALID", message, f"Choose another. {otherwise}")
    return folder_of(source)


@component
class ImportedSessions:
    store: Store
    home: Home
    known_secrets: KnownSecrets

    async def take_up(self, plan: Plan) -> None:
        if id := plan.dispatch.spec.imported:
            session = self.store[Session].get(id)
            await asyncio.to_thread(self._copy, session, plan, await self.known_secrets.gather())
            plan.resume, plan.execution.resumed = session.cli_session, True

    def _copy(self, session: Session, plan: Plan, secrets: list[str]) -> None:
        require_resumable(session, plan.assignee)
        if session.tool == "claude":
            folders = ["projects", re.sub(r"[^a-zA-Z0-9]", "-", str(plan.execution.work_location.cwd))[:200]]
            name = f"{session.cli_session}.jsonl"
        else:
            folders = ["sessions", *session.started_at[:10].split("-")]
            name = f"rollout-{session.started_at[:19].replace(':', '-')}-{session.cli_session}.jsonl"
        (state := self.home.members / session.member_id / session.tool).mkdir(0o700, parents=True, exist_ok=True)
        with ExitStack() as stack:
            # The member's runs can write there, so no link is followed.
            stack.callback(os.close, parent := os.open(state, os.O_DIRECTORY))
            for folder in folders:
                with suppress(FileExistsError):
                    os.mkdir(folder, 0o700, dir_fd=parent)
                stack.callback(os.close, parent := os.open(folder, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent))
            draft = f"{plan.execution.id}.new"
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent), "wb") as copy:
                source = stack.enter_context(Path(session.source or "").open("rb"))
                copy.writelines(without_secrets(line, secrets) for line in source)
            with suppress(FileExistsError):  # An earlier run has gone on with it, and its turns must stay.
                os.link(draft, name, src_dir_fd=parent, dst_dir_fd=parent, follow_symlinks=False)
            os.unlink(draft, dir_fd=parent)
