import shutil

import pytest

from support.harness import git, until
from support.knowledge import add, ids, inside, skill_folder
from vivactl.client import Refusal
from vivad.knowledge.skill_folder import read_skills
from vivad.model.errors import VivaError

KEY = b"ghp_" + b"a1" * 18


def weight(viva, member, name):
    return next(skill for skill in viva.call("skill.list", member=member) if skill["name"] == name)


def test_a_skill_goes_in_and_out_with_its_files_and_is_mounted_read_only(viva, repo, tmp_path):
    script = b"#!/bin/sh\necho sort_key=column_12\n"
    folder = skill_folder(tmp_path / "in", "deploy", go=script, logo=b"\xff\0\xfe", notes=b"use " + KEY)
    (folder / "go").chmod(0o755)
    (added,) = viva.json("skill", "import", "in")
    assert (added["result"], added["masked"]) == ("added", ["notes"])
    assert viva.call("skill.import", path=str(folder))[0]["result"] == "unchanged"
    viva.ctl("skill", "export", "deploy", "out")
    for name in ("SKILL.md", "go", "logo"):
        assert (tmp_path / "out" / "deploy" / name).read_bytes() == (folder / name).read_bytes()
    assert viva.refused("skill.export", id="deploy", path=str(tmp_path / "out")).code == "CONFLICT"
    assert "cannot be written" in viva.refused("skill.export", id="deploy", path=str(folder / "go")).message

    probe = 'cd "$(dirname "$VIVA_BRIEF")/skills/deploy" && ./go && cat notes && ! chmod u+w go && ! touch new'
    run = viva.finish(probe, repo=repo)
    assert run["success"] and "column_12\nuse [redacted]" in viva.output(run["id"])
    assert git(run["work_location"]["path"], "status", "--porcelain", "--ignored") == ""
    assert run["offered"] == [added["id"]] and viva.call("knowledge.show", id="deploy")["used_in"] == []
    assert not (viva.home / "runs" / run["id"] / "files" / "skills").exists()

    viva.finish("vivactl knowledge used deploy")
    skill_folder(tmp_path / "in", "deploy", body="New steps.")
    assert viva.call("skill.import", path=str(folder))[0]["result"] == "updated"
    assert viva.call("knowledge.show", id=added["id"])["status"] == "superseded"
    assert weight(viva, "dev", "deploy")["weight"] == pytest.approx(2, abs=0.01)

    correction = {"body": "Newest steps.", "provenance": "me", "reason": "typo"}
    viva.call("knowledge.supersede", id="deploy", **correction)
    viva.call("skill.export", id="deploy", path=str(tmp_path / "again"))
    assert (tmp_path / "again" / "deploy" / "go").read_bytes() == script
    assert "Newest steps." in (tmp_path / "again" / "deploy" / "SKILL.md").read_text()


def test_disuse_forgets_a_skill_and_engagement_narrows_what_is_mounted(viva, repo, tmp_path):
    viva.member("ada")
    project = viva.json("project", "add", "shop", "--repo", repo)["id"]
    viva.call("skill.import", path=str(skill_folder(tmp_path, "css")), members=["dev"], domain="Web")
    viva.call("skill.import", path=str(skill_folder(tmp_path, "sql", "Tunes queries.")), members=["dev"], domain="data")
    viva.call("skill.import", path=str(skill_folder(tmp_path, "till")), project=project)
    web, data = (add(viva, f"Report on {name}", domain=name) for name in ("web", "data"))

    with inside(viva, "report", domain="web") as run:
        assert run.skills == {"css"} and web in run.brief and data not in run.brief
        engaged = run.call("engage", domain="data", activity="Review")
        assert ids(engaged["knowledge"]) == [data] and run.skills == {"sql"}
        viva.restart()
        run.client.close()
        assert ids(run.call("knowledge.search", words="report")) == [data]
        assert viva.json("engage", "--execution", run.id, "--domain", "")["activity"] == "review"
        assert run.skills == {"css", "sql"} and data in viva.call("show", id=run.id)["offered"]
    with inside(viva, "tune the query", "ada", repo=repo) as run:
        assert run.skills == {"till", "sql"}  # it does not carry sql, but sql fits the task

    viva.member("new")
    assert [skill["name"] for skill in viva.call("skill.list", member="new") if skill["weight"]] == ["till"]
    viva.ctl("skill", "sync", "css", "--to", "ada")
    with pytest.raises(Refusal, match="longer than zero"):  # every launch would divide by it
        viva.call("config.set", key="skill_half_life", value="0s")
    viva.call("config.set", key="skill_half_life", value="10ms")
    until(lambda: weight(viva, "ada", "css")["forgotten"])
    with inside(viva, "css", "ada") as run:
        assert run.skills == set() and [found["name"] for found in run.call("knowledge.search", words="css")] == ["css"]
    viva.call("config.set", key="skill_half_life", value="30d")
    assert "forgotten" in viva.ctl("skill", "forget", "css", "--member", "ada").stdout
    assert viva.json("skill", "restore", "css", "--member", "ada")["weight"] == 1
    assert viva.refused("skill.restore", id="sql", member="ada").code == "NOT_FOUND"
    with inside(viva, "anything", "ada") as run:
        assert run.skills == {"css"}


def test_a_skill_file_as_people_save_it_reads_the_same(tmp_path):
    main = skill_folder(tmp_path, "pdf", "处理 PDF", "One.\n\n---\n\nTwo.") / "SKILL.md"
    clean, text = read_skills(tmp_path, []), main.read_text()
    (main.parent / ".DS_Store").write_text("litter")
    for saved in ("\ufeff" + text, text.replace("\n", "\r\n"), f"\n\n{text}\n\n", text.rstrip()):
        main.write_bytes(saved.encode())
        assert read_skills(main, []) == clean


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"# No header", "no header"),
        (b"---\nname: a\n---\nText", "`description`"),
        (b"---\nname: ../a\ndescription: d\n---\n", "letters, digits"),
        (b"---\nname: a\ndescription: Use when: x\n  or y\n---\n", "line 3"),
        (b"---\nname: a\ndescription:\n " + b"[" * 7000 + b"\n---\n", "not YAML"),
        ("---\nname: a\ndescription:\xa0d\n---\n".encode(), "line 3.*invisible"),
        ("---\nname: a\ndescription: 中文\n---\n".encode("gbk"), "not UTF-8"),
    ],
    ids=range(7),
)
def test_a_bad_skill_file_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "SKILL.md").write_bytes(text)
    with pytest.raises(VivaError, match=cause):
        read_skills(tmp_path, [])


def test_a_header_that_only_claude_code_would_read_is_made_yaml_and_twins_are_refused(tmp_path):
    skill_folder(tmp_path, "a", 'Use when: "发布"\nargument-hint: [file] [page]\ntools: [a, b]', "Note: this: stays")
    (skill,) = read_skills(tmp_path, [])
    assert (skill.description, skill.instructions) == ('Use when: "发布"', "Note: this: stays")
    assert b'argument-hint: "[file] [page]"\ntools: [a, b]\n' in skill.files[0].content
    shutil.copytree(tmp_path / "a", tmp_path / "a copy")
    with pytest.raises(VivaError, match="both named a"):
        read_skills(tmp_path, [])


def test_a_link_out_of_a_skill_is_refused(tmp_path):
    (tmp_path / "private").write_text("mine")
    (skill_folder(tmp_path, "a") / "link").symlink_to(tmp_path / "private")
    with pytest.raises(VivaError, match="within the skill"):
        read_skills(tmp_path / "a", [])
