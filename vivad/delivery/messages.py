"""The messages of the commits that Viva makes for the owner, as the repository's own rule wants them."""

import tempfile
from pathlib import Path

from vivad.delivery.changesets import Changeset
from vivad.delivery.hooks import owners_hooks
from vivad.git.git import git, writing_to
from vivad.model.errors import VivaError
from vivad.model.redaction import redact
from vivad.store.store import Store


class Messages:
    """`given` is the owner's --message. Without one, the first of a few forms that the commit-msg hook accepts."""

    def __init__(self, store: Store, changeset: Changeset, given: str | None, verify: bool) -> None:
        self._changeset, self._given, self._verify = changeset, given, verify
        self._title = redact(changeset.task.title, store.secrets)
        # The member's own commits have been through the hook.
        self._own = [each.subject for each in changeset.commits[changeset.has_uncommitted :]]

    async def of_merge(self) -> bytes:
        task, branch = self._changeset.task, self._changeset.worktree.branch
        return await self._accepted(self._given, f"Merge task {task.id}: {self._title}", f"Merge branch '{branch}'")

    async def of_squash(self) -> bytes:
        if len(self._own) == 1:
            whole = ("rev-list", "-1", "--no-commit-header", "--format=%B", self._changeset.candidate.head)
            return await self._accepted(self._given, (await git(self._changeset.repository, *whole)).text)
        listed = "".join(f"\n* {subject}" for subject in reversed(self._own))
        return await self._accepted(self._given, f"{self._title}\n{listed}")

    async def of_uncommitted(self, message: str) -> bytes:
        return await self._accepted(self._given, message, self._title)

    async def _accepted(self, given: str | None, *forms: str) -> bytes:
        repository, said = self._changeset.repository, ""
        texts = [given] if given else [*forms, *self._own[-1:], f"chore: {self._title}"]
        with writing_to(repository, None):
            hooks = await owners_hooks(repository, "commit-msg", [self._changeset]) if self._verify else None
            for text in texts:
                message = f"{text.strip()}\n".encode()
                if not isinstance(hooks, dict):
                    return message
                with tempfile.TemporaryDirectory() as folder:
                    (file := Path(folder, "COMMIT_EDITMSG")).write_bytes(message)
                    asking = ("hook", "run", "--ignore-missing", "commit-msg", "--", file)
                    if not (answer := await git(repository, *asking, config=hooks, ok=None)).code:
                        return file.read_bytes()  # It may have added to it.
                said = said or answer.cause
        hint = "Give one that it accepts with --message, or skip the hook with --no-verify."
        subject = texts[0].strip().partition("\n")[0][:100]
        raise VivaError("CONFLICT", f"the commit-msg hook of {repository} refuses {subject!r}: {said}", hint)
