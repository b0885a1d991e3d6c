"""The owner's repositories on this machine, as the owner's own git shows them."""

import os
import subprocess
from collections.abc import Mapping
from typing import NamedTuple

from vivactl.client import Refusal
from vivad.model.branches import is_tasks_branch
from vivad.model.home_paths import home_folder
from vivad.model.origin import TakenPull
from vivad.protocol.copies import Tips

_FETCH_SECONDS = 15
_ELSEWHERE = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"}  # as inside a hook
FETCH = ("fetch", "--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules", "--no-write-fetch-head")


def git(
    folder: str, *args: str, env: Mapping[str, str] = {}, seconds: float | None = None
) -> subprocess.CompletedProcess[str]:
    """It asks nothing and runs no hook. With a time limit, it has no terminal to ask on either."""
    own = {name: value for name, value in os.environ.items() if name not in _ELSEWHERE}
    quiet = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "maintenance.auto=false", "gc.auto=0")
    argv = ["git", "-C", folder, *(word for setting in quiet for word in ("-c", setting)), *args]
    try:
        return subprocess.run(
            argv,
            env=own | {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", **env},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="surrogateescape",
            timeout=seconds,
            start_new_session=seconds is not None,
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(argv, 1, "", f"no answer in {seconds:g} s")
    except FileNotFoundError:
        raise Refusal("UNAVAILABLE", "git is not installed here", "Install git 2.39 or later.") from None


def cause_of(done: subprocess.CompletedProcess[str]) -> str:
    return "; ".join(done.stderr.strip().splitlines()[:3])[:400]


def common_folder(repository: str) -> str:
    return git(repository, "rev-parse", "--path-format=absolute", "--git-common-dir").stdout.removesuffix("\n")


class Checkout(NamedTuple):
    origin: str  # the main checkout, by which the repository is known
    top: str
    folder: str  # within it

    @property
    def head(self) -> str | None:
        """Its branch, or else its commit. A task's branch is this machine's own."""
        branch = git(self.top, "symbolic-ref", "-q", "HEAD").stdout.strip().removeprefix("refs/heads/")
        commit = self.commit_named("HEAD")
        return branch if branch and commit and not is_tasks_branch(branch) else commit

    @property
    def is_dirty(self) -> bool:
        return bool(git(self.top, "status", "--porcelain", "-uno", "--ignore-submodules").stdout)

    def commit_named(self, name: str) -> str | None:
        return (
            git(self.top, "rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}").stdout.strip()
            or None
        )


def checkout_at(path: str) -> Checkout | None:
    """None inside a task's worktree too, where git would follow what an agent wrote."""
    path = os.path.realpath(os.path.expanduser(path))
    if f"{path}/".startswith(f"{home_folder()}/"):
        return None
    asked = ("--show-toplevel", "--git-dir", "--git-common-dir", "--show-prefix")
    found = git(path if os.path.isdir(path) else os.path.dirname(path), "rev-parse", "--path-format=absolute", *asked)
    if found.returncode or not os.path.exists(path):
        return None
    top, own, common, folder = found.stdout.split("\n")[:4]
    around = os.path.dirname(common)
    return Checkout(top if own == common else around if os.path.exists(f"{around}/.git") else common, top, folder)


class Branches:
    """A repository's settings and branches, at one moment."""

    def __init__(self, origin: str) -> None:
        self._origin = origin
        listed = git(origin, "config", "--list", "-z").stdout.split("\0")
        self.settings = {key: value for key, _, value in (each.partition("\n") for each in listed)}
        remotes = [key[7:-4] for key in self.settings if key.startswith("remote.") and key.endswith(".url")]
        self.remote = "origin" if "origin" in remotes else next(iter(remotes), None)
        self._read()

    def _read(self) -> None:
        form = "--format=%(refname) %(objectname) %(symref)"
        rows = [
            line.split(" ")
            for line in git(self._origin, "for-each-ref", form, "refs/heads", "refs/remotes").stdout.splitlines()
        ]
        self._commits = {ref: commit for ref, commit, target in rows if not target}
        self._pointers = {ref: target for ref, _, target in rows if target}

    def tips(self, name: str) -> Tips:
        return Tips(self._commits.get(f"refs/heads/{name}"), self._commits.get(f"refs/remotes/{self.remote}/{name}"))

    def has(self, name: str) -> bool:
        return self.tips(name) != Tips() and not is_tasks_branch(name)

    def default(self) -> str | None:
        """As the daemon chooses it."""
        prefix = f"refs/remotes/{self.remote}/"
        if pointer := self._pointers.get(f"{prefix}HEAD"):
            return pointer.removeprefix(prefix)
        current = git(self._origin, "symbolic-ref", "-q", "HEAD").stdout.strip().removeprefix("refs/heads/")
        usual = [self.settings.get("init.defaultbranch", ""), "main", "master", "trunk"]
        return next(filter(self.has, [current if current in usual else "", *usual, current]), None)

    @property
    def left_out(self) -> list[str]:
        """The submodules that the owner does without."""
        keys = (key for key, value in self.settings.items() if key.startswith("submodule.") and value == "none")
        return [key[len("submodule.") : -len(".update")] for key in keys if key.endswith(".update")]

    def fetch_pull(self, pull: TakenPull) -> str | None:
        """Its head, or else as last fetched."""
        ref = f"refs/viva/pulls/{pull.number}"
        git(self._origin, *FETCH, "--", pull.remote, f"+{pull.ref}:{ref}", seconds=_FETCH_SECONDS)
        return git(self._origin, "rev-parse", "-q", "--verify", ref).stdout.strip() or None

    def fetch(self, names: list[str]) -> str | None:
        """Those that the remote is known to have. It says why if that failed."""
        wanted = [f"+refs/heads/{it}:refs/remotes/{self.remote}/{it}" for it in names if self.tips(it).fetched]
        if not (self.remote and wanted):
            return None
        done = git(self._origin, *FETCH, "--", self.remote, *wanted, seconds=_FETCH_SECONDS)
        self._read()
        return cause_of(done) if done.returncode else None
