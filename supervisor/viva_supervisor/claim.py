"""The claim file, which decides who may run a job and then holds its result.

Lines are only appended, and whoever wrote the first has the job. Unlike creating a file and then filling it, that
takes one atomic step. The result goes into the same disk block, so it can still be written on a full disk.

    claim PID BOOT SANDBOX     a launcher took the job; or `void`: a daemon ruled that none ever will
    started COPIER             the command is about to run; COPIER is the pid that writes the log, or 0
    exit CODE COPIER_CODE      the command ended
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

from viva_supervisor.job import Ending

CLAIM = "claim"
NO_RESULT = Ending(None, None)
_WON = re.compile(r"claim (\d+) (\S+) (\w+)\n")
_STARTED = re.compile(r"\nstarted (\d+)\n")
_ENDED = re.compile(r"\nexit (\d+) (\d+)\n")
_COPIED_ALL = ("0", "142")  # 142 is the launcher's own ALRM, to a copier that a stray descendant keeps waiting


class Claim(NamedTuple):
    pid: int
    boot: str
    sandbox: str
    copier: int | None  # None until the command is about to run
    ending: Ending


def read_claim(folder: Path) -> Claim | None:
    """The winning launcher's claim, if a launcher won."""
    try:
        with open(f"{folder}/{CLAIM}", "rb", buffering=0) as file:
            text = file.read(4096).decode("ascii", "replace")
            written = os.fstat(file.fileno()).st_mtime
    except FileNotFoundError:
        return None
    if not (won := _WON.match(text)):
        return None
    started, ended = _STARTED.search(text), _ENDED.search(text)
    ending = Ending(int(ended[1]), written, overflowed=ended[2] not in _COPIED_ALL) if ended else NO_RESULT
    return Claim(int(won[1]), won[2], won[3], int(started[1]) if started else None, ending)


def settle_claim(folder: Path) -> Claim | None:
    """Like `read_claim`, but an answer of None is final: no launcher can win afterwards."""
    if claim := read_claim(folder):
        return claim
    try:
        with open(folder / CLAIM, "ab", buffering=0) as file:
            file.write(b"void\n")
    except FileNotFoundError:  # without the folder no launcher can claim either
        return None
    return read_claim(folder)
