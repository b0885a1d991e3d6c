"""A new copy is set up and checked as its original is. What opens access, or holds a value, stays behind."""

from vivactl.client import Client, Refusal
from vivactl.machines.remote import Remote
from vivactl.text import aside
from vivad.model.home_paths import home_folder, owner_socket

_CARRIED = ("setup", "check", "fix", "branch_prefix", "ports", "memory", "test_path", "review_prompt")
_LEFT = ("allow_read", "allow_write", "allow_socket", "allow_host", "network", "sibling", "pass_env", "setup_env")


def carry_settings(remote: Remote, origin: str, copy: str) -> None:
    there = remote.call("repo.add", {"path": copy})
    how = f"`vivactl --machine {remote.machine.name} repo set`"
    try:
        with Client(owner_socket(home_folder()), patience=0) as client:
            here = client.call("repo.show", path=origin)
    except Refusal:  # no daemon, or it does not know the repository
        return None if there["check"] else aside(f"To give the copy a setup and a check of its own, use {how}.")
    carried = {name: here[name] for name in _CARRIED if here[name] and not there[name]}
    left = [name for name in _LEFT if here[name] and not there[name]]
    if here["review"] and not there["review"]:
        if any(each["name"] == here["review"] for each in remote.call("member.list", {})):
            carried["review"] = here["review"]
        else:
            left.append("review")
    if carried:
        remote.call("repo.set", {"path": copy, **carried})
        aside(f"These settings went with it: {_listed(list(carried))}.")
    return aside(f"These did not: {_listed(left)}. Give them with {how}.") if left else None


def _listed(names: list[str]) -> str:
    return ", ".join(names).replace("_", "-")
