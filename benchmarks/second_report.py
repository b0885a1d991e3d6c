"""A report on branches that have not changed since the last one, beside one `git status` in each."""

import time

from measure import batch, daemon, drain, medians, process, report, vivactl
from support.harness import git, make_repository

BRANCHES = 100
FILES = 50


def main():
    with daemon(4) as viva:
        repo = make_repository(viva.root / "shop")
        for number in range(FILES):
            (repo / f"{number}.txt").write_text(f"{number}\n")
        git(repo, "add", ".")
        git(repo, "commit", "-qm", "Fill")
        batch(
            viva, "seq 300 > $VIVA_TASK && git add . && git commit -qm Work", BRANCHES, repo=[str(repo)], check="true"
        )
        drain(viva)
        start = time.perf_counter()
        assert len(viva.call("report")["ready"]) == BRANCHES
        first = time.perf_counter() - start
        peer = process(
            "sh",
            "-c",
            'for each in "$0"/*/t*; do git --no-optional-locks -C "$each" status -s; done',
            viva.home / "worktrees",
        )
        socket, whole, theirs = medians([lambda: viva.call("report"), vivactl(viva, "report"), peer], 7)
        report(f"first report, {BRANCHES} branches", f"{first:.2f} s")
        figure = f"{socket:.0f} ms, {socket / theirs:.2f} of git status's {theirs:.0f} ms; CLI {whole:.0f} ms"
        report(f"second report, {BRANCHES} branches", figure, "300 ms")


if __name__ == "__main__":
    main()
