"""`logs`, and the secrets that must not be in them."""

import json
import subprocess

from agents.recorded import recording, says
from agents.replaying import GATE, emitting, hire, open_gate, replaying
from support.harness import BIN, until
from vivad.runs.secrets import CHUNK, strike_out


def test_transcript_raw_json_check_and_follow(viva):
    hire(viva, ann="claude")
    done = viva.finish(replaying("claude", "success"), "ann", check="printf 'checked \\033[2Jit'")["id"]
    transcript = viva.ctl("logs", done).stdout
    assert transcript.startswith("call   Bash: echo hello\nresult hello\n")
    assert viva.json("logs", done) == {"id": done, "text": transcript}
    assert viva.ctl("logs", done, "--raw", "--follow").stdout == recording("claude", "success").decode()
    assert viva.ctl("logs", done, "--check").stdout == "checked it"

    viva.call("queue.pause")
    answer = viva.run(emitting(says("First")) + GATE + emitting(says("Second")) + "printf last", "ann")
    command = [BIN / "vivactl", "logs", answer["task_id"], "--follow"]
    with subprocess.Popen(command, env=viva.env, stdout=subprocess.PIPE, text=True) as follower:
        assert viva.call("logs", id=answer["task_id"], seconds=0.05)["done"] is False
        viva.call("queue.resume")
        assert follower.stdout.readline() == "agent  First\n"
        open_gate(viva, answer)
        assert follower.stdout.read() == "agent  Second\noutput last\n"
    assert follower.returncode == 0


def test_no_secret_is_shown_even_after_a_restart_and_a_new_login(viva):
    login = viva.owner_home / ".fake" / "auth.json"
    login.parent.mkdir()
    login.write_text(json.dumps({"access_token": "login-value-1"}))
    (viva.root / "key").write_text("engine-value-2")
    folder = {"variable": "FAKE_HOME", "default": "~/.fake", "login": {"files": ["auth.json"]}}
    viva.catalog(
        workers=[{"name": "fake", "command": "/bin/sh", "prompt": "text", "folders": [folder]}],
        engines=[{"id": "fake", "tool": "fake", "secrets": {"API_KEY": {"file": str(viva.root / "key")}}}],
    )
    viva.member("ann", engine="fake")
    passed = {"pass_env": ["MY_TOKEN"], "env": {"MY_TOKEN": "passed-value-3"}}
    answer = viva.run('cat "$FAKE_HOME/auth.json"; echo " $API_KEY $MY_TOKEN"\n' + GATE + "exit 3", "ann", **passed)
    id = answer["execution_id"]
    until(lambda: viva.output(id).count("-value-") == 3)

    viva.restart()
    assert viva.call("logs", id=id, raw=True)["text"].count("[redacted]") == 3
    open_gate(viva, answer)
    execution = viva.wait(answer)
    assert execution["summary"].count("[redacted]") == 3
    assert viva.call("status")["attention"][0]["text"] == "failed (exit code 3)."
    login.write_text("{}")
    viva.restart()
    assert "-value-" not in f"{viva.call('logs', id=id)}{execution}{viva.call('events', limit=1000)}{viva.output(id)}"


def test_a_secret_is_struck_across_a_chunks_end(tmp_path):
    log = tmp_path / "log"
    log.write_bytes(b"x" * (CHUNK - 4) + b"correct-horse null")
    strike_out(log, ["correct-horse", "null"])
    assert log.read_bytes() == b"x" * (CHUNK - 4) + b"[redacted]*** null"


def test_another_member_reads_only_what_the_agent_said(viva):
    hire(viva, ann="claude")
    first = viva.finish(replaying("claude", "skill"), "ann")
    assert first["accounting"]["skills"] == ["tidy"]
    script = f"vivactl logs {first['id']}; vivactl logs {first['id']} --raw 2>/dev/null; echo $?"
    reader = viva.wait(viva.call("dispatch", task=first["task_id"], to="dev", prompt=script))
    assert reader["summary"] == "agent  Done.\n4"
