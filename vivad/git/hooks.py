"""The hooks folder that a run's git uses in its worktree. It hands every hook on to the repository's own."""

import os
import shlex
from pathlib import Path

from vivad.git.config import Config, read_config
from vivad.git.layout import admin_dir, common_dir, read_line
from vivad.git.packed_refs import LAST_LINK, REAL_LINK
from vivad.git.stashes import FIRST_ENTRY

_HOOKS = (
    *("applypatch-msg", "pre-applypatch", "post-applypatch", "pre-commit", "pre-merge-commit", "prepare-commit-msg"),
    *("commit-msg", "post-commit", "pre-rebase", "post-checkout", "post-merge", "post-rewrite"),
)
_PASSED = "viva-pre-commit-passed"  # holds the HEAD on top of which the hook last passed
_DECLARATIONS = (".husky/pre-commit", ".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml")

# With a lock of its own on packed-refs, a run's git may write a copy that only it sees, as bisect does. The hook puts
# the link to the real file back, and refuses a copy that differs, or `git gc` would move the run's branch there.
# Without that lock, as on macOS, git can delete no ref. It would leave CHERRY_PICK_HEAD behind after a rebase and then
# refuse to amend. Git reports the failed deletion to this hook, which carries it out. So too for the stash once its
# last entry is dropped, unless there is no sandbox and the stash is the owner's.
# The owner's gc does not see the worktree's stash, but spares what any worktree's reflog names: hence the copy.
# Hooks from the settings run beside this one. They have passed if the same git goes on to prepare the message.
_SCRIPT = """#!/bin/sh
name=${{0##*/}}
hook={hooks}/$name
empty_stash() {{
    cd {common} && rm -f refs/stash logs/refs/stash || return
    if command -p grep -qs ' refs/stash$' packed-refs; then
        : >logs/refs/stash
        echo 'ref: {first}' >refs/stash
    fi
}}
if [ "$name $1" = "reference-transaction prepared" ] && [ -e {common}/{last}.new ]; then
    while read -r _ new ref; do
        case $new in *[!0]*) exit 1 ;; esac
        [ "$ref" = refs/stash ] && continue
        ! command -p cut -d ' ' -f 2 {common}/packed-refs 2>/dev/null | command -p grep -qxF "$ref" || exit 1
    done
    exit 0
elif [ -L {common}/{real} ] && [ ! -L {common}/{last} ]; then
    ln -sf {real} {common}/{last}
fi
if [ "$1" = committed ] && [ ! -e {common}/refs/stash ] && [ {common}/refs -ef {stash}/refs ]; then
    ! command -p grep -qs ' refs/stash$' {common}/packed-refs || (empty_stash)
fi
if [ "$name $1" = "reference-transaction aborted" ]; then
    while read -r _ new ref; do
        case $new in *[!0]*) continue ;; esac
        case $ref in
        CHERRY_PICK_HEAD | REVERT_HEAD | REBASE_HEAD | AUTO_MERGE) rm -f {admin}/"$ref" ;;
        refs/stash) [ {common}/refs -ef {stash}/refs ] && empty_stash ;;
        esac
    done
elif [ "$name" = reference-transaction ]; then
    if [ "$1" = committed ] && [ -f {common}/{first} ]; then
        mv {common}/{first} {common}/refs/stash && rm -f {common}/logs/{first}
    elif [ -x "$hook" ]; then
        "$hook" "$@" || [ "$1" = committed ] || exit
    fi
    if [ "$1" = committed ] && [ -s {common}/logs/refs/stash ] && [ {common}/refs -ef {stash}/refs ]; then
        mkdir -p {admin}/logs/refs/worktree && cp {common}/logs/refs/stash {admin}/logs/refs/worktree/viva-stash
    fi
elif [ "$name" = pre-commit ]; then
    if [ -x "$hook" ]; then
        "$hook" "$@" || exit
    elif ! git hook list pre-commit 2>/dev/null | command -p grep -qvx 'hook from hookdir'; then
        exit 0
    fi
    : >{admin}/{passed}.$PPID
else
    if [ "$name" = prepare-commit-msg ] && [ -f {admin}/{passed}.$PPID ]; then
        git rev-parse HEAD >{admin}/{passed}
        rm -f {admin}/{passed}.*
    fi
    [ ! -x "$hook" ] || exec "$hook" "$@"
fi
"""


def hooks_dir(config: Config, common: Path, checkout: Path) -> Path:
    """Where the repository's hooks are for a checkout. Husky's path is relative, so each checkout has its own."""
    named = config.get("core.hookspath")
    return checkout / os.path.expanduser(named) if named else common / "hooks"


def has_hook(config: Config, hooks: Path, event: str) -> bool:
    return os.access(hooks / event, os.X_OK) or bool(config.hook_commands(event))


def has_commit_hooks(hooks: Path) -> bool:
    """Whether a run's git would start any in that folder."""
    return any(os.access(hooks / name, os.X_OK) for name in _HOOKS)


def hook_programs(config: Config) -> list[str]:
    """The files that the hooks in the settings start, where they name one by its path."""
    words = (
        os.path.expanduser(word.strip("'\"")) for command in config.hook_commands() for word in command.split()[:1]
    )
    return [word for word in words if os.path.isfile(word) and os.access(word, os.X_OK)]


async def skipped_pre_commit(repository: Path, worktree: Path, commits: set[str]) -> bool:
    """Whether the repository has a pre-commit hook, and it passed on top of none of these commits."""
    config = await read_config(repository)
    hook = hooks_dir(config, common_dir(repository), repository) / "pre-commit"
    # Husky generates every hook, also those that have nothing to run.
    installed = (os.access(hook, os.X_OK) and hook.parent.name != "_") or bool(config.hook_commands("pre-commit"))
    wanted = installed or any((repository / name).exists() for name in _DECLARATIONS)
    return wanted and read_line(admin_dir(repository, worktree) / _PASSED) not in commits


def write_hooks(folder: Path, hooks: Path, admin: Path, stash: Path) -> None:
    script = folder / "reference-transaction"
    if script.exists():
        return
    folder.mkdir(exist_ok=True)
    paths = {"hooks": hooks, "admin": admin, "common": admin.parent.parent, "stash": stash}
    quoted = {name: shlex.quote(str(path)) for name, path in paths.items()}
    script.write_bytes(
        os.fsencode(_SCRIPT.format(passed=_PASSED, first=FIRST_ENTRY, last=LAST_LINK, real=REAL_LINK, **quoted))
    )
    script.chmod(0o755)
    for name in _HOOKS:
        os.link(script, folder / name)
