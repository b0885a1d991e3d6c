"""The commits of submodules that the owner's repository has. They travel too, since a server may have no access."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator

from vivactl.machines.checkouts import common_folder, git


def submodules_of(origin: str, commits: Iterable[str]) -> Iterator[tuple[list[str], str, set[str]]]:
    """Each with its name, after those of the submodules around it, its git folder, and the commits that are used."""
    return _below([], origin, set(commits))


def _below(names: list[str], repository: str, commits: set[str]) -> Iterator[tuple[list[str], str, set[str]]]:
    used: dict[str, set[str]] = defaultdict(set)
    for commit in commits:
        listed = git(repository, "config", "-z", "--no-includes", "--blob", f"{commit}:.gitmodules", "--list").stdout
        for key, _, path in (line.partition("\n") for line in listed.split("\0")):
            if key.startswith("submodule.") and key.endswith(".path"):
                entry = git(repository, "ls-tree", "--full-tree", commit, "--", f":(literal){path}").stdout.split()
                used[key.removeprefix("submodule.").removesuffix(".path")].update(entry[2:3] * ("commit" in entry[:2]))
    for name, wanted in used.items():
        folder = os.path.join(common_folder(repository), "modules", name)
        if name.startswith("/") or ".." in name.split("/") or not os.path.isfile(f"{folder}/HEAD"):
            continue
        if here := {each for each in wanted if not git(folder, "cat-file", "-e", each).returncode}:
            yield [*names, name], folder, here
            yield from _below([*names, name], folder, here)
