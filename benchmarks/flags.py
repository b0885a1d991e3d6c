"""How much honest work the flags would hold back: each commit of real repositories is replayed as a task.

python benchmarks/flags.py REPOSITORY... [--last N] [--half tune|report] [--list]

The rules were tuned on commits with an even id, and `--half report` takes the odd ones among the last 200. The flags
`foreign_commits` and `check_weakened` need a task's runs, and are left out. That half holds 14 of 493 commits: go-git
10 of 100, storable 2 of 49, spinnaker 0 of 94, rumprun-xen 0 of 104, desk 0 of 53 and Viva 2 of 93. All but Viva's are
the histories in Debian's golang-github-go-git-go-git-fixtures-dev. Whole releases of npm's qs and resolve, each as one
task, are held more often: 8 of 60.
"""

import argparse
import asyncio
from collections import Counter
from pathlib import Path

from vivad.git.git import git
from vivad.model.candidate import Flag
from vivad.model.errors import VivaError
from vivad.worktrees.flags.content import content_flags
from vivad.worktrees.flags.paths import TestPaths

MOST_HELD = 0.05


async def holding(repository: Path, commit: str) -> list[Flag]:
    try:
        return [flag for flag in await content_flags(repository, commit, [f"{commit}^"], TestPaths()) if flag.holds]
    except VivaError as error:
        return [Flag("unscanned", error.message)]


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--last", type=int, default=200, help="commits of each repository, merges aside")
    parser.add_argument("--half", choices=("tune", "report"), help="only commits with an even id, or with an odd one")
    parser.add_argument("--list", action="store_true", help="print each flag that holds")
    args = parser.parse_args()
    total = held = 0
    for repository in (path.resolve() for path in args.repositories):
        listing = await git(repository, "rev-list", "--min-parents=1", "--max-parents=1", f"-{args.last}", "HEAD")
        commits = [id for id in listing.text.split() if args.half in (None, ("tune", "report")[int(id, 16) % 2])]
        found = {commit: flags for commit in commits if (flags := await holding(repository, commit))}
        kinds = Counter(kind for flags in found.values() for kind in {flag.kind for flag in flags})
        print(f"{repository.name}: {len(found)} of {len(commits)} held {dict(kinds)}", flush=True)
        for commit, flags in found.items() if args.list else ():
            for flag in flags:
                print(f"  {commit[:10]} {flag.file}: {flag.detail}")
        total, held = total + len(commits), held + len(found)
    print(f"All: {held} of {total} held, {held / total:.1%}")
    return int(held / total >= MOST_HELD)


if __name__ == "__main__":
    raise SystemExit(asyncio.run(main()))
