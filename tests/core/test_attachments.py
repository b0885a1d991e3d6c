"""Files and lists that the owner hands over with a task."""

import pytest

from support.knowledge import inside
from vivactl.batch import open_items
from vivactl.client import Refusal

READ = """sed -n 's|^- /|/|p' "$VIVA_BRIEF" | while read -r file; do cat "$file"; echo x >>"$file" || true; done 2>&-"""


def test_every_run_of_the_task_reads_its_attachments_as_they_were(viva, tmp_path):
    (shot := tmp_path / "截图 1.png").write_text("pixels\n")
    (spec := tmp_path / "SPEC.md").write_text("words\n")
    first = viva.json("run", READ, "--to", "dev", "--no-repo", "--attach", shot.name, "--wait")
    task = first["task_id"]
    shot.unlink()
    viva.call("task.edit", id=task, attach=[str(spec)])
    second = viva.wait(viva.call("dispatch", task=task, to="dev"))
    assert [viva.output(each["id"]).split() for each in (first, second)] == [["pixels"], ["pixels", "words"]]
    kept = viva.call("task.show", id=task)["attachments"]
    assert viva.finish(f"! cat '{kept[0]}'")["success"]  # another task's run cannot
    viva.call("task.edit", id=task, detach=[shot.name])
    assert viva.output(viva.wait(viva.call("continue", id=first["id"]))["id"]).split() == ["words"]

    with (large := tmp_path / "large").open("wb") as file:
        file.truncate(21 << 20)
    for paths, code in (
        ([large], "TOO_LARGE"),
        ([spec] * 21, "TOO_LARGE"),
        ([tmp_path], "INVALID"),
        ([shot], "INVALID"),
    ):
        assert viva.refused("run", text="true", to="dev", no_repo=True, attach=list(map(str, paths))).code == code
    with inside(viva, "lead", allow=["dispatch", "create_task"]) as run:
        for command, more in (("run", {"to": "dev"}), ("task.add", {})):
            with pytest.raises(Refusal, match="only the owner may give attach"):
                run.call(command, text="true", attach=[str(spec)], **more)


def test_a_path_that_the_run_will_not_see_gets_a_warning(viva, repo, tmp_path):
    (shot := tmp_path / "shot.png").touch()
    (repo / "SPEC.md").touch()
    text = f"# 看{shot}和SPEC.md，改 README.md with /bin/sh; add src/new.py"

    def note(*more):
        return viva.json("run", text, "--to", "dev", *more, cwd=repo).get("note", "")

    unseen = note().partition("will not see ")[2].partition(". Give")[0]
    assert set(unseen.split(", ")) == {str(shot), "SPEC.md"}
    assert f"will not see {shot}. " in note("--mode", "read_only")
    assert "will not see" not in note("--allow-read", shot, "--attach", "SPEC.md")


@pytest.mark.parametrize(
    ("markdown", "items"),
    [
        (
            "# To do\n\n- [ ] one\n  more\n  - [ ] part\n- [x] done\n  its note\n* [ ] two",
            {3: "one\nmore\n- [ ] part", 8: "two"},
        ),
        ("Words.\n\n1. one\n\n   ```\n   - code\n   ```\n2) two\n- ~~gone~~", {3: "one\n\n```\n- code\n```", 8: "two"}),
        ("-\xa0[\xa0]\xa0one\n\u3000more\n-[ ] two", {1: "one\nmore", 3: "two"}),
        ("- Backend\n\t- [ ] one\n\t\tmore\n- a note\n- [X] done\n  - [ ] rest", {2: "one\nmore", 6: "rest"}),
        ("---\ntags:\n- work\n---\n<!--\n- old\n-->\n```\n- no\n```\n- [x](url) one\n-", {11: "[x](url) one"}),
    ],
)
def test_open_items(markdown, items):
    assert dict(open_items(markdown)) == items


def test_a_markdown_list_is_a_batch(viva, tmp_path):
    (tmp_path / "todo.md").write_bytes(
        "\ufeff- [ ] echo 一\r\n  echo 二\r\n\r\n- [x] exit 1\r\n- [ ] true\r\n".encode()
    )
    viva.ctl("run", "--batch", "todo.md", "--to", "dev", "--no-repo", "--max-cost", "$10", "--wait")
    assert [each["intent"] for each in viva.call("task.list")] == ["true", "echo 一\necho 二"]
    assert {each["options"]["max_cost"] for each in viva.call("executions")} == {10}
