"""The owner's settings files, in which secrets lie among things that ordinary work needs."""

import os
import re
from pathlib import Path

URL_LOGIN = re.compile(r"(?<!ssh)://[^/\s@]{1,1000}@")
_SECRET = re.compile(
    r"(token|secret|passw(or)?d|_key|apikey|_auth|authident|_pat\b|authorization)s?"
    r"""["']?[ \t]*[=: ][ \t]*["']?[\w+/-]"""
    r"|\b(gh[pousr]_|github_pat_|glpat-|sk-|npm_|AKIA)[A-Za-z0-9_-]{16}|<password>|://[^/\s]+/t/\w",
    re.IGNORECASE,
)
_READ_LIMIT = 1 << 20


def read_settings(path: Path) -> str:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read(_READ_LIMIT).replace("\0", "")


def holds_secret(path: Path) -> bool:
    lines = map(str.strip, read_settings(path).splitlines()) if os.access(path, os.R_OK) else ()
    return any(is_secret_line(line) for line in lines if not _is_prose(line))


def is_secret_line(line: str) -> bool:
    return bool(_SECRET.search(line) or URL_LOGIN.search(line))


def _is_prose(line: str) -> bool:
    """A comment, unless it is a setting that was commented out with its secret."""
    return line.startswith("#") and "=" not in line
