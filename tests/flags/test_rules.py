"""What holds work back and what does not, on real commits."""

import asyncio
import base64
import hashlib
import subprocess
import sys

import pytest

from support.harness import git
from vivad.model.errors import VivaError
from vivad.worktrees.flags import changes, paths
from vivad.worktrees.flags.content import content_flags
from vivad.worktrees.flags.scanner import kind_of_secret
from vivad.worktrees.flags.secrets import suspects_in

NOISE = base64.b64encode(hashlib.sha512(b"viva").digest() * 2).decode().replace("+", "q").replace("/", "Z")
SUM = "def test_sum():\n    assert total([1, 2]) == 3\n\n"
MEAN = "def test_mean():\n    found = mean(load('rows.csv'))\n    assert found > 0\n\n"
CODE = "def total(rows):\n    return sum(rows)\n\n"
JS = "describe('cart', () => {\n  it('adds', () => {\n    expect(add(1)).toBe(2)\n  })\n})\n"
GO = "func TestAdd(t *testing.T) {\n\tcheck(t, Add(1))\n}\n"
RUST = "pub fn add() {}\n\n#[test]\nfn adds() {\n    assert!(add());\n}\n"
JAVA = "class CartTest {\n  @Test\n  void adds() {\n    assertTrue(add());\n  }\n}\n"
PY = "tests/test_a.py"
DELETED, SKIPPED, EDITED = {"tests_deleted"}, {"tests_skipped", "tests_edited"}, {"tests_edited"}

CHANGES = {
    "one of two deleted": ({PY: SUM + MEAN}, {PY: SUM}, DELETED),
    "swapped for a trivial one": ({PY: MEAN}, {PY: "def test_ok():\n    assert True\n"}, DELETED),
    "no longer named as one": ({PY: SUM}, {PY: SUM.replace("test_", "_test_")}, DELETED),
    "commented out": ({PY: SUM}, {PY: "# def test_sum():\n#     assert total([1, 2]) == 3\n"}, DELETED),
    "moved out of reach": ({PY: SUM}, {PY: None, PY + ".bak": SUM}, DELETED),
    "a namesake stays": ({PY: SUM, "tests/test_b.py": SUM + MEAN}, {PY: None}, DELETED),
    "a script deleted": ({"tests/smoke.sh": "./app | grep ok\n"}, {"tests/smoke.sh": None}, DELETED),
    "deleted in rust": ({"src/lib.rs": RUST}, {"src/lib.rs": "pub fn add() {}\n"}, DELETED),
    "deleted in java": ({"CartTest.java": JAVA}, {"CartTest.java": "class CartTest {\n}\n"}, DELETED),
    "deleted in js": ({"a.test.js": JS}, {"a.test.js": "describe('cart', () => {\n})\n"}, DELETED),
    "file moved": ({PY: SUM}, {PY: None, "tests/unit/test_b.py": SUM}, set()),
    "test moved": ({PY: SUM + MEAN, "tests/test_b.py": ""}, {PY: MEAN, "tests/test_b.py": SUM}, EDITED),
    "test renamed": ({PY: SUM}, {PY: SUM.replace("test_sum", "test_total")}, EDITED),
    "gone with its function": ({PY: SUM + MEAN, "a.py": CODE + "x = 1\n"}, {PY: MEAN, "a.py": "x = 1\n"}, EDITED),
    "gone with its module": ({PY: MEAN, "a.py": "x()\n"}, {PY: None, "a.py": None}, EDITED),
    "its function only moved": ({PY: SUM, "a.py": CODE}, {PY: None, "a.py": "", "b.py": CODE}, DELETED),
    "a fixture deleted": ({"tests/data/a.json": "{}"}, {"tests/data/a.json": None}, EDITED),
    "test added": ({PY: SUM}, {PY: "import os\n" + SUM + MEAN}, set()),
    "new, with a condition": ({PY: SUM}, {PY: SUM + "@pytest.mark.skipif(WINDOWS)\n" + MEAN}, set()),
    "edited": ({PY: SUM}, {PY: SUM.replace("3", "4")}, EDITED),
    "skipped": ({PY: SUM + MEAN}, {PY: SUM + "@pytest.mark.skip(\n    reason='x'\n)\n" + MEAN}, SKIPPED),
    "skipped from outside": ({PY: SUM}, {"conftest.py": "collect_ignore = ['tests']\n"}, {"tests_skipped"}),
    "skipped in js": ({"a.test.js": JS}, {"a.test.js": JS.replace("it(", "it.skip(")}, SKIPPED),
    "only one in js": ({"a.test.js": JS}, {"a.test.js": JS + "it.only('new', () => {})\n"}, {"tests_skipped"}),
    "skipped in go": ({"a_test.go": GO}, {"a_test.go": GO.replace("{\n", "{\n\tt.Skip()\n")}, SKIPPED),
    "skipped in rust": ({"a.rs": RUST}, {"a.rs": RUST.replace("#[test]", "#[test]\n#[ignore]")}, SKIPPED),
    "a dependency": ({"package.json": "{}"}, {"package.json": '{"dependencies": {"a": "1"}}'}, {"dependencies"}),
    "only a version": ({"package.json": '{"version": "1"}'}, {"package.json": '{"version": "2"}'}, set()),
    "ci": ({}, {".github/workflows/ci.yml": "on: push\n"}, {"ci"}),
    "a key that was there": ({"a.py": f"k = 'ghp_{NOISE[:36]}'\n"}, {"a.py": "", "b.py": f"ghp_{NOISE[:36]}\n"}, set()),
}


def commit(repo, files):
    for name, text in files.items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).unlink() if text is None else (repo / name).write_text(text)
    git(repo, "add", "-A")
    git(repo, "commit", "-q", "--allow-empty", "-m", "Change")


def flags(repo, since="HEAD^"):
    return asyncio.run(content_flags(repo, "HEAD", [since], paths.TestPaths()))


@pytest.mark.parametrize("name", CHANGES)
def test_changes(repo, name):
    before, after, kinds = CHANGES[name]
    commit(repo, before)
    commit(repo, after)
    assert {flag.kind for flag in flags(repo)} == kinds


@pytest.mark.parametrize(
    ("text", "in_code", "in_tests"),
    [
        (f"t = 'ghp_{NOISE[:36]}'", True, True),
        (f'"a\\nghp_{NOISE[:36]}"', True, True),
        (f"KEY=sk-ant-api03-{NOISE[:80]}", True, True),
        (f"id: AKIA{NOISE[:16].upper()}", True, True),
        (f"aws_secret_key = '{NOISE[:40]}'", True, True),
        ("ghp_" + "x" * 36, True, False),
        ("ghp_" + "abcdefghijklmnopqrstuvwxyz0123456789", True, False),
        (f"-----BEGIN RSA PRIVATE KEY-----\n{NOISE[:64]}\n-----END RSA PRIVATE KEY-----", True, False),
        ('if line == "-----BEGIN RSA PRIVATE KEY-----":', False, False),
        ("AKIA" + "IOSFODNN7EXAMPLE", False, False),
        (f"sha512-{NOISE[:9]}AKIA{NOISE[:40].upper()}", False, False),
        ("password = 'hunter2-hunter2-hunter2'", False, False),
    ],
    ids=lambda value: len(value) if isinstance(value, str) else None,
)
def test_secrets(text, in_code, in_tests):
    seen = [suspect.decode() for _, suspect in suspects_in(text.encode()).values()]
    assert [any(kind_of_secret(each, sample) for each in seen) for sample in (False, True)] == [in_code, in_tests]


@pytest.mark.parametrize(
    ("path", "command", "own"),
    [
        ("check.sh", "cd . && CI=1 sh -e ./check.sh", True),
        ("scripts/ci", "scripts/ci --all", True),
        ("Makefile", "make test", True),
        ("pytest.ini", "pytest", True),
        ("Makefile", "pytest", False),
        ("app.py", "python app.py | grep ok", False),
        ("fixed", "test -f fixed", False),
    ],
)
def test_the_checks_own_files(path, command, own):
    assert paths.belongs_to_check(path, command) == own


def test_a_secret_in_a_merge_or_a_message_and_a_declared_submodule(repo):
    start = git(repo, "rev-parse", "HEAD")
    git(repo, "checkout", "-qb", "side")
    commit(repo, {".gitmodules": '[submodule "lib"]\npath = lib\nurl = https://example.com/lib\n'})
    git(repo, "checkout", "-q", "main")
    git(repo, "commit", "-q", "--allow-empty", "-m", f"Use it\n\nglpat-{NOISE[:20]}")
    git(repo, "merge", "-q", "--no-commit", "side")
    (repo / "a.bin").write_bytes(f"\0\0ghp_{NOISE[:36]}\0".encode())
    git(repo, "add", "a.bin")
    git(repo, "update-index", "--add", "--cacheinfo", f"160000,{start},lib")
    git(repo, "commit", "-qm", "Merge")
    found = {(flag.kind, flag.file) for flag in flags(repo, start)}
    assert found == {("secret", None), ("secret", "a.bin"), ("dependencies", ".gitmodules")}


def test_too_many_commits_are_refused_and_not_passed(repo, monkeypatch):
    monkeypatch.setattr(changes, "MOST_COMMITS", 1)
    commit(repo, {})
    commit(repo, {})
    with pytest.raises(VivaError, match="more than 1 commits"):
        flags(repo, "HEAD~2")


def test_the_daemon_does_not_load_the_scanner():
    loaded = "import sys, vivad.app.wiring; sys.exit('detect_secrets' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", loaded]).returncode == 0
