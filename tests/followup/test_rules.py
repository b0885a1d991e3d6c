"""The rules of standing orders, and of the words around them, with no daemon."""

import pytest
from msgspec.structs import replace

from core.test_task_result import run
from vivactl.setup.proposal import propose
from vivad.agents.diagnostics import telling_lines, without_notices
from vivad.agents.questions import question_in
from vivad.followup.rules import Work, wanted, why_no_round
from vivad.model.candidate import Candidate, Proof
from vivad.model.execution import Request, Stop
from vivad.model.feedback import Feedback, Review, Round
from vivad.model.places import Worktree
from vivad.model.review_rules import review_state

CONFLICT, FAILS = Proof("new", "b", "conflict"), Proof("new", "b", "fails")


def review(told):
    """MEMBER:CONCLUSION, and then perhaps `crash`, `stopped`, `handed`, `ordered` or `old`."""
    member, conclusion, *marks = told.split(":")
    made = run(member, "r:crash" if "crash" in marks else "r:ok")
    return replace(
        made,
        member_id=member,
        review=Review("t", None, ["old" if "old" in marks else "new"], conclusion or None),
        stop=Stop("owner", on_request=True) if "stopped" in marks else None,
        spec=replace(
            made.spec,
            member_id=member,
            request=Request("worker" if "handed" in marks else "user", "x"),
            order="0" if "ordered" in marks else None,
        ),
    )


def work(end="passed", reviews="", reviewer=None, proof=None, approved=None, fix=2, round=None, **facts):
    writer = run(0, f"w:{end}")
    writer.spec = replace(writer.spec.with_options(fix=fix), reviewer=reviewer, round=round)
    names = dict.fromkeys(("id", "task_id", "repository", "path", "branch", "base", "base_ref", "created_at"), "x")
    worktree = Worktree(**names, candidate=Candidate("new", "new", "0"), proof=proof, approved=approved)
    return Work(writer=writer, worktrees=[worktree], reviews=[*map(review, reviews.split())], **facts)


@pytest.mark.parametrize(
    ("reviews", "required", "state"),
    [
        ("", None, None),
        ("", "a", "missing"),
        ("a:", None, "missing"),
        ("a::stopped", None, None),
        ("a::stopped", "a", "missing"),
        ("a:pass:crash", None, "missing"),
        ("a:changes:crash", None, "changes"),
        ("a: b:pass", None, "pass"),
        ("a:changes a:pass", None, "pass"),
        ("a:changes a:", None, "changes"),
        ("a:changes b:pass", None, "changes"),
        ("b:pass", "a", "pass"),
        ("b:pass:handed", "a", "missing"),
        ("a:pass:handed", "a", "missing"),
        ("a:pass:handed:ordered", "a", "pass"),
        ("a:pass:handed", None, "pass"),
        ("a:changes a:pass:handed", None, "changes"),
        ("a:changes:handed a:pass:handed", None, "pass"),
        ("a:changes:handed a:pass", "a", "pass"),
        ("a:pass a:changes:handed", "a", "changes"),
    ],
)
def test_how_reviews_stand(reviews, required, state):
    assert review_state([*map(review, reviews.split())], required) == state


@pytest.mark.parametrize(
    ("facts", "need"),
    [
        ({}, None),
        ({"end": "unchecked"}, "check"),
        ({"end": "unchecked", "stopped": True}, None),
        *(({"end": end, "reviewer": "a", "proof": FAILS}, None) for end in ("crash", "lost", "stopped", "asks")),
        ({"reviewer": "a"}, "a review"),
        ({"reviewer": "a", "end": "unchecked", "passed_again": True}, "a review"),
        ({"reviewer": "a", "passed_again": False}, None),
        ({"reviewer": "a", "reviews": "a:pass:old"}, "a review"),
        ({"reviewer": "a", "reading": [review("a:").spec]}, None),
        ({"reviewer": "a", "reviews": "a:pass:handed"}, "a review"),
        ({"reviewer": "a", "reviews": "a:"}, None),
        ({"reviewer": "a", "approved": "new"}, None),
        ({"reviews": "b:changes"}, "review"),
        ({"reviews": "b:changes:old"}, None),
        ({"reviews": "b:changes", "reading": [review("a:").spec]}, None),
        ({"reviews": "b:changes", "approved": "new"}, None),
        ({"reviews": "b:changes", "approved": "old"}, "review"),
        ({"proof": CONFLICT}, "conflict"),
        ({"proof": FAILS, "reviewer": "a", "reviews": "a:pass"}, "integration"),
        ({"proof": replace(FAILS, commit="old")}, None),
        ({"proof": replace(FAILS, outcome="base_fails")}, None),
    ],
)
def test_what_the_work_lacks(facts, need):
    found = wanted(work(**facts))
    assert (found.cause if isinstance(found, Feedback) else found and "a review") == need


@pytest.mark.parametrize(
    ("facts", "cause", "why"),
    [
        ({}, "check", None),
        ({"fix": None}, "ci", "without --fix"),
        ({"stopped": True}, "ci", "stopped"),
        ({"round": Round(1, Feedback("review"), ["old"])}, "conflict", None),
        ({"round": Round(2, Feedback("review"), ["old"])}, "conflict", "all the rounds"),
        ({"round": Round(1, Feedback("check"), ["new"])}, "check", "changed nothing"),
        ({"round": Round(1, Feedback("comment"), ["new"])}, "comment", None),
        ({"limit": 1, "spent": 0.9}, "check", None),
        ({"limit": 1, "spent": 1}, "check", "cost limit"),
    ],
)
def test_when_the_rounds_end(facts, cause, why):
    found = why_no_round(work(**facts), cause)
    assert why in found if why else found is None


@pytest.mark.parametrize(
    ("end", "kept"),
    [
        ("\n   ╭───────────╮\n   │ Update available! 8 → 9 │\n   ╰───────────╯\n", False),
        ("npm notice\nnpm notice New major version of npm available! 10 -> 11\nnpm notice\n", False),
        ("[notice] A new release of pip is available: 23 -> 24\n", False),
        ("╭─────── Traceback ──╮\n│ x = 1 / 0 │\n╰───────────╯", True),
        ("╭───────────╮\n│ 2 tests failed │\n╰───────────╯", True),
    ],
)
def test_only_update_notices_are_left_out(end, kept):
    assert without_notices(f"1 failed\n{end}") == "1 failed" + f"\n{end}" * kept


def test_an_excerpt_keeps_the_first_trouble_and_the_end():
    told = telling_lines("ok\n" * 9000 + "错误：茶\n  at tea.js:3\n" + "ok\n" * 9000 + "x" * 10**5 + "\nDone")
    assert "错误：茶\n  at tea.js:3" in told and told.endswith("Done") and len(told) < 9000


@pytest.mark.parametrize(
    ("message", "asks"),
    [
        ("Should I use Postgres or SQLite?", True),
        ("Which of `a` or `b`?\n\n1. a\n2. b", True),
        ("要用哪个数据库？", True),
        ("Please confirm the schema first.", True),
        ("It already works: `a ? b : c` and https://x.test/?q=1 are right.", False),
        ("Why did it fail? " + "It does not. " * 100, False),
    ],
)
def test_a_question_in_prose(message, asks):
    assert question_in(message) == (message if asks else None)


SCRIPT = '\ufeff{"scripts": {"test": "jest"}}'


@pytest.mark.parametrize(
    ("files", "setup", "check"),
    [
        ({"uv.lock": 'name = "pytest"'}, "uv sync --locked", "uv run pytest"),
        ({"poetry.lock": ""}, "poetry install", "poetry run python -m unittest"),
        ({"package-lock.json": "", "package.json": "{"}, "npm ci", None),
        ({"yarn.lock": "__metadata:", "package.json": SCRIPT}, "yarn install --immutable", "yarn test"),
        (
            {"package-lock.json": "", "package.json": SCRIPT, "go.mod": ""},
            "npm ci && go mod download",
            "npm test && go test ./...",
        ),
    ],
)
def test_what_lock_files_suggest(tmp_path, files, setup, check):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert (propose(tmp_path).setup, propose(tmp_path).check) == (setup, check)
