import signal
import subprocess
import sys

from support.machine import bare_path


def findings(viva, **options):
    return {each["check"]: each for each in viva.json("doctor", **options)["checks"]}


def team(result):
    return {member["name"]: (member["role"], member["engine"]) for member in result["members"]}


def test_init_leads_to_a_first_run_and_is_safe_to_repeat(bare, repo):
    alone = bare.json("init")
    assert (team(alone), alone["repository"]) == ({"shell": ("developer", "shell")}, None)
    assert [each["check"] for each in alone["checks"]] == ["agents"]

    for name in ("claude", "codex"):
        bare.program(name, "echo 1.2.3")
    (bare.owner_home / ".codex").mkdir()
    (bare.owner_home / ".codex/auth.json").write_text("{}")
    first = bare.json("init", cwd=repo)
    assert first["repository"] == str(repo) and first["daemon"]["pid"] == alone["daemon"]["pid"]
    assert team(first) == team(alone) | {
        "dev": ("developer", "codex"),
        "reviewer": ("reviewer", "codex"),
        "lead": ("coordinator", "codex"),
        "claude": ("developer", "claude"),
    }
    bare.call("member.set", name="dev", engine="shell")
    assert first["proposal"] is None
    (repo / "Cargo.lock").touch()
    again = bare.ctl("init", cwd=repo, env={"ANTHROPIC_API_KEY": "dummy-key"}).stdout
    assert '"echo hello" --to dev --wait' in again and "$ANTHROPIC_API_KEY" in again and "dummy-key" not in again
    assert "--check 'cargo test --locked' --fix 2 --review reviewer" in again
    assert bare.call("repo.show", path=str(repo))["check"] is None
    assert len(bare.call("member.list")) == 5
    bare.ctl("run", "echo hello >new.txt", "--to", "dev", "--wait", cwd=repo)
    assert not bare.errors()


def test_doctor_names_each_fault_with_its_fix(bare):
    bare.program("claude", "echo 1.2.3")
    bare.start().member("dev", engine="claude")
    healthy = findings(bare)
    assert {healthy[name]["status"] for name in ("daemon", "sandbox", "git", "catalogs", "claude")} == {"ok"}
    assert "free" in healthy["disk"]["detail"] and "1.2.3" in healthy["claude"]["detail"]

    bare.program("claude", "echo broken; exit 1")
    (bare.bin / "git").unlink()
    bare.program("git", "echo git version 2.30.1")
    (bare.home / "config/roles.json").write_text("{")
    bare.call("config.set", key="min_free_mb", value=2**40)
    elsewhere = bare.root / "elsewhere"
    shell = {"PATH": bare_path(elsewhere)}
    (elsewhere / "codex").symlink_to(bare.bin / "claude")
    sick = findings(bare, code=1, env=shell)
    assert all(
        sick[name]["status"] == "problem" and sick[name]["fix"] for name in ("git", "catalogs", "claude", "disk")
    )
    assert "vivactl daemon restart" in sick["codex"]["fix"]

    newer = "import vivad; vivad.__version__ = '99'; from vivactl.main import main; main()"
    said = subprocess.run([sys.executable, "-c", newer, "doctor"], env=bare.env, capture_output=True, text=True).stdout
    assert "but vivactl is 99" in said

    bare.kill()
    (bare.bin / "bwrap").unlink(missing_ok=True)
    text = bare.ctl("doctor", code=1).stdout
    assert "vivactl daemon start" in text and "2.30.1 is too old" in text
    assert "seatbelt" in text or "Install bubblewrap" in text


def test_a_suspended_daemon_is_not_taken_for_a_stopped_one(viva):
    viva.process.send_signal(signal.SIGSTOP)
    (viva.home / "vivad.sock").unlink()  # which only saves the wait for a handshake
    try:
        for verb in ("stop", "start"):
            assert f"kill -CONT {viva.process.pid}" in viva.ctl("daemon", verb, code=1).stderr
    finally:
        viva.process.send_signal(signal.SIGCONT)
    viva.process.terminate()
    assert viva.json("daemon", "start")["pid"] != viva.process.pid
    viva.client.close()
