"""Files that git ignores: those to copy into a new worktree, and build output to free."""

import asyncio
import os
import re
import shutil
from pathlib import Path

from vivad.git.config import read_config
from vivad.git.git import git
from vivad.git.inspection import inspect
from vivad.git.layout import read_line, remove_tree
from vivad.system.listing import files_below

INCLUDE_FILE = ".worktreeinclude"
INSTRUCTIONS = ("CLAUDE.local.md", "AGENTS.override.md", "CLAUDE.md", "AGENTS.md", "GEMINI.md")
# Being ignored does not make a file build output: notes, .env files and local databases are ignored too.
_BUILD_FOLDERS = {
    *("node_modules", "bower_components", ".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache", ".angular"),
    *(".venv", "venv", "__pycache__", ".tox", ".nox", ".mypy_cache", ".ruff_cache", ".pytest_cache", "htmlcov"),
    *("target", "build", "_build", ".build", "dist", "dist-newstyle", "out", "obj", "coverage", ".cache", ".gradle"),
    *("Pods", "DerivedData", ".dart_tool", ".stack-work", ".zig-cache", "zig-out", "vendor", "deps", "bin"),
}
_BUILD_SUFFIXES = (".o", ".obj", ".a", ".so", ".dylib", ".class", ".pyc", ".tsbuildinfo", ".egg-info")


async def copy_included(repository: Path, worktree: Path) -> None:
    """Copy the ignored files that .worktreeinclude names, local instructions, and generated hooks such as husky's."""
    names = await _included(repository)
    if not names:
        return
    copied = await asyncio.to_thread(_copy, repository, worktree, names)
    # The base may lack the owner's line in .gitignore, and then `git add -A` would commit a secret.
    listed = b"\0".join(os.fsencode(f"./{name}") for name in copied)
    ignored = await git(worktree, "check-ignore", "-z", "--stdin", "--no-index", stdin=listed, ok=(0, 1))
    for name in set(listed.split(b"\0")) - {b"", *ignored.stdout.split(b"\0")}:
        (worktree / os.fsdecode(name)).unlink()


async def ignored_and_included(checkout: Path) -> tuple[list[Path], list[Path]]:
    """Of the owner's checkout: what is ignored and not included, and the included files in those folders."""
    listing = await git(checkout, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    listed = {checkout / os.fsdecode(name) for name in listing.stdout.split(b"\0") if name}
    named = {checkout / name for name in await _included(checkout)} if listed else set()
    leading = {parent for path in named for parent in path.parents}
    ignored = {path for path in listed - named if path not in leading or not named.issuperset(files_below(path))}
    outermost = sorted(path for path in ignored if ignored.isdisjoint(path.parents))
    included = sorted(path for path in named if not ignored.isdisjoint(path.parents))
    for name in re.findall(r"(?m)^\s*path\s*=\s*(.*\S)", read_line(checkout / ".gitmodules", 1 << 20)):
        if checkout in (module := (checkout / name).resolve()).parents and (module / ".git").exists():
            inner = await ignored_and_included(module)
            outermost, included = outermost + inner[0], included + inner[1]
    return outermost, included


async def build_output(repository: Path, worktree: Path, branch: str) -> list[Path]:
    """The ignored files and folders of a worktree that a build makes again."""
    async with inspect(repository, worktree, branch) as view:
        await view.changes()  # repairs a damaged index, by which tracked files would look ignored
        listing = await view.git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        names = [name for name in listing.stdout.split(b"\0") if name]
        # The listing also has folders that merely hold nothing but ignored files.
        ignored = await view.git("check-ignore", "-z", "--stdin", stdin=b"\0".join(names), ok=(0, 1))
    copied = {part for name in await _included(repository) for part in (Path(name), *Path(name).parents)}
    paths = [Path(os.fsdecode(name)) for name in ignored.stdout.split(b"\0") if name]
    return [view.checkout / path for path in paths if path not in copied and _is_build_output(view.checkout / path)]


async def free(paths: list[Path]) -> None:
    for path in paths:
        await asyncio.to_thread(remove_tree, path)


def _is_build_output(path: Path) -> bool:
    if os.path.exists(path / ".git"):
        return False
    return path.name in _BUILD_FOLDERS or path.name.endswith(_BUILD_SUFFIXES) or os.path.exists(path / "CACHEDIR.TAG")


async def _included(repository: Path) -> list[str]:
    if not (repository / ".git").exists():
        return []
    listing = ("ls-files", "-z", "--others", "--ignored")
    found = b""
    if (repository / INCLUDE_FILE).is_file():
        named = (await git(repository, *listing, f"--exclude-from={INCLUDE_FILE}")).stdout
        found += (await git(repository, "check-ignore", "-z", "--stdin", stdin=named, ok=(0, 1))).stdout
    if local := [name for name in INSTRUCTIONS if (repository / name).is_file()]:
        found += (await git(repository, *listing, "--exclude-standard", "--", *local)).stdout
    hooks = Path((await read_config(repository)).get("core.hookspath") or "/")
    if not hooks.is_absolute() and ".." not in hooks.parts and (repository / hooks).is_dir():
        found += (await git(repository, *listing, "--exclude-standard", "--", f":(literal){hooks}")).stdout
    return [os.fsdecode(name) for name in found.split(b"\0") if name and not name.endswith(b"/")]


def _copy(repository: Path, worktree: Path, names: list[str]) -> list[str]:
    copied = []
    for name in names:
        source, target = repository / name, worktree / name
        # The worktree may start from an agent's commit, with a link where the owner has a folder.
        if os.path.lexists(target) or os.path.realpath(target.parent) != str(target.parent):
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        copied.append(name)
        if not source.is_symlink():
            shutil.copy2(source, target)
            continue
        # A link stays a link, so that the sandbox still decides whether what it points to can be read.
        inside = Path(os.path.normpath(source.parent / source.readlink())).is_relative_to(repository)
        target.symlink_to(source.readlink() if inside else os.path.realpath(source))
    return copied
