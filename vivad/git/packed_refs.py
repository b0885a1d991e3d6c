"""A lock on `packed-refs` of the run's own.

Git takes that lock to delete any ref, as `git bisect` and every rebase do, by making a file beside the real one. So a
run sees a folder of its own in place of the repository's git folder, with each real entry put back read-only.

`packed-refs` itself must stay live, or the run would lose its branch when the owner packs refs. It is a chain of links
to the real one. Git follows five links to find where to lock (lockfile.c), and so locks the last, in the run's folder.
"""

import os
import tempfile
from itertools import pairwise
from pathlib import Path

from viva_supervisor.rules import Rule

LAST_LINK, REAL_LINK = "viva-packed-5", "viva-packed-real"
_CHAIN = ["packed-refs", *(f"viva-packed-{number}" for number in range(1, 5)), LAST_LINK, REAL_LINK]
_OF_THE_OWNERS_CHECKOUT = ("index", "COMMIT_EDITMSG", "FETCH_HEAD", "ORIG_HEAD", "description", "branches")


def packed_refs_rules(common: Path, files: Path) -> list[Rule]:
    """They go before the other rules for what is in `common`. The real folder shows a second time, all of it."""
    top = Path(tempfile.mkdtemp(prefix="git-", dir=files)).resolve()  # afresh, since a check follows a run
    own, real = top / "own", top / "real"
    for folder in (own, real):
        folder.mkdir()
    for link, target in pairwise([*_CHAIN, str(real / "packed-refs")]):
        (own / link).symlink_to(target)
    rules = [Rule(common, "write", own), Rule(real, "read", common)]
    for entry in os.scandir(common):
        if entry.name in _OF_THE_OWNERS_CHECKOUT or entry.name.startswith("packed-refs") or ".lock" in entry.name:
            continue
        if entry.is_symlink():
            (own / entry.name).symlink_to(os.path.realpath(entry))
        elif entry.is_dir() or entry.name in ("HEAD", "config"):
            rules.append(Rule(Path(entry), "read"))
        else:  # A mount would fail if it went away meanwhile.
            (own / entry.name).symlink_to(real / entry.name)
    return rules
