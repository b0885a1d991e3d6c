import json
import sqlite3

import pytest

from support.knowledge import add, ids, inside
from vivactl.client import Refusal


def test_a_proposal_reaches_no_brief_until_it_is_accepted_and_is_then_traced(viva):
    propose = "vivactl knowledge add --kind personal_memory --title 'Cache flush' --body 'Flush twice.' --json"
    assert viva.finish(f"{propose} --provenance ' '")["exit_code"] == 1
    learning = viva.finish(f"{propose} --provenance 'saw it fail'")
    id = json.loads(viva.output(learning["id"]))["id"]
    viva.call("task.close", id=learning["task_id"])
    assert {n["id"]: n["kind"] for n in viva.call("status")["attention"]}[id] == "proposal"
    assert ids(viva.json("knowledge", "proposals")) == [id] and f"knowledge show {id}" in viva.ctl("report").stdout
    with inside(viva, "flush the cache") as run:
        assert "Flush twice" not in run.brief and run.call("knowledge.search", words="flush") == []
        for command, args in [("accept", {"reason": "costly"}), ("retract", {"reason": "x"}), ("reject", {})]:
            with pytest.raises(Refusal, match="owner's alone"):
                run.call(f"knowledge.{command}", id=id, **args)

    assert viva.refused("knowledge.accept", id=id, reason="I like it").code == "INVALID"
    assert "active" in viva.ctl("knowledge", "accept", id, "--reason", "surprised").stdout
    assert id not in ids(viva.call("status")["attention"])
    ignoring = viva.finish("cat $VIVA_BRIEF # flushing caches")
    assert f"[{id}] Cache flush" in viva.output(ignoring["id"]) and ignoring["offered"] == [id]
    assert viva.call("knowledge.show", id=id)["used_in"] == []
    using = viva.finish(f"vivactl knowledge used {id}; vivactl knowledge used {id[:5]}; exit 3")
    assert viva.refused("knowledge.used", id=id).code == "INVALID"

    shown = viva.call("knowledge.show", id=id)
    assert shown["used_in"] == [using["id"]] and shown["accepted_for"] == "surprised"
    assert shown["origin"]["execution_id"] == learning["id"]
    assert [(run["used"], run["success"]) for run in shown["runs"]] == [(True, False), (False, True)]
    assert "failed (exit code 3)" in viva.ctl("knowledge", "show", id).stdout
    retracted = viva.ctl("knowledge", "retract", id, "--reason", "once is enough").stdout
    assert using["id"] in retracted and ignoring["id"] in retracted
    assert viva.finish("true # flush the cache")["offered"] == []
    assert viva.call("knowledge.show", id=id)["ended_for"] == "once is enough"

    episode = viva.call("episode.show", id=using["id"])
    assert (episode["outcome"], episode["used"], episode["offered"]) == ("failed", [id], [id])
    assert viva.call("episode.show", id=learning["task_id"])["learnt"][0]["id"] == id


def test_entries_are_append_only_and_proposals_are_bounded(viva):
    first = add(viva, "Port", "It is 8080. token=abcd1234efgh")
    assert "abcd1234" not in viva.call("knowledge.show", id=first)["body"]
    for kind, more in [("personal_memory", {}), ("team_knowledge", {"member": "dev"})]:
        refusal = viva.refused("knowledge.add", kind=kind, title="t", body="b", provenance="p", **more)
        assert refusal.code == "INVALID" and "--" in refusal.hint
    candidate = add(viva, "I rush", kind="self_model_candidate", member="dev")
    correction = {"body": "It is 9090.", "provenance": "compose.yml", "reason": "it moved"}

    with inside(viva, "which port") as run:
        run.call("knowledge.used", id=candidate)
        proposed, rival = (run.call("knowledge.supersede", id=first, **correction)["id"] for _ in range(2))
        assert ids(run.call("knowledge.search", words="port")) == [first]
        rule = run.call("principle.add", text="Never rush.", provenance="this run")["id"]
        for number in range(7):
            add(run, f"Guess {number}")
        with pytest.raises(Refusal, match="10 proposals"):
            add(run, "One too many")
        viva.call("knowledge.accept", id=proposed, reason="recurred")
        assert run.call("knowledge.used", id=first)["status"] == "superseded"  # it was in the brief

    assert viva.refused("knowledge.accept", id=rival, reason="recurred").code == "CONFLICT"
    assert viva.call("knowledge.reject", id=rival)["status"] == "rejected"
    old = viva.call("knowledge.show", id=first)
    assert (old["superseded_by"], old["ended_for"]) == (proposed, "it moved") and "8080" in old["body"]
    assert ids(viva.call("knowledge.list")) == [proposed, candidate]
    assert viva.call("principle.list", member="dev") == []
    viva.call("knowledge.accept", id=rule, reason="stressed")
    viva.ctl("principle", "add", "先写测试", "--member", "dev")
    assert rule in viva.refused("principle.add", member="dev", text=" Never rush.\r\n").message
    viva.call("config.set", key="recall_budget", value=0)
    with inside(viva, "something else") as run:
        assert "Never rush." in run.brief and "先写测试" in run.brief and "9090" not in run.brief
    viva.ctl("principle", "retract", rule, "--reason", "too vague")
    assert [each["body"] for each in viva.json("principle", "list")] == ["先写测试"]
    assert viva.call("knowledge.show", id=candidate)["kind"] == "self_model_candidate"

    db = sqlite3.connect(viva.home / "vivad.db")
    for change in ("DELETE FROM knowledge", "UPDATE knowledge SET body = ''", "UPDATE knowledge SET status = 'active'"):
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            db.execute(change)
    db.close()


def test_project_knowledge_belongs_to_the_project_of_the_current_repository(viva, repo):
    adding = ("knowledge", "add", "--kind", "project_knowledge", "--title", "t", "--body", "b", "--provenance", "p")
    assert "--project" in viva.ctl(*adding, code=1).stderr
    assert viva.json(*adding, cwd=repo)["owner_name"] == repo.name
    viva.ctl("project", "add", "second", "--repo", repo)
    assert "several projects" in viva.ctl(*adding, cwd=repo, code=1).stderr


def test_history_tells_each_piece_of_work_and_each_change(viva):
    done = viva.finish("echo 完成")
    viva.call("queue.pause")
    cancelled = viva.run("never runs")
    viva.call("stop", id=cancelled["task_id"])
    viva.run("still waits")
    viva.call("member.set", name="dev", engine="codex")

    episodes = viva.call("episode.list", member="dev")
    assert [each["outcome"] for each in episodes] == ["queued", "not run", "completed"]
    assert episodes[2]["summary"] == "完成" and episodes[2]["execution_id"] == done["id"]
    assert ids(viva.call("episode.list", task=cancelled["task_id"])) == [episodes[1]["id"]]
    told = viva.call("episode.show", id=episodes[2]["id"][:5])
    assert [event["type"] for event in told["events"]] == ["dispatch.queued", "execution.started", "execution.finished"]
    assert "the owner" in viva.ctl("episode", "show", done["id"]).stdout
    history = viva.call("member.history", name="dev")
    assert [each["type"] for each in history] == ["member.added", *["episode"] * 3, "member.engine_changed"]
    assert "from shell to codex" in viva.ctl("member", "history", "dev").stdout
    viva.call("member.set", name="dev", tools=["codex", "shell"])
    assert viva.call("member.history", name="dev")[-1]["text"] == "from none to codex, shell"
