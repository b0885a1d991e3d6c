from pathlib import Path
from types import SimpleNamespace

import pytest

from support.harness import make_repository
from vivad.model.home import Home
from vivad.model.work import Checkout
from vivad.pool.abilities import why_unable
from vivad.pool.guest.job import Job
from vivad.pool.messages import PIECE, Ability, Report
from vivad.pool.orders import Paths
from vivad.pool.unsent import unsent_in
from vivad.sandbox.spec import folder_name

READ = f"/g/worktrees/{folder_name('/me/shop')}/x1"


@pytest.mark.parametrize(
    ("here", "there"),
    [
        ("/me/.viva/worktrees/a/t1", "/g/worktrees/a/t1"),
        ("You work in /me/shop, the repository", f"You work in {READ}, the repository"),
        ("看/me/shop/a.py和/me/shop.", f"看{READ}/a.py和{READ}."),
        ("/me/.viva/attachments/1f/说明", "/g/runs/x1/attachments/1f/说明"),
        ("/me/shop-old /me/shop.git /me/shop2 /home/me/shop /me/.viva2", None),
    ],
)
def test_a_path_is_told_as_the_other_machine_has_it(here, there):
    paths = Paths(Home(Path("/me/.viva")), "/g", "x1", SimpleNamespace(checkouts=[Checkout("/me/shop")]))
    assert paths.there(here) == (there or here)


@pytest.mark.parametrize(
    ("ability", "named", "words"),
    [
        (Ability("claude", "opus", True), False, None),
        (None, True, "lacks"),
        (Ability("claude", "haiku", True), True, "is another"),
        (Ability("codex", "opus", True), True, "is another"),
        (Ability("claude", "opus", False), False, "no login"),
        (Ability("claude", "opus", False), True, None),
    ],
)
def test_a_machine_takes_only_the_very_engine(ability, named, words):
    cause = why_unable(ability, SimpleNamespace(id="deep", tool="claude", model="opus"), named)
    assert words in cause if words else cause is None


@pytest.mark.parametrize("before", [0, PIECE - 10, PIECE - 1, PIECE + 5])
def test_no_part_of_a_secret_leaves_however_the_output_is_cut(tmp_path, before):
    secret, sent = b"secret-0123456789-abcdef", b""
    job = Job(SimpleNamespace(execution=SimpleNamespace(folder=tmp_path), work=None))
    whole = b"." * before + secret + b"\n" + secret + b" end"
    for size in (before + 12, before + 30, before + 40, len(whole)):
        (tmp_path / "output.log").write_bytes(whole[:size])
        while piece := job.output(len(sent), [secret])[0]:
            sent += piece
    job.report = Report(0)
    piece, last = job.output(len(sent), [secret])
    sent += piece
    assert last and len(sent) == len(whole) and sent.endswith(b" end")
    assert b"secret" not in sent and b"abcdef" not in sent


@pytest.mark.parametrize(
    ("file", "writes", "kind"),
    [
        (".git/hooks/pre-commit", True, "git hooks"),
        (".git/hooks/pre-commit", False, None),
        (".git/hooks/pre-push", True, None),
        (".git/config", True, "git hooks"),
        (".worktreeinclude", False, "files named in .worktreeinclude"),
    ],
)
def test_what_another_machine_would_lack_keeps_a_run_here(tmp_path, file, writes, kind):
    path = (repository := make_repository(tmp_path / "shop")) / file
    path.parent.mkdir(exist_ok=True)
    path.write_text("[core]\n\thooksPath = .husky/_\n")
    path.chmod(0o755)
    assert unsent_in(repository, writes) == kind
