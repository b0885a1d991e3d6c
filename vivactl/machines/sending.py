"""Sends a repository's commits to its copy on another machine, and fetches the work back, by git over SSH."""

import fcntl
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Literal

from vivactl.client import Refusal
from vivactl.machines.checkouts import FETCH, Branches, Checkout, cause_of, git
from vivactl.machines.link import Link
from vivactl.machines.remote import UNREACHED, Remote
from vivactl.machines.repo_settings import carry_settings
from vivactl.text import aside
from vivad.protocol.copies import LIST, OPEN, SENT, UPDATE, Opening, Update

_URL = "ssh://viva-machine/copy"  # only a form, since the whole command is given
_GIT_THERE = ("git", "-c", "core.hooksPath=/dev/null", "-c", "receive.autogc=false")


class Sender:
    """What the other machine says of paths and branches counts only for those that were sent from here."""

    def __init__(self, remote: Remote) -> None:
        self._remote, self._link, self._name = remote, Link(remote.machine), remote.machine.name
        self._record = os.path.join(remote.folder, "sent.json")

    def sent(self) -> dict[str, list[str]]:
        """The branches, by repository."""
        with suppress(FileNotFoundError, ValueError), open(self._record) as file:
            return dict(json.load(file))
        return {}

    def send(self, checkout: Checkout, names: Sequence[str] = (), commits: Sequence[str] = ()) -> str:
        """The folder there that stands for the checkout's. `names` are further branches to send."""
        with self._turn():
            first = checkout.origin not in self.sent()
            folder, path, kept = self._update(checkout.origin, checkout, names, commits, fetch=True)
            if first:
                aside(f"Sent {checkout.origin} to {self._name}: its commits, and no ignored or uncommitted file.")
                carry_settings(self._remote, checkout.origin, path)
            elif checkout.is_dirty:
                aside(f"Your uncommitted changes in {checkout.top} are not sent to {self._name}.")
            self._note(checkout.origin, kept)
        return folder

    def refresh(self, fetch: bool = False, every: bool = False) -> list[str]:
        """Bring the copies that have work in them up to date, and say which."""
        sent = self.sent()
        wanted = [each.origin for each in self._remote.ask(LIST) if each.has_work or every]
        origins = [each for each in wanted if each in sent and os.path.isdir(each)]
        return [origin for origin in origins if self._renew(origin, fetch)]

    def _renew(self, origin: str, fetch: bool) -> bool:
        """One that can no longer be sent does not hold up the others."""
        try:
            with self._turn():
                self._note(origin, self._update(origin, None, (), (), fetch)[2])
        except Refusal as refusal:
            if refusal.code != "INVALID":
                raise
            aside(f"Not sent to {self._name}: {refusal.message}.")
            return False
        return True

    def push(self, origin: str, commits: Iterable[str]) -> str:
        """The copy's path."""
        opened = self._remote.ask(OPEN, Opening(origin, self._name, _object_format(origin), sorted(set(commits))))
        if opened.missing:
            missing = [each for each in set(commits) if each in opened.missing]
            _refuse_filtered(origin, missing)
            env = self._link.for_git(*_GIT_THERE, "-c", "receive.shallowUpdate=true", "receive-pack", opened.path)
            options = ("--quiet", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
            refs = [*(f"+{each}:{SENT}/{each}" for each in missing), "+refs/tags/*:refs/tags/*"]
            if (done := git(origin, "-c", "push.pushOption=", "push", *options, _URL, *refs, env=env)).returncode:
                raise self._failure(f"{origin} could not be sent to", cause_of(done))
        return opened.path

    def fetch(self, origin: str, commits: Sequence[str]) -> None:
        """No ref names them here, and git checks each object as it would a stranger's."""
        path = self.push(origin, [])
        env = self._link.for_git(*_GIT_THERE, "-c", "uploadpack.allowAnySHA1InWant=true", "upload-pack", path)
        if (done := git(origin, "-c", "fetch.fsckObjects=true", *FETCH, _URL, *set(commits), env=env)).returncode:
            raise self._failure("the work could not be fetched from", cause_of(done))
        _refuse_filtered(origin, list(commits))

    def _update(
        self, origin: str, checkout: Checkout | None, names: Sequence[str], commits: Sequence[str], fetch: bool
    ) -> tuple[str, str, list[str]]:
        branches, head = Branches(origin), checkout.head if checkout else None
        if not (default := branches.default()):
            if not head:
                hint = "Make one first: git commit --allow-empty -m 'Start'"
                raise Refusal("INVALID", f"the repository {origin} has no commit yet", hint)
            raise Refusal("INVALID", f"{origin} has no default branch", "Check out a branch of your own there.")
        if fetch and (failure := branches.fetch(list(dict.fromkeys([default, *names])))):
            aside(f"Could not fetch {branches.remote} ({failure}), so it is sent as last fetched.")
        on_branch = [head] if head and branches.has(head) else []
        tips = {name: branches.tips(name) for name in (default, *names, *on_branch, *self.sent().get(origin, []))}
        wanted = [commit for each in tips.values() for commit in (each.own, each.fetched) if commit]
        path = self.push(origin, [*wanted, *commits, *([head] if head and not on_branch else [])])
        name, email = branches.settings.get("user.name"), branches.settings.get("user.email")
        update = Update(origin, tips, default, branches.remote, head, name, email, checkout.folder if checkout else "")
        return self._remote.ask(UPDATE, update).folder, path, list(filter(branches.has, tips))

    def _note(self, origin: str, branches: list[str]) -> None:
        with open(draft := f"{self._record}.new", "w") as file:
            json.dump(self.sent() | {origin: branches}, file)
        os.replace(draft, self._record)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with open(f"{self._record}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _failure(self, what: str, cause: str) -> Refusal:
        return Refusal(UNREACHED, f"{what} {self._name}: {cause}", "Nothing was started or landed. Try again.")


def _object_format(origin: str) -> Literal["sha1", "sha256"]:
    return "sha256" if git(origin, "rev-parse", "--show-object-format").stdout.strip() == "sha256" else "sha1"


def _refuse_filtered(origin: str, commits: list[str]) -> None:
    """The files' content, or their key, is outside git."""
    pattern = r"^[^#]*filter=(lfs|git-crypt)"
    if commits and not git(origin, "grep", "-qE", pattern, *commits, "--", ":(glob)**/.gitattributes").returncode:
        hint = "Clone it on that machine, and give --repo MACHINE:PATH."
        raise Refusal("INVALID", f"{origin} uses Git LFS or git-crypt, so its files cannot travel", hint)
