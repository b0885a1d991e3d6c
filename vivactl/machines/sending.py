"""Sends a repository's commits to its copy on another machine, and fetches the work back, by git over SSH."""

import fcntl
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from msgspec.structs import replace

from vivactl.client import UNREACHED, Refusal
from vivactl.machines.checkouts import FETCH, Branches, Checkout, cause_of, git
from vivactl.machines.given import Given, read_given, write_given
from vivactl.machines.large_files import LargeFiles, filters_in
from vivactl.machines.link import Link
from vivactl.machines.remote import Remote
from vivactl.machines.repo_settings import carry_settings
from vivactl.machines.submodules import submodules_of
from vivactl.text import aside
from vivad.model.origin import TakenPull
from vivad.protocol.copies import LIST, OPEN, SENT, UPDATE, Copy, Opened, Opening, Update

_URL = "ssh://viva-machine/copy"  # only a form, since the whole command is given
_GIT_THERE = ("git", "-c", "core.hooksPath=/dev/null", "-c", "receive.autogc=false")


class Sender:
    def __init__(self, remote: Remote) -> None:
        self._remote, self._link, self._name = remote, Link(remote.machine), remote.machine.name

    def given(self) -> dict[str, Given]:
        return read_given(self._remote.folder)

    def send(
        self,
        checkout: Checkout,
        names: Sequence[str] = (),
        commits: Sequence[str] = (),
        pull: TakenPull | None = None,
    ) -> str:
        """The folder there that stands for the checkout's. `names` are further branches to send."""
        first = checkout.origin not in self.given()
        with self._turn(checkout.origin) as given:
            folder, path = self._update(checkout.origin, given, checkout, names, commits, True, pull)
            if first:
                aside(f"Sent {checkout.origin} to {self._name}: its commits, and no ignored or uncommitted file.")
                carry_settings(self._remote, checkout.origin, path)
            elif checkout.is_dirty:
                aside(f"Your uncommitted changes in {checkout.top} are not sent to {self._name}.")
        return folder

    def allow_branch(self, origin: str, name: str) -> None:
        """Send it for a task to work on, whose delivery may then push to it."""
        with self._turn(origin) as given:
            self._update(origin, given, None, [name], (), fetch=True)
            given.worked_for = list(dict.fromkeys([*given.worked_for, name]))

    def refresh(self, fetch: bool = False, every: bool = False) -> list[str]:
        """Bring the copies that have work in them up to date, and say which."""
        origins = self.origins([each for each in self._remote.ask(LIST) if each.has_work or every])
        return [origin for origin in origins if self.renew(origin, fetch)]

    def origins(self, copies: Iterable[Copy]) -> list[str]:
        given = self.given()
        return [each.origin for each in copies if each.origin in given and os.path.isdir(each.origin)]

    def renew(self, origin: str, fetch: bool, pull: int | None = None) -> bool:
        """One that can no longer be sent does not hold up the others."""
        try:
            with self._turn(origin) as given:
                self._update(origin, given, None, (), (), fetch, given.pulls.get(pull or 0))
        except Refusal as refusal:
            if refusal.code != "INVALID":
                raise
            aside(f"Not sent to {self._name}: {refusal.message}.")
            return False
        return True

    def push(self, origin: str, commits: Collection[str]) -> None:
        self._push(origin, self._open(origin, commits))

    def fetch(self, origin: str, commits: Collection[str]) -> None:
        """No ref names them here, and git checks each object as it would a stranger's."""
        path = self._open(origin, []).path
        env = self._link.for_git(*_GIT_THERE, "-c", "uploadpack.allowAnySHA1InWant=true", "upload-pack", path)
        env["LC_ALL"] = "C"  # Its error is read.
        if (done := git(origin, "-c", "fetch.fsckObjects=true", *FETCH, _URL, *set(commits), env=env)).returncode:
            if "fsck error" in done.stderr:
                hint = "Have the member make its commits again."
                raise Refusal("INVALID", f"git finds the work malformed: {cause_of(done)}", hint)
            raise self._failure("the work could not be fetched from", cause_of(done))
        if _uses_lfs(origin, commits):
            new = git(origin, "rev-list", *commits, "--not", "--branches", "--remotes", "--glob=refs/viva/pulls/*")
            LargeFiles(origin, new.stdout.split()).fetch(self._link, path)

    def _open(
        self, origin: str, commits: Collection[str], submodule: Sequence[str] = (), large: Collection[str] = ()
    ) -> Opened:
        asked = Opening(origin, self._name, _object_format(origin), sorted(set(commits)), [*submodule], sorted(large))
        opened = self._remote.ask(OPEN, asked)
        opened.missing = [each for each in {*commits, *large} if each in opened.missing]
        return opened

    def _push(self, repository: str, opened: Opened) -> None:
        if opened.missing:
            env = self._link.for_git(*_GIT_THERE, "-c", "receive.shallowUpdate=true", "receive-pack", opened.path)
            options = ("--quiet", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
            refs = [*(f"+{each}:{SENT}/{each}" for each in opened.missing), "+refs/tags/*:refs/tags/*"]
            if (done := git(repository, "-c", "push.pushOption=", "push", *options, _URL, *refs, env=env)).returncode:
                raise self._failure(f"{repository} could not be sent to", cause_of(done))

    def _send_whole(self, origin: str, commits: Collection[str], remote: str | None) -> str:
        """With all that it takes to check them out. Large files go first, so that a commit there has its own."""
        opened = self._open(origin, commits)
        if _uses_lfs(origin, opened.missing):
            files = LargeFiles(origin, opened.missing)
            if lacking := self._open(origin, [], large=files.ids).missing:
                files.send(self._link, opened.path, lacking, remote)
                if self._open(origin, [], large=lacking).missing:
                    raise self._failure(f"the Git LFS files of {origin} could not be sent to", "some did not arrive")
        self._push(origin, opened)
        for names, folder, used in submodules_of(origin, commits):
            if (there := self._open(origin, used, names)).missing and not filters_in(folder, there.missing):
                self._push(folder, there)
        return opened.path

    def _update(
        self,
        origin: str,
        given: Given,
        checkout: Checkout | None,
        names: Sequence[str],
        commits: Sequence[str],
        fetch: bool,
        pull: TakenPull | None = None,
    ) -> tuple[str, str]:
        """The folder there, and the copy's path."""
        branches, head = Branches(origin), checkout.head if checkout else None
        if not (default := branches.default()):
            if not head:
                hint = "Make one first: git commit --allow-empty -m 'Start'"
                raise Refusal("INVALID", f"the repository {origin} has no commit yet", hint)
            raise Refusal("INVALID", f"{origin} has no default branch", "Check out a branch of your own there.")
        if fetch and (failure := branches.fetch(list(dict.fromkeys([default, *names])))):
            aside(f"Could not fetch {branches.remote} ({failure}), so it is sent as last fetched.")
        on_branch = [head] if head and branches.has(head) else []
        tips = {name: branches.tips(name) for name in (default, *names, *on_branch, *given.sent)}
        pulls = {pull.ref: tip} if pull and (tip := branches.fetch_pull(pull)) else {}
        wanted = {commit for each in tips.values() for commit in (each.own, each.fetched) if commit}
        wanted |= {*commits, *pulls.values(), *([head] if head and not on_branch else [])}
        path = self._send_whole(origin, wanted, branches.remote)
        name, email = branches.settings.get("user.name"), branches.settings.get("user.email")
        folder = checkout.folder if checkout else ""
        update = Update(origin, tips, default, branches.remote, head, name, email, folder, pulls, branches.left_out)
        folder, given.sent = self._remote.ask(UPDATE, update).folder, list(filter(branches.has, tips))
        if pull:
            given.pulls[pull.number] = replace(pull, thread="")
        return folder, path

    @contextmanager
    def _turn(self, origin: str) -> Iterator[Given]:
        """What is changed in it is kept if all goes well."""
        with open(os.path.join(self._remote.folder, "given.lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            given = self.given().get(origin, Given())
            yield given
            write_given(self._remote.folder, origin, given)

    def _failure(self, what: str, cause: str) -> Refusal:
        return Refusal(UNREACHED, f"{what} {self._name}: {cause}", "Nothing was started or landed. Try again.")


def _object_format(origin: str) -> Literal["sha1", "sha256"]:
    return "sha256" if git(origin, "rev-parse", "--show-object-format").stdout.strip() == "sha256" else "sha1"


def _uses_lfs(origin: str, commits: Collection[str]) -> bool:
    if "git-crypt" in (filters := filters_in(origin, commits)):
        hint = "Clone it on that machine, and give --repo MACHINE:PATH."
        raise Refusal("INVALID", f"{origin} uses git-crypt, whose key does not travel", hint)
    return "lfs" in filters
