"""The one way that the daemon runs git: with no hook, no prompt and a time limit.

Call it on the owner's repository only. A task's worktree is read through `inspection.inspect`, which gives git a
folder of Viva's making in place of the one that the run could write.
"""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from types import MappingProxyType

from vivad.git.config import read_config
from vivad.git.layout import OBJECT_ID, written_branches
from vivad.git.process import INHERITED as INHERITED
from vivad.git.process import TIME_LIMIT, run_git
from vivad.git.process import Output as Output
from vivad.git.process import config_parameters as config_parameters
from vivad.git.process import without_logins as without_logins

CHECKOUT_TIME_LIMIT = 1800.0

_PREFIXED = "--exclude=*/viva/*"
# Leaves out of a walk whatever the owner's own branches, tags and remotes hold.
NOT_THE_OWNERS = ("--not", "--exclude=viva/*", _PREFIXED, "--branches", _PREFIXED, "--remotes", "--tags")
# A diff runs no program that an attribute names, and does not enter a submodule.
PLAIN_DIFF = ("--no-ext-diff", "--no-textconv", "--no-color", "--submodule=short", "--find-renames")

_QUESTIONS = {"for-each-ref", "rev-parse", "rev-list", "merge-base", "log"}
_answers: ContextVar[dict[object, Output] | None] = ContextVar("answers", default=None)
_stores: ContextVar[Mapping[Path, Path | None]] = ContextVar("stores", default=MappingProxyType({}))
# These never see Viva's own objects: a ref of the owner's must not name what only that store has.
_OF_THE_OWNERS = {"fetch", "update-ref", "branch", "tag", "merge", "commit", "worktree", "gc", "repack"}


def is_recent_enough(version: str) -> bool:
    """`merge-tree --stdin` came with git 2.39."""
    return [int(number) for number in re.findall(r"\d+", version)[:2]] >= [2, 39]


@contextlib.contextmanager
def one_moment() -> Iterator[None]:
    """For a survey of many branches, which changes none: git is asked each question about refs or history once."""
    token = _answers.set({})
    try:
        yield
    finally:
        _answers.reset(token)


@contextlib.contextmanager
def writing_to(repository: Path, objects: Path | None) -> Iterator[None]:
    """Where git keeps the repository's new objects for now. None is the repository itself."""
    token = _stores.set({**_stores.get(), repository: objects})
    try:
        yield
    finally:
        _stores.reset(token)


async def git(
    repository: Path | None,
    *args: str | Path,
    ok: tuple[int, ...] | None = (0,),
    stdin: bytes = b"",
    config: Mapping[str, str] = {},
    env: Mapping[str, str] = {},
    seconds: float = TIME_LIMIT,
    keep: int | None = None,
    holding: Sequence[int] = (),
) -> Output:
    """Run git. An exit code outside `ok` is an error, unless `ok` is None.

    `keep` cuts the output at that many bytes. `holding` names locks that must last as long as git does.
    To have the owner's hooks run, those in files and those in settings, give `core.hooksPath` in `config`.
    """
    answers = _answers.get() if args[0] in _QUESTIONS and not env else None
    objects = _stores.get().get(repository) if repository and args[0] not in _OF_THE_OWNERS else None
    question = repository, objects, args, ok, stdin
    if answers and question in answers:
        return answers[question]
    if objects:
        env = {"GIT_OBJECT_DIRECTORY": str(objects), **env}
    if "core.hooksPath" not in config and args[0] not in _QUESTIONS:
        config = {**(await read_config(repository)).without_hooks(), **config}
    output = await run_git(
        repository, *args, ok=ok, stdin=stdin, config=config, env=env, seconds=seconds, keep=keep, holding=holding
    )
    if answers is not None:
        answers[question] = output
    return output


async def resolve(repository: Path, revision: str) -> str | None:
    """The commit that a name stands for."""
    found = await git(repository, "rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}", ok=None)
    return found.text if found.code == 0 else None


async def commits_among(repository: Path, texts: Iterable[str]) -> set[str]:
    """Those of these texts, which a run may have written, that are the id of a commit."""
    ids = "".join(f"{text}\n" for text in texts if OBJECT_ID.fullmatch(text))
    kinds = await git(repository, "cat-file", "--batch-check=%(objectname) %(objecttype)", stdin=ids.encode())
    return {line.removesuffix(" commit") for line in kinds.text.split("\n") if line.endswith(" commit")}


async def is_ancestor(repository: Path, older: str, newer: str) -> bool:
    return older == newer or (await git(repository, "merge-base", "--is-ancestor", older, newer, ok=(0, 1))).code == 0


def not_vouched_for(repository: Path) -> tuple[str, ...]:
    """`NOT_THE_OWNERS`, where a branch that Viva moves to a member's commits does not count as the owner's."""
    return (*(f"--exclude={name}" for name in written_branches(repository)), *NOT_THE_OWNERS)


async def holds_members_work(repository: Path, commit: str, *paths: str) -> bool:
    """Whether `commit` has history, of these paths if any, that no branch or tag of the owner's has."""
    return bool((await git(repository, "rev-list", "-1", commit, *not_vouched_for(repository), "--", *paths)).text)
