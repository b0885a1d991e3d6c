"""The claim file, which decides who may run a job and then holds its result.

Lines are only appended, and whoever wrote the first has the job. Unlike creating a file and then filling it, that
takes one atomic step. The result goes into the same disk block, so it can still be written on a full disk.

    claim PID BOOT SANDBOX     a launcher took the job; or `void`: a daemon ruled that none ever will
    started COPIER             the command is about to run; COPIER is the pid that writes the log, or 0
    exit CODE COPIER_CODE      the command ended
"""

import os
from pathlib import Path
from typing import NamedTuple

from viva_supervisor.job import Ending

CLAIM = "claim"
NO_RESULT = Ending(None, None)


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
    claim = None
    for line in text.split("\n")[:-1]:  # a line without its end was cut short
        match claim, line.split():
            case None, ["claim", pid, boot, sandbox]:
                claim = Claim(int(pid), boot, sandbox, None, NO_RESULT)
            case None, _:
                return None
            case Claim() as won, ["started", copier]:
                claim = won._replace(copier=int(copier))
            case Claim() as won, ["exit", code, copier_code]:
                claim = won._replace(ending=Ending(int(code), written, overflowed=copier_code == "1"))
    return claim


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
