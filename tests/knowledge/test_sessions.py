import json
from contextlib import closing
from itertools import product

from support.harness import Viva
from support.knowledge import add, claude_transcript, ids

KEY = "sk-ant-api03-" + "a1" * 20


def codex_transcript(path):
    def item(**payload):
        return {"type": "response_item", "payload": payload}

    lines = [
        {"type": "session_meta", "timestamp": "2026-03-02T10:00:00.000Z", "payload": {"id": "c-1"}},
        item(type="message", role="user", content=[{"text": "<environment_context>boilerplate"}]),
        item(type="message", role="user", content=[{"text": "为什么缓存失效？"}]),
        item(type="function_call", name="exec_command", arguments='{"cmd": "env"}'),
        item(type="function_call_output", output=f"KEY {KEY}"),
        item(type="message", role="assistant", content=[{"text": "The clock drifted."}]),
    ]
    path.write_text("\ufeff" + "\r\n\r\n".join(map(json.dumps, lines)) + '\r\n{"type": "respo', newline="")


def test_transcripts_come_in_redacted_and_once_and_become_knowledge_only_by_curation(viva, tmp_path):
    viva.member("ada")
    folder = tmp_path / "old"
    turns = [f"Rotate {KEY} for the gateway", "Rotating needs two restarts."]
    claude_transcript(folder / "project" / "a.jsonl", "s-1", *turns)
    claude_transcript(folder / "project" / "copy.jsonl", "s-1", *turns)
    codex_transcript(folder / "b.jsonl")
    (folder / "other.jsonl").write_bytes(b'\xff\n[1]\n{"type": 3}\n')

    def bring(member):
        return [each["result"] for each in viva.json("session", "import", "old", "--member", member)]

    assert bring("dev") == ["imported", "skipped", "imported", "known"]
    assert bring("ada") == ["known", "skipped", "known", "known"]
    claude_transcript(folder / "project" / "a.jsonl", "s-1", *turns, "And the proxy?")
    assert bring("dev") == ["known", "skipped", "extended", "known"]

    claude, codex = viva.call("session.list", member="dev")
    assert (claude["title"], codex["title"]) == ("Rotate [redacted] for the gateway", "为什么缓存失效？")
    text = viva.call("session.show", id=claude["id"])["text"]
    assert text.count("two restarts") == 1 and "And the proxy?" in text
    text = viva.ctl("session", "show", codex["id"]).stdout
    assert "KEY [redacted]" in text and "The clock drifted." in text and "boilerplate" not in text
    assert ids(viva.call("session.search", words="缓存")) == [codex["id"]]
    assert "two restarts" in viva.ctl("session", "search", "restarting").stdout
    assert viva.call("session.search", words="restart", member="ada") == []
    assert not any(KEY.encode() in path.read_bytes() for path in viva.home.glob("vivad.db*"))

    run = viva.finish("seq 30000; echo fin''ale # the gateway restarts")
    assert run["offered"] == [] and viva.call("knowledge.search", words="restarts") == []
    viva.restart()
    (found,) = viva.call("session.search", words="finale")
    assert (found["execution_id"], found["member"]) == (run["id"], "dev")
    assert viva.json("session", "show", run["id"])["text"] == viva.output(run["id"])

    entry = {"kind": "team_knowledge", "title": "t", "body": "b", "provenance": "p", "source": claude["id"]}
    assert "stated reason" in viva.refused("knowledge.add", **entry).message
    id = add(viva, "Rotation", source=claude["id"], reason="costly")
    assert viva.call("knowledge.show", id=id)["origin"]["session_id"] == claude["id"]


def test_a_run_is_found_by_its_task_which_its_transcript_need_not_repeat(viva, tmp_path):
    run = viva.finish("Add retries to 结账", prompt="seq 3000")
    viva.call("session.list")
    viva.ctl("export", "copy")
    with closing(Viva(tmp_path / "elsewhere")) as other:
        other.ctl("import", tmp_path / "copy")
        for home, words in product((viva, other), ("retry", "结账")):
            (found,) = home.json("session", "search", words)
            assert found["execution_id"] == run["id"] and found["snippet"].startswith("1 2 3")


def test_a_resumed_transcript_is_a_session_of_its_own_and_every_known_key_is_masked(stopped, tmp_path):
    stopped.env["SOME_API_KEY"] = "from-the-environment"
    stopped.env["DB_PASSWORD"] = "postgres"
    viva = stopped.start()
    viva.member("ada")
    viva.catalog(engines=[{"id": "new", "tool": "shell", "env": {"MY_KEY": "just-configured"}}])
    (viva.owner_home / ".codex").mkdir()
    (viva.owner_home / ".codex" / "auth.json").write_text('{"tokens": {"refresh_token": "of-a-saved-login"}}')
    asked = "Try postgres, from-the-environment, just-configured, of-a-saved-login"
    first = claude_transcript(tmp_path / "s-1.jsonl", "s-1", asked, "x" * 900)
    resumed = claude_transcript(tmp_path / "s-2.jsonl", "s-2", "Now the walrus")
    resumed.write_text(first.read_text().splitlines()[1] + "\n" + resumed.read_text())

    results = viva.call("session.import", member="ada", paths=[str(first), str(resumed)])
    assert [each["result"] for each in results] == ["imported", "imported"]
    assert ids(viva.call("session.search", words="walrus")) == [results[1]["id"]]
    assert "Try postgres, [redacted], [redacted], [redacted]" in viva.call("session.show", id=results[0]["id"])["text"]


def test_an_interactive_run_gives_its_own_transcript_or_its_screen(viva):
    session = "6575a4fc-b1d6-4d00-981c-46c4e4473a8f"
    sample = claude_transcript(viva.owner_home / "sample", session, "typed question", "hidden answer")
    folder = '"$CLAUDE_CONFIG_DIR/projects/$(pwd | sed "s/[^A-Za-z0-9]/-/g")"'
    viva.program(
        "claude", f"mkdir -p {folder}; sed 's|^{{|{{\"cwd\": \"'$PWD'\", |' {sample} >{folder}/{session}.jsonl"
    )
    viva.member("ada", engine="claude")
    viva.program("pi", "echo onscreen")
    viva.member("bob", engine="pi")
    for to, word in [("ada", "hidden"), ("bob", "onscreen")]:
        run = viva.finish("talk", to, interactive=True, allow_read=[str(sample)])
        assert [found["execution_id"] for found in viva.call("session.search", words=word)] == [run["id"]]
