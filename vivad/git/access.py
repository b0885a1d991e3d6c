"""What a run may do with git: the sandbox's rules, and the settings that its git sees.

A run commits under the name and address that your git uses in that repository, or else your account's name and
`LOGIN@localhost`. It sees a copy of your git settings without helpers, tokens, extra headers and signing. Hooks set as
`hook.NAME.command` run like those in files. Repositories that it makes for itself, as tests do, work as usual.

A sandbox can open only whole folders of refs, so a run that could commit on `feat/refunds` could move all of `feat/`.
That is why it works on Viva's branch even with `--branch`. A ref of a kind that the repository does not have yet, such
as a first note, ends with the run.
"""

import os
import re
import zlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import msgspec

from viva_supervisor.platform import NATIVE
from viva_supervisor.rules import Rule
from vivad.git.config import Config, read_config, user_files, user_folder
from vivad.git.credentials import credential_files, holds_secret, is_ordinary, is_secret
from vivad.git.git import config_parameters, without_logins
from vivad.git.hooks import hook_programs, hooks_dir, write_hooks
from vivad.git.layout import (
    PLACEHOLDER,
    branch_folders,
    common_dir,
    existing_admin_dir,
    module_dirs,
    read_line,
    stash_dir,
)
from vivad.git.lfs import lfs_settings
from vivad.git.packed_refs import packed_refs_rules
from vivad.git.stashes import stash_rules
from vivad.model.errors import VivaError, is_shortage
from vivad.system.program_files import program_rules

_NO_PUSH = "viva-members-cannot-push://"
_USER_LISTS = {"excludesfile": "ignore", "attributesfile": "attributes"}
# For the task's repository alone, and above its own settings. The last three would write to shared folders.
_IN_THE_REPOSITORY = [
    ("commit.gpgSign", "false"),
    ("tag.gpgSign", "false"),
    ("core.editor", "true"),
    ("core.fsmonitor", "false"),
    ("core.splitIndex", "false"),
    ("rebase.updateRefs", "false"),
    (f"url.{_NO_PUSH}.pushInsteadOf", ""),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("rerere.enabled", "false"),
]


class Access(msgspec.Struct, frozen=True):
    rules: list[Rule]
    env: dict[str, str]
    gitconfig: str  # for the run's home, since pre-commit drops git's variables


async def access(
    repository: Path,
    worktree: Path | None,
    branch: str | None,
    write: bool,
    files: Path,
    opened: Sequence[str] = (),
    fenced: bool = False,
    mounts: bool = NATIVE.mounts,
) -> Access:
    """Rules and environment for a run in `worktree`, or in the repository itself, which it can only ever read.

    `files` is the run's own folder, which it can read and not write. `opened` is what the owner lets it write.
    The owner's checkout is not among the rules.
    """
    config, common = await read_config(repository), common_dir(repository)
    general = _for_any_run(config, fenced)
    admin = existing_admin_dir(repository, worktree) if worktree and branch else None  # else a repository apart
    readable = [common, *_borrowed(common), *filter(None, [worktree])]
    rules = [Rule(path.resolve(), "read") for path in dict.fromkeys(readable) if path.exists()]
    rules += general.rules
    settings = [*_IN_THE_REPOSITORY, *general.identity, *config.git_crypt().items()]
    # pushInsteadOf passes over a remote that has a push address of its own.
    settings += [(f"url.{_NO_PUSH}.insteadOf", without_logins(e.value)) for e in config.entries if e.name == "pushurl"]
    files.mkdir(parents=True, exist_ok=True)
    secret = _secret_files(repository, config, [*module_dirs(common), *(module_dirs(admin) if admin else [])], mounts)
    # Settings may include a file of the owner's checkout.
    rules += [Rule(file, "read") for file in {e.file for e in config.entries if not e.shared} - {common / "config"}]
    if write and worktree and admin and branch:
        committing = _to_commit(repository, worktree.resolve(), admin, branch)
        committing += stash_rules(repository, worktree) if mounts else []
        # The lock shows the git folder a second time, where nothing in it is hidden.
        hides = secret or any(rule.access == "hide" and common in rule.path.parents for rule in general.rules)
        rules += (
            committing
            if hides or not mounts or str(common) in opened
            else packed_refs_rules(common, files) + committing
        )
        rules += _behind_hooks(hooks_dir(config, common, worktree), common)
        hooks = files / f"hooks-{admin.name}"
        write_hooks(hooks, hooks_dir(config, common, worktree), admin, stash_dir(repository, worktree))
        settings += [("core.hooksPath", str(hooks)), *lfs_settings(config, common, admin)]
    elif mounts:  # git-lfs needs a place to write even for `git status`
        settings.append(("lfs.storage", "/tmp/viva-lfs"))
    else:  # where /tmp is not the run's own
        settings.append(("lfs.storage", str(files / "lfs")))
        rules.append(Rule(files / "lfs", "write"))
    listing = _write_settings(common, [*_hidden_settings(config, secret), *settings], files)
    rules += [Rule(file, "hide") for file in secret]
    return Access(rules, _environment(general, files, {"include.path": str(listing)}), general.gitconfig)


async def access_without_repository(files: Path, fenced: bool) -> Access:
    """A run in a scratch folder can clone and commit too, and must find no login either."""
    try:
        config = await read_config(None)
    except VivaError as error:  # such a run needs no git, nor settings that git can read
        if is_shortage(error):  # There may be settings all the same, with secrets to hide.
            raise
        config = Config(())
    files.mkdir(parents=True, exist_ok=True)
    general = _for_any_run(config, fenced)
    return Access([*general.rules], _environment(general, files, {}), general.gitconfig)


class _ForAnyRun(msgspec.Struct, frozen=True):
    rules: list[Rule]
    identity: list[tuple[str, str]]
    gitconfig: str


@lru_cache(maxsize=32)
def _for_any_run(config: Config, fenced: bool) -> _ForAnyRun:
    """What follows from the settings alone, worked out once for each reading of them."""
    shared = [entry for entry in config.entries if entry.shared and is_ordinary(entry)]
    # Behind the fence, the variables name the only proxy within reach.
    everywhere = [(entry.key, entry.value) for entry in shared if not (fenced and entry.name == "proxy")]
    identity = list(config.identity().items())
    if os.environ.get("XDG_CONFIG_HOME"):  # which a confined run does not have
        everywhere[:0] = [(f"core.{key}", str(user_folder() / name)) for key, name in _USER_LISTS.items()]
    return _ForAnyRun(_named_files(config) + _hidden(config), identity, os.fsdecode(_render([*everywhere, *identity])))


def _hidden(config: Config) -> list[Rule]:
    """The owner's settings, also those included for other repositories than this one. The run gets a cleaned copy."""
    included = [entry.included for entry in config.entries if entry.scope == "global" and entry.included]
    secret = {entry.file for entry in config.entries if is_secret(entry)}
    paths = [*secret, *user_files(), *included, *filter(Path.is_absolute, credential_files(config))]
    return [Rule(path, "hide") for path in paths if not os.path.isdir(path)]


def _to_commit(repository: Path, worktree: Path, admin: Path, branch: str) -> list[Rule]:
    common = common_dir(repository)
    refs, logs = branch_folders(repository, branch)
    writable = [worktree, admin, common / "objects", refs, logs]
    # Only what exists can be kept read-only. Each of these could name a program for the owner's git to run.
    fixed = [common / "objects/pack", common / "objects/info", admin / "modules"]
    for folder in (*writable, *fixed):
        if not folder.is_dir():
            folder.mkdir(parents=True, exist_ok=True)
    if not os.path.lexists(refs / PLACEHOLDER):
        (refs / PLACEHOLDER).mkdir(exist_ok=True)
    if not os.path.lexists(admin / "config.worktree"):
        (admin / "config.worktree").touch()
    fixed += [worktree / ".git", admin / "commondir", admin / "gitdir", admin / "config.worktree"]
    return [*(Rule(path.resolve(), "write") for path in writable), *(Rule(path, "read") for path in fixed)]


def _behind_hooks(hooks: Path, common: Path) -> list[Rule]:
    """A hook may be a link into the owner's checkout, and pre-commit's names the Python that installed it."""
    if hooks != common / "hooks" or not hooks.is_dir():  # other hooks may be a run's own work
        return []
    installed = [path for path in hooks.iterdir() if path.suffix != ".sample" and path.is_file()]
    rules = [Rule(hooks.resolve(), "read"), *(Rule(path, "read") for path in installed if path.is_symlink())]
    for path in (path for path in installed if not path.is_symlink()):
        if python := re.search(r"(?m)^INSTALL_PYTHON='?(/[^'\n]+)", read_line(path)):
            rules += program_rules(Path(python[1]), "")
    return rules


def _borrowed(common: Path) -> list[Path]:
    """The object folders that a `--shared` or `--reference` clone depends on."""
    return [common / "objects" / line for line in read_line(common / "objects/info/alternates").splitlines() if line]


def _named_files(config: Config) -> list[Rule]:
    """The owner's ignore list, attributes, hooks and certificates."""
    names = [
        *hook_programs(config),
        *(config.get(f"core.{key}") or user_folder() / name for key, name in _USER_LISTS.items()),
        *(entry.value for entry in config.entries if entry.name in ("hookspath", "sslcainfo", "sslcapath")),
    ]
    return [Rule(path, "read") for name in names if (path := Path(os.path.expanduser(name))).is_absolute()]


def _secret_files(repository: Path, config: Config, modules: list[Path], mounts: bool) -> set[Path]:
    own = {entry.file for entry in config.entries if not entry.shared and is_secret(entry)}
    own |= {module / "config" for module in modules if holds_secret(module / "config")}
    # Linux shows a hidden file as empty. Seatbelt refuses the read, and git gives up on the repository.
    if own and (not mounts or config.get("extensions.objectformat") not in (None, "sha1")):
        raise VivaError(
            "INVALID",
            f"{min(own)} holds a token or password, which cannot be hidden from a run in {repository}",
            "Take it out (`git remote set-url`, `git config --unset`) and let a credential helper keep it.",
        )
    return own


def _hidden_settings(config: Config, hidden: set[Path]) -> list[tuple[str, str]]:
    """What the repository's own config said, where that file had to be hidden."""
    own = [entry for entry in config.entries if not entry.shared]
    if not any(entry.file in hidden for entry in own):
        return []
    cleaned = (msgspec.structs.replace(entry, value=without_logins(entry.value)) for entry in own)
    return [(e.key, e.value) for e in cleaned if is_ordinary(e) and e.key not in ("core.bare", "core.worktree")]


def _write_settings(common: Path, settings: list[tuple[str, str]], files: Path) -> Path:
    """A task may span several repositories. Each has a file of its own, and adds itself to the list returned."""
    own, listing = files / f"gitconfig-{zlib.crc32(bytes(common)):08x}", files / "gitconfig-repositories"
    listed = own.exists()
    own.write_bytes(_render(settings))
    pattern = re.sub(r"[][*?\\]", r"\\\g<0>", str(common))
    if not listed:
        with listing.open("ab") as stream:
            stream.write(_render((f"includeIf.gitdir:{pattern}{below}.path", str(own)) for below in ("", "/")))
    return listing


def _environment(general: _ForAnyRun, files: Path, above_all: dict[str, str]) -> dict[str, str]:
    system = files / "gitconfig"
    system.write_bytes(os.fsencode(general.gitconfig))
    return {
        # As the system's file and not the user's, so that a test with a HOME of its own can set --global.
        "GIT_CONFIG_SYSTEM": str(system),
        "GIT_CONFIG_PARAMETERS": config_parameters({"credential.helper": "", **above_all}),
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_ASKPASS": "",
    }


def _render(settings: Iterable[tuple[str, str]]) -> bytes:
    def quote(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    lines = []
    for key, value in settings:
        section, _, rest = key.partition(".")
        subsection, dot, name = rest.rpartition(".")
        lines.append(f"[{section}{' ' + quote(subsection) if dot else ''}]\n\t{name} = {quote(value)}\n")
    return os.fsencode("".join(lines))
