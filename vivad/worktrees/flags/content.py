"""The flags that follow from what a stretch of commits holds."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from posixpath import normpath

from msgspec.structs import replace

from vivad.git.git import git
from vivad.model.candidate import Flag
from vivad.model.language import english
from vivad.worktrees.flags import manifests
from vivad.worktrees.flags.cases import lines_of
from vivad.worktrees.flags.changes import LARGE_FILE, Blobs, Change, between, blobs_of, history
from vivad.worktrees.flags.paths import TestPaths, belongs_to_check, is_ci, is_code, lists_dependencies
from vivad.worktrees.flags.secrets import secret_flags
from vivad.worktrees.flags.tests import File, flags_of_tests

MOST_SOURCE = 64 << 20  # held in memory at once, to compare tests


async def content_flags(
    repository: Path, commit: str, known: Sequence[str], tests: TestPaths, checks: Sequence[str] = ()
) -> list[Flag]:
    """Of the commits that none of `known` has.

    A secret or a large file stays in history though a later commit removes it. The rest is mended by being undone,
    so it is judged by the end result, and names the last commit that touched the file.
    """
    changes, messages = await history(repository, commit, known)
    if not messages:
        return []
    blobs = Blobs(repository)
    flags = await secret_flags(blobs, changes, messages, tests)
    for each in changes:
        if each.new and each.new not in each.old and (size := blobs.sizes[each.new]) > LARGE_FILE:
            flags.append(Flag("large_file", english(f"a file of {size / 1e6:,.0f} MB"), each.path, each.commit))
    net = await between(repository, await _start(repository, commit, known), commit)
    last = {path: each.commit for each in changes for path in (each.old_path, each.path)}
    found = await _nested(repository, commit, net) + await _of_files(blobs, net, tests, checks)
    return flags + [replace(flag, commit=last.get(flag.file or "", commit)) for flag in found]


async def _start(repository: Path, commit: str, known: Sequence[str]) -> str:
    return (await git(repository, "merge-base", commit, *known, ok=(0, 1))).text or known[0]


async def _nested(repository: Path, commit: str, net: list[Change]) -> list[Flag]:
    links = [each.path for each in net if each.gitlink]
    if not links:
        return []
    listing = await git(repository, "config", "-z", "--no-includes", f"--blob={commit}:.gitmodules", "--list", ok=None)
    settings = dict(entry.partition("\n")[::2] for entry in listing.text.split("\0"))
    urls = {path: settings.get(f"{key[:-4]}url") for key, path in settings.items() if key.endswith(".path")}
    # `git submodule add ./web` declares one whose only copy is still that folder.
    bare = (path for path in links if not (url := urls.get(path)) or normpath(url) == path)
    return [nested_repository(path) for path in bare]


def nested_repository(path: str) -> Flag:
    return Flag("nested_repository", english("a repository of its own, whose files a merge does not bring"), path)


async def _of_files(blobs: Blobs, net: list[Change], tests: TestPaths, checks: Sequence[str]) -> list[Flag]:
    about_tests = any(tests.may_hold_tests(path) for each in net for path in (each.old_path, each.path))
    compared = [
        each
        for each in net
        if about_tests and any(is_code(path) or path in tests for path in (each.old_path, each.path))
    ]
    mixed = [each for each in net if manifests.is_mixed(each.path)]
    contents = await blobs.read(blobs_of(compared + mixed), bytes, MOST_SOURCE)

    def judge() -> list[Flag]:
        def lines(id: str | None) -> list[str] | None:
            return lines_of(contents[id]) if id else None

        files = [File(it.old_path, it.path, lines(it.before), lines(it.new)) for it in compared]
        flags = flags_of_tests(files, tests)
        for each in net:
            if lists_dependencies(each.path) and (
                not manifests.is_mixed(each.path) or manifests.changes_dependencies(each, contents)
            ):
                flags.append(Flag("dependencies", english("dependencies changed"), each.path))
            if is_ci(each.path) or is_ci(each.old_path):
                flags.append(Flag("ci", english("a CI file changed"), each.path))
            if any(belongs_to_check(each.old_path, check) for check in checks) and (
                not manifests.is_mixed(each.path) or manifests.changes_checkers(each, contents)
            ):
                flags.append(Flag("check_edited", english("the check's own script or settings changed"), each.path))
        return flags

    return await asyncio.to_thread(judge)
