"""A member keeps what it is through a change of CLI and of home, as the real CLIs' requests show."""

import re

import pytest

from support import clis
from support.harness import Viva, git
from support.knowledge import add, skill_folder
from support.model_stub import ModelStub

CARRIED = ("Write the test first", "数据库迁移必须可以回滚", "Owner likes small commits", "Staging is reset on Mondays")


@pytest.fixture
def homes(tmp_path):
    with ModelStub() as stub:
        pair = [Viva(tmp_path / name) for name in ("first", "second")]
        for viva in pair:
            viva.env["PATH"] = f"{viva.bin}:{clis.PATH}"
            clis.configure(viva.home, viva.owner_home, claude=stub, codex=stub)
        yield stub, *pair
        for viva in pair:
            viva.close()
        assert not [error for viva in pair for error in viva.errors()]


def read_skill(request):
    """Codex has no tool for skills: its model reads the file."""
    return {"shell": f"cat {re.search(r'(/[^ ]+/skills)/NAME', request.text)[1]}/release/SKILL.md"}


def test_a_member_moves_from_claude_code_to_codex_and_to_another_home(homes, repo, tmp_path):
    stub, first, second = homes
    first.start().member("ada", engine="claude")
    first.member("bob", engine="claude")
    project = first.json("project", "add", "shop", "--repo", repo)["id"]
    first.call("principle.add", member="ada", text=CARRIED[0])
    add(first, CARRIED[1], kind="project_knowledge", project=project)
    add(first, CARRIED[2], kind="personal_memory", member="ada")
    add(first, CARRIED[3])
    # The brief quotes only the start of a description, so its end shows that the CLI itself found the skill.
    description = "Cuts a release. " * 14 + "FOUND-BY-CLI"
    first.call("skill.import", path=str(skill_folder(tmp_path, "release", description, "STEP: tag, then build.")))
    first.call("principle.add", member="bob", text="PRIVATE rule")
    add(first, "PRIVATE memory of 数据库迁移", kind="personal_memory", member="bob")
    stub.play(final="PRIVATE musing")
    first.finish("Think", "bob")

    def work(viva, load):
        stub.play(load, final="Released at last.")
        run = viva.finish("发布数据库迁移", "ada", repo)
        sent = stub.last.text
        assert run["success"] and "PRIVATE" not in sent
        assert all(text in sent for text in (*CARRIED, "FOUND-BY-CLI", "STEP: tag, then build."))
        assert git(run["work_location"]["path"], "status", "--porcelain", "--ignored") == ""
        return run

    on_claude = work(first, {"tool": "Skill", "args": {"skill": "release"}})
    first.ctl("member", "set", "ada", "--engine", "codex")
    first.ctl("member", "export", "ada", tmp_path / "ada")
    assert not any(b"PRIVATE" in path.read_bytes() for path in (tmp_path / "ada").rglob("*.*"))
    second.ctl("import", tmp_path / "ada")
    second.ctl("queue", "resume")
    on_codex = work(second, read_skill)

    assert (on_claude["tool"], on_codex["tool"]) == ("claude", "codex")
    assert on_codex["member_id"] == on_claude["member_id"] and on_codex["offered"] == on_claude["offered"]
    assert second.call("knowledge.show", id="release")["used_in"] == [on_claude["id"], on_codex["id"]]
    assert second.call("skill.list", member="ada")[0]["weight"] == pytest.approx(3, abs=0.01)
    assert {each["tool"] for each in second.call("session.search", words="released last")} == {"claude", "codex"}

    # The files that the two CLIs wrote for themselves import as any older ones would, but not a second time.
    rollouts = [str(second.home / "members")]
    assert [each["result"] for each in second.call("session.import", member="ada", paths=rollouts)] == ["known"]
    (brought,) = first.call("session.import", member="ada", paths=rollouts)
    text = first.call("session.show", id=brought["id"])["text"]
    assert "发布数据库迁移" in text and "STEP: tag" in text and "agent  Released at last." in text
    stub.play({"shell": "echo native-output"}, final="Native answer.")
    later = first.finish("A later question", "bob")
    (path,) = first.home.glob(f"members/**/{later['session_id']}.jsonl")
    (brought,) = second.call("session.import", member="ada", paths=[str(path)])
    text = second.call("session.show", id=brought["id"])["text"]
    assert "A later question" in text and "result native-output" in text and "agent  Native answer." in text
