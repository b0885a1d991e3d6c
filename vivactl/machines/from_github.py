"""`issue` and `pr` for another machine. This one reads GitHub, so that one needs no login."""

from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from vivactl.client import Client, Record, Refusal
from vivactl.machines.checkouts import Branches, checkout_at
from vivactl.machines.homeward import require_own_daemon
from vivactl.machines.paths import Translation
from vivactl.machines.remote import Remote
from vivactl.machines.sending import Sender
from vivactl.machines.unanswered import lasting_id
from vivad.model.home_paths import home_folder, owner_socket
from vivad.protocol.copies import OPEN_ISSUE, OPEN_PULL, READ_ISSUE, READ_PULL, IssueToOpen, PullToOpen
from vivad.protocol.github import ISSUE, FromIssue
from vivad.protocol.pr import FromPull


def take_up(remote: Remote, command: str, args: Record) -> Any:
    paths = [args.get("repo", ".")] if command != ISSUE.name else args.get("repo") or ["."]
    if any(path.startswith(f"{remote.machine.name}:") for path in paths):  # That one asks GitHub itself.
        args = Translation(remote).of(command, args)
        with lasting_id(remote, command, args) as id:
            return remote.call(command, args, id)
    with Client(owner_socket(home_folder())) as client:
        require_own_daemon(client)
        if command == ISSUE.name:
            issue = client.ask(READ_ISSUE, asked := FromIssue(**args))
            there = Translation(remote).of(command, {"repo": paths})["repo"]
            return remote.call(OPEN_ISSUE.name, to_builtins(IssueToOpen(replace(asked, repo=there), issue)))
        pull = client.ask(READ_PULL, wanted := FromPull(**args))
    if (checkout := checkout_at(wanted.repo)) is None:
        raise Refusal("INVALID", f"{wanted.repo} is no checkout of your own", "Give --repo one.")
    branches = Branches(checkout.origin)
    folder = Sender(remote).send(checkout, [pull.into] if branches.has(pull.into) else [], pull=pull)
    opening = PullToOpen(replace(wanted, repo=folder), replace(pull, remote=branches.remote or "", push_to=None))
    with lasting_id(remote, command, to_builtins(opening.asked)) as id:
        return remote.call(OPEN_PULL.name, to_builtins(opening), id)
