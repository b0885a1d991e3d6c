"""Warns of a path in a task's text that the owner has and its run will not."""

import os
import re
from pathlib import Path

from vivad.agents.members import sandboxed
from vivad.api.queries import execution_of
from vivad.git.git import git
from vivad.model.execution import Dispatch
from vivad.model.language import english
from vivad.model.work import Task
from vivad.sandbox.spec import Sandboxes
from vivad.store.store import Store
from vivad.store.words import UNSPACED
from vivad.system.component import component
from vivad.worktrees.queries import worktrees_of

READ = 20_000  # characters of the text
MOST_TRIED = 300
MOST_EXAMINED = 10  # of those that exist
# Quoted, with its spaces; a word, as a terminal escapes it; and such a word between Chinese characters.
_WORD = r"""(?:\\ |[^\s"'`<>()\[\]|,;:=，。；：、！？（）“”「」《》{}])+"""
_SPELLINGS = [
    re.compile(r"""(?<=["'`“「(])[^"'`”」()\n]{1,300}(?=["'`”」)])"""),
    re.compile(_WORD),
    re.compile(_WORD.replace("{}", UNSPACED)),
    re.compile(r"~?/\S{1,300}?\.[A-Za-z0-9]+"),
]


def paths_in(text: str, folder: Path | None) -> dict[Path, str]:
    """Those that exist, each as it was written. A relative one is taken from `folder`."""
    words = (
        word.replace("\\ ", " ").lstrip("@").rstrip(".!?") for each in _SPELLINGS for word in each.findall(text[:READ])
    )
    found = {}
    for word in [each for each in dict.fromkeys(words) if re.search(r"\w/|\w\.\w", each) and "\0" not in each][
        :MOST_TRIED
    ]:
        path = Path(folder or "", os.path.expanduser(word))
        if path.is_absolute() and (os.path.isfile(path) or os.path.isdir(path)):
            found[path.resolve()] = word
    return found


@component
class UnseenPaths:
    store: Store
    sandboxes: Sandboxes

    async def warning(self, dispatch: Dispatch, cwd: str | None) -> str | None:
        task = self.store[Task].get(dispatch.task_id)
        text = "\n".join(filter(None, (dispatch.options.prompt, None if dispatch.continues else task.intent)))
        attached = {Path(each).name for each in task.attachments}
        named = list(paths_in(text, Path(cwd) if cwd else None).items())[:MOST_EXAMINED]
        unseen = [
            word
            for path, word in named
            if path.name not in attached and not await self._sees(dispatch, task, path, word)
        ]
        if not unseen:
            return None
        how = english(f"`vivactl task edit {task.id} --attach FILE`, then `vivactl continue {task.id} --now`")
        return english(f"The run will not see {', '.join(unseen)}. Give a file with --attach, or now with {how}.")

    async def _sees(self, dispatch: Dispatch, task: Task, path: Path, word: str) -> bool:
        options, absolute = dispatch.options, word.startswith(("/", "~"))
        worktrees = [Path(each.path) for each in worktrees_of(self.store, task.id)]
        if absolute and (
            not sandboxed(self.store, options)
            or any(map(path.is_relative_to, [*map(Path, options.allow_read + options.allow_write), *worktrees]))
        ):
            return True
        # Any checkout will do, since the owner may be in a worktree of their own.
        checkout = next((each for each in (path, *path.parents) if os.path.exists(each / ".git")), None)
        if checkout is None or not task.repositories or (absolute and task.has_worktree):
            return self.sandboxes.shows(path) if absolute else False
        inside = path.relative_to(checkout)
        if task.has_worktree:
            if worktrees:
                return any(os.path.lexists(each / inside) for each in worktrees)
            return (await git(checkout, "cat-file", "-e", f"HEAD:{inside}", ok=None)).code == 0
        if absolute and str(checkout) not in task.repositories and not self._is_read(dispatch, checkout):
            return self.sandboxes.shows(path)
        return (
            not sandboxed(self.store, options)
            or (await git(checkout, "check-ignore", "-q", "--", inside, ok=None)).code != 0
        )

    def _is_read(self, dispatch: Dispatch, checkout: Path) -> bool:
        execution = execution_of(self.store, dispatch.id)
        return bool(execution and Path(execution.work_location.path).is_relative_to(checkout))
