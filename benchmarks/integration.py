"""How many checks the integration takes."""

from measure import daemon, drain, report
from support.harness import make_repository


def integration():
    for culprit, target in ((None, "1"), (0, "8"), (6, "8"), (15, "8")):
        with daemon(4) as viva:
            repo, notes = make_repository(viva.root / "repo"), viva.root / "notes"
            notes.mkdir()
            # Only a clean checkout has a .git folder, so the culprit passes in its own worktree.
            check = f"if [ -d .git ]; then echo >> {notes}/runs; ! test -e bad; fi"
            viva.call("repo.set", path=str(repo), check=check, allow_write=[str(notes)])
            for number in range(16):
                viva.run(f"touch {'bad' if number == culprit else number}; git add -A; git commit -qm Work", repo=repo)
            drain(viva)
            assert len(viva.call("report")["ready"]) == 16 - (culprit is not None)
            which = "all green" if culprit is None else f"number {culprit + 1} fails"
            report(f"integrating 16 branches, {which}", f"checks: {len((notes / 'runs').read_text())}", target)
