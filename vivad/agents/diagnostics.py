"""The part of a command's output that tells why it failed."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from vivad.agents.display import plain
from vivad.model.redaction import redact

READ = 2**20  # bytes, from the end
LONGEST_LINE = 300
_BOX = re.compile(r"^[ \t]*[╭┌╔┏+][─═━-]{5,}.*\n(?:[ \t]*[│║┃|].*\n){1,20}[ \t]*[╰└╚┗+][─═━-]{5,}.*$", re.MULTILINE)
_UPDATE = re.compile(
    r"(?i)update (is )?available|new(er)? (\w+ )?(version|release)|update check failed|to (update|upgrade)"
)
_NOTICE = re.compile(r"^(npm notice|\[notice\]).*$", re.MULTILINE)
_TROUBLE = re.compile(r"(?i:error|fail|panic|assert|exception|traceback|expected)|^E  |not ok|[✕✖✗×●]|错误|失败")


def without_notices(text: str) -> str:
    """Package managers advertise their own updates last of all, where the cause of a failure is looked for."""
    text = _BOX.sub(lambda box: "" if _UPDATE.search(box[0]) else box[0], text)
    return _NOTICE.sub("", text).rstrip()


def telling_lines(text: str, limit: int = 8000) -> str:
    """The last lines, and what lies around the first signs of trouble, in about `limit` characters."""
    lines = [line[:LONGEST_LINE] for line in without_notices(text).split("\n")]
    numbers = range(len(lines))
    troubled = (n for at in numbers if _TROUBLE.search(lines[at]) for n in numbers[max(at - 2, 0) : at + 9])
    kept: set[int] = set()
    size = 0
    for wanted, room in ((numbers[:-16:-1], limit // 3), (troubled, limit), (numbers[::-1], limit // 2)):
        for n in wanted:
            if size >= room:
                break
            size += 0 if n in kept else len(lines[n]) + 1
            kept.add(n)
    return "\n".join(lines[n] if n == 0 or n - 1 in kept else f"[…]\n{lines[n]}" for n in sorted(kept)).strip()


def failure_excerpt(log: Path, secrets: Collection[str]) -> str:
    if not log.exists():
        return ""
    with log.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - READ, 0))
        return telling_lines(plain(redact(file.read(READ).decode(errors="replace"), secrets), secrets))
