"""Commits that a run left on a side branch or a detached HEAD, which no delivery would bring."""

from pathlib import Path

from vivad.git.git import commits_among, git
from vivad.git.inspection import View
from vivad.git.layout import task_refs
from vivad.git.merges import is_merged
from vivad.git.reflog import left_behind
from vivad.model.work import Commit

_MOST = 50
_SUBJECT_LENGTH = 200


def kept_as(branch: str, commit: str) -> str:
    return f"{_folder(branch)}/{commit[:10]}"


def _folder(branch: str) -> str:
    return task_refs("kept", branch)


async def strays_of(view: View, branch: str, settled: list[str]) -> list[Commit]:
    """The last commit of each such line of work, unless one of `settled` has its changes."""
    repository = view.repository
    refs = f"refs/heads/{Path(branch).parent}/", f"{_folder(branch)}/"
    tips = (await git(repository, "for-each-ref", "--format=%(objectname)", *refs)).text.split()
    tips = [tip for tip in dict.fromkeys([*tips, *reversed(left_behind(view.admin, branch))]) if tip not in settled]
    if not tips or not (tips := sorted(await commits_among(repository, tips[:_MOST]))):
        return []
    strays = []
    for tip in (await git(repository, "merge-base", "--independent", *tips)).text.split():
        if not any([await is_merged(repository, tip, other) for other in dict.fromkeys(settled)]):
            subject = (await git(repository, "rev-list", "-1", "--no-commit-header", "--format=%s", tip)).text
            strays.append(Commit(tip, subject[:_SUBJECT_LENGTH]))
    return strays


async def keep_strays(repository: Path, branch: str, strays: list[Commit]) -> bool:
    """Under refs that outlast the worktree, and that no run can write. True if one of them is new."""
    new = False
    for stray in strays:
        create = ("update-ref", "--no-deref", kept_as(branch, stray.id), stray.id, "")
        new |= not (await git(repository, *create, config={"core.fsync": "reference"}, ok=None)).code
    return new
