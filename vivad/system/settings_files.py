"""The owner's settings files, in which secrets lie among things that ordinary work needs."""

import os
import re
import stat
from functools import lru_cache
from pathlib import Path

URL_LOGIN = re.compile(r"(?<!ssh)://[^/\s@]{1,1000}@")
_SECRET = re.compile(
    r"(token|secret|passw(or)?d|_key|apikey|_auth|authident|_pat\b|authorization)s?"
    r"""["']?[ \t]*[=: ][ \t]*["']?[\w+/-]"""
    r"|\b(gh[pousr]_|github_pat_|glpat-|sk-|npm_|AKIA)[A-Za-z0-9_-]{16}|^BUNDLE_\w+__\w+: .*:",
    re.IGNORECASE,
)
_NPM_SETTING = re.compile(r"(registry|cafile|strict-ssl|ignore-scripts|legacy-peer-deps|save-exact)\s*=\s*(\S.*)")
_READ_LIMIT = 1 << 20


def holds_secret(path: Path) -> bool:
    version = _version(path)
    return version is not None and _holds_secret(path, version)


def npm_settings(path: Path) -> dict[str, str]:
    """The mirror and the like from an .npmrc, which is always hidden, as variables that npm and pnpm read."""
    version = _version(path)
    return {} if version is None else _npm_settings(path, version)


def linked_files(folder: Path) -> list[Path]:
    """A folder's links to files. Hiding the folder does not hide those where they really lie."""
    if not os.access(folder, os.R_OK):
        return []
    return [link for link in _links(folder, os.stat(folder).st_ctime_ns) if not os.path.isdir(link)]


@lru_cache(maxsize=32)
def _links(folder: Path, _version: int) -> list[Path]:
    """Not those to the system's own files, such as its certificates."""
    system = tuple(f"{os.path.realpath(top)}/" for top in ("/etc", "/usr"))
    return [link for link in folder.glob("*") if link.is_symlink() and not os.path.realpath(link).startswith(system)]


@lru_cache(maxsize=128)
def _holds_secret(path: Path, _version: tuple[int, int]) -> bool:
    return any(_SECRET.search(line) or URL_LOGIN.search(line) for line in _lines(path) if not _is_prose(line))


def _is_prose(line: str) -> bool:
    """A comment, unless it is a setting that was commented out with its secret."""
    return line.startswith("#") and "=" not in line


@lru_cache(maxsize=4)
def _npm_settings(path: Path, _version: tuple[int, int]) -> dict[str, str]:
    settings = filter(None, map(_NPM_SETTING.fullmatch, _lines(path)))
    return {
        f"npm_config_{found[1].replace('-', '_')}": found[2].strip("\"'")
        for found in settings
        if not URL_LOGIN.search(found[2])
    }


def _version(path: Path) -> tuple[int, int] | None:
    if not os.access(path, os.R_OK):
        return None
    status = os.stat(path)
    return (status.st_ctime_ns, status.st_size) if stat.S_ISREG(status.st_mode) else None


def _lines(path: Path) -> list[str]:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return [line.strip() for line in file.read(_READ_LIMIT).splitlines()]
