"""How a patch is laid out, and how comments on it read to the agent."""

import re

import pytest

from vivactl.client import Refusal
from vivactl.report.page import files_in
from vivactl.web.actions import comments_in
from vivactl.web.diff import LONGEST_LINE, MOST_LINES, laid_out, mark_words, numbered, share_of
from vivactl.web.forms import Form
from vivactl.web.transcript import entries_of
from vivad.model.language import speaking
from vivad.model.work import FileChange
from vivad.protocol.worktree import Patch


def lines_of(*body):
    (file,) = files_in("diff --git a/f b/f\n--- a/f\n+++ b/f\n" + "".join(f"{line}\n" for line in body))
    return numbered(file)


def test_lines_are_numbered_on_each_side():
    lines = lines_of(
        "@@ -4,2 +7,2 @@ def f():", " a", "--- b", "\\ No newline at end of file", "+@@ c", "@@ -20 +30 @@", " d"
    )
    assert [(each.kind, each.old, each.new) for each in lines] == [
        *(("hunk", None, None), ("same", 4, 7), ("del", 5, None), ("note", None, None), ("add", None, 8)),
        *(("hunk", None, None), ("same", 20, 30)),
    ]
    assert [lines[2].text, lines[4].text] == ["-- b", "@@ c"]


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ("a/a b/c b/a b/c\nnew file mode 100644", "a b/c"),
        (r'"a/说\"明\n\377" "b/说\"明\n\377"' + "\nnew file mode 100644", '说"明\n\ufffd'),
        ("a/old b/a/new\nrename from old\nrename to a/new", "a/new"),
        ('a/old "b/q\\"r"\nrename from old\nrename to "q\\"r"', 'q"r'),
        ('"a/cut in the mid\\', '"a/cut in'),
    ],
)
def test_a_file_has_its_own_name(header, name):
    assert [file.name for file in files_in(f"diff --git {header}\n")] == [name]


@pytest.mark.parametrize(
    ("header", "facts"),
    [
        ("index 1..2 100755", []),
        ("new file mode 100755", ["new file", "executable"]),
        ("old mode 100755\nnew mode 100644", ["no longer executable"]),
        ("index 1..2 120000", ["symbolic link"]),
        ("new file mode 160000", ["new file", "submodule"]),
        ("deleted file mode 100755\nBinary files a/f and /dev/null differ", ["deleted", "binary"]),
        ('similarity index 90%\nrename from "a\\tb"\nrename to f', ["renamed from a\tb"]),
        ("@@ -0,0 +1 @@\n+new file mode 120000", []),
    ],
)
def test_a_header_is_told_in_words(header, facts):
    assert [file.facts for file in files_in(f"diff --git a/f b/f\n{header}\n")] == [facts]


def test_a_character_without_a_shape_is_shown():
    line = lines_of("@@ -0,0 +1 @@", "+\tad\u200bmin\u202e\u3000好\U000e0041\r.")[1]
    assert line.text == "\tad‹U+200B›min‹U+202E›\u3000好‹U+E0041›‹U+000D›."


@pytest.mark.parametrize(("wants", "share"), [([], 0), ([3, 7], 7), ([50, 2], 8), ([50, 2, 60], 4), ([1] * 11, 0)])
def test_the_longest_files_give_up_lines_first(wants, share):
    assert share_of(10, wants) == share


@pytest.mark.parametrize("truncated", [False, True])
def test_a_huge_file_hides_none_after_it(truncated):
    sizes = {"a.py": 2, "b.lock": MOST_LINES, "c.py": 1}
    text = "".join(f"diff --git a/{name} b/{name}\n@@ -0,0 +1,{n} @@\n" + "+x\n" * n for name, n in sizes.items())
    listed = [FileChange(name, n, 0, None) for name, n in sizes.items()]
    patch = Patch("t", "/r", "b", None, "", None, 3, 0, 0, text[:900] if truncated else text, truncated, None, listed)
    (shown,) = laid_out([patch])
    assert {file.name: file.added for file in shown.files} == sizes
    assert [shown.cut, *(file.cut for file in shown.files)] == [True, False, True, truncated]
    assert len(shown.files[2].lines) == (0 if truncated else 2)
    assert sum(len(file.lines) for file in shown.files) <= MOST_LINES


def test_a_very_long_line_says_how_much_is_left_out():
    line = lines_of("@@ -0,0 +1 @@", "+" + "x" * (LONGEST_LINE + 7))[1]
    assert (len(line.text), line.more) == (LONGEST_LINE, 7)


@pytest.mark.parametrize(
    ("old", "new", "marked"),
    [
        ("total = price + tax", "total = cost + tax", [["price"], ["cost"]]),
        ("f(a)", "f(a, b)", [[], [", b"]]),
        ("订单的总价", "订单的单价", [["总"], ["单"]]),
        ("import os", "while True: pass", [[], []]),
    ],
)
def test_the_words_that_changed_are_marked(old, new, marked):
    lines = lines_of("@@ -1 +1 @@", f"-{old}", f"+{new}")[1:]
    assert mark_words(lines, 5) == 1
    assert [[changed for changed, _ in line.parts if changed] for line in lines] == marked
    assert all("".join(map("".join, line.parts)) == line.text for line in lines if line.parts)


def test_comments_name_their_lines():
    fields = [('["a.py","old",3,"  gone"]', "Why?\r\nKeep it."), ('["b","new",1,""]', " "), ("about", "0123456789abc")]
    assert comments_in(Form(fields)) == (
        "Comments on lines of your change, as of commit 0123456789:\n\n"
        "a.py:3 (a line that you removed)\n> gone\nWhy?\nKeep it."
    )
    with pytest.raises(Refusal):
        comments_in(Form([("[1", "text")]))


@pytest.mark.parametrize(
    ("text", "entries"),
    [
        ("", []),
        pytest.param("early\n" * 5 + "late\n" * 1000, [("", "", "…" + "\nlate" * 1000)], id="flood"),
        ("plain\n  output\x1b\n", [("", "", "plain\n  output\ufffd")]),
        ("agent  One\n       error  two\ncall   ls\n", [("agent", "agent", "One\nerror  two"), ("call", "call", "ls")]),
    ],
)
def test_a_transcript_is_split_at_its_labels(text, entries):
    assert entries_of(text) == entries


def test_a_transcript_has_its_labels_in_the_owners_language_and_the_agents_words_as_they_are():
    said = "The model was changed to small."
    with speaking("zh"):
        aside, note = entries_of(f"aside  {said}\nnote   {said}\n")
    assert aside == ("aside", "子智能体", said)
    assert note[0] == "note" and re.findall("[A-Za-z]+", "".join(note[1:])) == ["small"]
