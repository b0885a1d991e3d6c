"""The toolchains that the owner's PATH and settings lead to, without the credentials that lie in their folders."""

import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from viva_supervisor.rules import Rule
from vivad.sandbox.system import is_system
from vivad.system.environment import CERTIFICATES, places
from vivad.system.program_files import installation, shown
from vivad.system.settings_files import holds_secret

# The variable that names a toolchain's folder, and the usual places. A run is given the variable, since its own home
# and its caches are not where the tool would look.
_FOLDERS = {
    "PYENV_ROOT": ".pyenv",
    "UV_PYTHON_INSTALL_DIR": "$XDG_DATA_HOME/uv/python",
    "NVM_DIR": ".nvm $XDG_CONFIG_HOME/nvm",
    "FNM_DIR": "$XDG_DATA_HOME/fnm .fnm",
    "VOLTA_HOME": ".volta",
    "MISE_DATA_DIR": "$XDG_DATA_HOME/mise",
    "ASDF_DATA_DIR": ".asdf",
    "RUSTUP_HOME": ".rustup",
    "RBENV_ROOT": ".rbenv",
    "SDKMAN_DIR": ".sdkman",
    "PLAYWRIGHT_BROWSERS_PATH": "$XDG_CACHE_HOME/ms-playwright Library/Caches/ms-playwright",
    "CYPRESS_CACHE_FOLDER": "$XDG_CACHE_HOME/Cypress Library/Caches/Cypress",
}
_NAMED_ONLY = """ASDF_DIR GOROOT JAVA_HOME MAVEN_HOME ANDROID_HOME ANDROID_SDK_ROOT DOTNET_ROOT CUDA_HOME GEM_HOME
    MAMBA_ROOT_PREFIX HOMEBREW_PREFIX DEVELOPER_DIR SDKROOT LOCALE_ARCHIVE"""
# The folder around a `bin` that has one of these is a toolchain as a whole: conda, Go, a JDK, Maven, Node.js, Homebrew.
_MARKS = ("conda-meta", "pkg/tool", "lib/jvm.cfg", "bin/m2.conf", "include/node", "Cellar", "pyvenv.cfg")
# Where package managers keep a login inside a toolchain's folder, or inside one of the versions in it.
_VERSIONS = ("", "versions/*/", "versions/node/*/", "installs/*/*/", "envs/*/", "candidates/*/*/", "tools/image/*/*/")
_LOGINS = """.npmrc etc/npmrc .condarc condarc .mambarc pip.conf conf/settings.xml conda-meta/state .env .netrc
    etc/conda/activate.d/env_vars.sh etc/homebrew/brew.env etc/config credentials credentials.toml .git/config"""
# What uv and pipx leave in a tool's environment. It may name an index with its password.
_RECEIPTS = ("uv-receipt.toml", "pipx_metadata.json")

NAMED = [*_FOLDERS, *_NAMED_ONLY.split()]


class Toolchains(NamedTuple):
    """A run can read the folders on the daemon's `PATH`, and the installations that they and their links lead to.

    That covers conda, Go, a JDK, Homebrew, Nix, and the tools of uv and pipx. A package manager's settings inside one
    are hidden while they hold a login. Install a new version yourself: a run cannot add one to your folder.
    """

    rules: list[Rule]
    env: dict[str, str]
    sources: list[Path]  # what would change if the owner installed something, or logged in


def find_toolchains(home: Path, environ: Mapping[str, str]) -> Toolchains:
    env, sources = {}, []
    for variable, usual in _FOLDERS.items():
        candidates = places(f"${variable}" if environ.get(variable) else usual, home, environ)
        sources += candidates
        if found := next(filter(os.path.isdir, candidates), None):
            env[variable] = str(found)
    search = [Path(folder) for folder in environ.get("PATH", "").split(os.pathsep) if os.path.isabs(folder)]
    search = [folder for folder in dict.fromkeys(search) if not is_system(str(folder)) or "local" in folder.parts]
    linked = [path for folder in search for path in _linked_programs(folder)]
    bins = [*search, *(path.parent for path in linked if path.parent.name == "bin" or "node_modules" in path.parts)]
    bins += [path.parent for path in places("$CONDA_EXE", home, environ)]
    named = places(" ".join(f"${name}" for name in (*_NAMED_ONLY.split(), *CERTIFICATES)), home, environ)
    roots = [*map(Path, env.values()), *named, *(folder.parent for folder in bins if _is_toolchain(folder.parent))]
    roots += (tools := _tools_folder())
    roots = [root for root in dict.fromkeys(roots) if os.path.exists(root) and not _holds(root, home)]
    parts = shown([*linked, *(part for folder in dict.fromkeys(bins) for part in installation(folder))])
    readable = [*roots, *(rule.path for rule in parts if not _is_plainly_within(rule.path, roots))]
    logins = [file for root in roots for file in _login_files(root)]
    logins += [file for folder in tools for name in (*_RECEIPTS, "pip.conf") for file in folder.glob(f"*/{name}")]
    rules = [Rule(path, "read") for path in readable if not is_system(str(path))]
    rules += [Rule(file, "hide") for file in logins if holds_secret(file)]
    return Toolchains(rules, env, [*sources, *search, *roots, *logins])


def _tools_folder() -> list[Path]:
    """Where uv or pipx installed Viva. An upgrade may make its environment anew, and a mount would keep the old one."""
    own = Path(sys.prefix)
    return [own.parent] if any(os.path.isfile(own / name) for name in _RECEIPTS) else []


def _linked_programs(folder: Path) -> Iterator[Path]:
    """Where the links in a folder of programs lead, as pipx, uv and `npm link` make them. Then to their Python."""
    if not (os.path.isdir(folder) and os.access(folder, os.R_OK)):
        return
    with os.scandir(folder) as entries:
        links = [entry.path for entry in entries if entry.is_symlink()]
    for link in links:
        target = Path(os.path.realpath(link))
        if target.parent != folder and not is_system(str(target)) and target.is_file() and os.access(target, os.X_OK):
            yield from (Path(link), target)
            if (python := target.with_name("python")).is_symlink():
                yield Path(os.path.realpath(python))


def _is_toolchain(folder: Path) -> bool:
    """Not ~/.local or a project's folder, into which somebody has unpacked one."""
    mixed = folder.name == ".local" or (os.path.exists(folder / ".git") and not os.path.exists(folder / "Cellar"))
    return not mixed and any(os.path.exists(folder / mark) for mark in _MARKS)


def _holds(folder: Path, home: Path) -> bool:
    """A variable may name something far too wide."""
    real = Path(os.path.realpath(folder))
    return any(Path(os.path.realpath(place)).is_relative_to(real) for place in (home, home / ".local/share", "/tmp"))


def _is_plainly_within(path: Path, roots: list[Path]) -> bool:
    real = Path(os.path.realpath(path))
    return any(path.is_relative_to(root) and real.is_relative_to(root) for root in roots)


def _login_files(root: Path) -> list[Path]:
    folders = [folder for pattern in _VERSIONS for folder in (root.glob(pattern) if pattern else [root])]
    return [file for folder in folders for name in _LOGINS.split() if os.path.isfile(file := folder / name)]
