"""Runs under the real profile, with Apple's programs stood in for."""

import json
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from support import clis
from support.harness import git, until
from support.mac import needs_stand_ins
from support.model_stub import ModelStub

pytestmark = needs_stand_ins


def test_a_run_commits_through_a_hook_that_drops_gits_variables_as_pre_commit_does(mac, viva, repo):
    hook = repo / ".git/hooks/pre-commit"
    hook.write_text('#!/bin/sh\nenv -i HOME="$HOME" PATH="$PATH" git status --short && echo hooked\n')
    hook.chmod(0o755)
    (viva.owner_home / ".toolrc").write_text("secret")
    text = "cat ~/.toolrc; echo tea > tea && git add tea && git commit -qm Tea"
    done = viva.finish(text, repo=repo, check="test -f tea")
    assert done["success"] and done["sandbox"] == "seatbelt", viva.output(done["id"])
    assert "hooked" in viva.output(done["id"]) and "No such file" in viva.output(done["id"])
    assert git(repo, "log", "-1", "--format=%s", done["work_location"]["branch"]) == "Tea"


def test_tools_that_pass_over_home_find_none_of_the_owners_settings(mac, viva):
    (settings := viva.owner_home / ".yarnrc").write_text("secret")
    unseen = f"test -d {viva.owner_home} && ! test -e {settings}"
    java = 'case $JAVA_TOOL_OPTIONS in "-Duser.home=$HOME -Djava.net.preferIPv4Stack=true "*proxyPort*) ;; *) exit 3'
    done = viva.finish(f'{java}; esac; {unseen} && test "$CFFIXED_USER_HOME" = "$HOME"', network="listed")
    assert done["exit_code"] == 0, viva.output(done["id"])


def test_what_wants_tmp_has_a_place(mac, viva, repo):
    here = "f=/tmp/sh-thd-$$; echo text > $f && cat $f && rm $f && test -w /tmp && ! touch /tmp/viva-test-$$"
    lfs = 'store=$(git config lfs.storage) && mkdir -p "$store" && touch "$store/file"'
    # A TMPDIR as long as on a Mac, and a path to the run's socket of more than 103 bytes.
    long = f'TMPDIR=$TMPDIR/{"t" * 43} && mkdir "$TMPDIR" && VIVA_SOCKET={"/." * 30}$VIVA_SOCKET'
    call = f'{sys.executable} -m vivactl task show "$VIVA_TASK"'
    done = viva.finish(f"{here} && {lfs} && {long} && {call}", repo=repo, mode="read_only")
    assert done["exit_code"] == 0, viva.output(done["id"])


def test_a_socket_in_a_readable_place_is_closed_unless_it_is_allowed(mac, viva):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(path := f"{folder}/agent")
        server.listen()
        dial = f"""{sys.executable} -c 'import socket; socket.socket(socket.AF_UNIX).connect("{path}")'"""
        assert "not permitted" in viva.output(viva.finish(dial)["id"])
        assert viva.finish(dial, allow_socket=[path])["exit_code"] == 0


def test_an_interactive_run_gets_its_environment_and_is_recorded(mac, viva, repo):
    viva.catalog(workers=[{"name": "shell", "interactive": ["-c", 'test -t 0 && test -n "$VIVA_TASK" && exit 7']}])
    assert viva.finish("Pair", repo=repo, interactive=True)["exit_code"] == 7


def test_the_owner_is_served_beside_an_unconfined_run_which_cannot_pass_for_them(mac, viva):
    vivactl = Path(viva.daemon[0]).with_name("vivactl")
    as_owner = f"env -u VIVA_SOCKET VIVA_HOME={viva.home} {vivactl} config set max_running 9"
    run = viva.run(f"{as_owner}; echo asked; sleep 60", no_sandbox=True)
    until(lambda: "asked" in viva.output(run["execution_id"]))
    assert "FORBIDDEN" in viva.output(run["execution_id"])
    assert viva.json("status")["daemon"]["max_running"] == 4
    assert viva.call("daemon.stop")["pid"] == viva.process.pid and viva.process.wait() == 0


def test_a_run_is_adopted_and_stopped_and_its_output_keeps_to_the_limit(mac, viva):
    run = viva.run("trap 'exit 5' TERM; echo up; while :; do sleep 0.1; done")
    until(lambda: "up" in viva.output(run["execution_id"]))
    viva.restart().ctl("stop", run["execution_id"])
    assert (viva.wait(run)["status"], viva.wait(run)["exit_code"]) == ("stopped", 5)
    viva.call("config.set", key="max_output_mb", value=1)
    assert len(viva.output(viva.finish("yes | head -c 3000000")["id"])) == 1 << 20


def test_a_rejected_line_is_named_and_the_small_profile_still_hides_and_denies(mac, stopped):
    mac.spoil(rejected="iokit-get-properties")
    viva = stopped.start()
    viva.member("dev")
    refusal = viva.refused("run", text="true", to="dev", no_repo=True)
    assert "of the profile, (allow iokit-get-properties)" in refusal.message and "sandbox_profile small" in refusal.hint
    viva.call("config.set", key="sandbox_profile", value="small")
    done = viva.finish(f"! cat {viva.owner_home}/.gitconfig && ! touch /var/tmp/viva-test-$$")
    assert (done["exit_code"], done["sandbox"]) == (0, "seatbelt-small")
    assert "small sandbox profile" in viva.ctl("status").stdout
    short = {each["check"]: each["status"] for each in viva.call("doctor.self_test") if each["status"] != "ok"}
    assert short == {"probe:terminal": "warning", "probe:daemon-environment": "warning"}


def test_the_desktop_is_told_through_applescript(mac, viva):
    viva.program("osascript", f'echo "$@" >{viva.root}/shown')
    viva.call("notify.add", url="desktop")
    viva.ctl("notify", "test")
    assert "-- Viva: a test" in (viva.root / "shown").read_text()


def test_an_attachment_can_be_read_and_not_changed(mac, viva, tmp_path):
    (spec := tmp_path / "spec.md").write_text("words\n")
    read = """file=$(sed -n 's|^- /|/|p' "$VIVA_BRIEF") && cat "$file" && ! (echo more >>"$file")"""
    done = viva.finish(read, attach=[str(spec)])
    assert done["exit_code"] == 0 and "words" in viva.output(done["id"])


def test_a_run_commits_in_an_adopted_worktree(mac, viva, repo, tmp_path):
    git(repo, "worktree", "add", "-q", "-b", "feat/pay", pay := tmp_path / "pay")
    (pay / "README.md").write_text("draft\n")
    task = viva.call("worktree.adopt", path=str(pay))["task_id"]
    assert viva.wait(viva.call("dispatch", task=task, to="dev", prompt="git commit -qam Pay"))["success"]
    assert git(pay, "log", "-1", "--format=%s") == "Pay"


def test_why_explains_a_nested_sandbox(mac, viva):
    done = viva.finish("echo 'sandbox-exec: sandbox_apply: Operation not permitted'; exit 71")
    assert "--disable-sandbox" in viva.ctl("why", done["id"]).stdout


def test_a_final_refusal_is_not_retried_by_launchd(mac, stopped):
    stopped.home.mkdir()
    (stopped.home / "service-environment.json").write_text("{")
    done = subprocess.run([*stopped.daemon, "--service"], env=stopped.env, capture_output=True, text=True)
    assert done.returncode == 0 and "damaged" in done.stderr


def test_a_schedule_says_how_to_wake_the_mac_and_can_keep_it_awake(mac, stopped):
    viva, log = stopped, stopped.root / "held"
    viva.program("caffeinate", f'echo "$@" >> {log}; cat; echo released >> {log}')
    viva.env["TZ"] = "UTC"
    viva.start().member("dev")
    added = viva.call("schedule.add", name="night", text="true", to="dev", no_repo=True, cron="0 2 * * *")
    assert "after 10 idle minutes" in added["note"] and "pmset repeat wakeorpoweron MTWRFSU 01:59:00" in added["note"]
    assert not log.exists()
    viva.call("config.set", key="awake_before", value="25h")
    until(log.exists)
    viva.call("schedule.pause", id=added["id"])
    until(lambda: log.read_text() == "-s cat\nreleased\n", 20)


def test_a_keychain_login_goes_both_ways_while_the_run_lives(mac, stopped):
    viva, service = stopped, "Claude Code-credentials"
    mac.save(service, '{"claudeAiOauth": {"refreshToken": "first"}}')
    long = json.dumps({"claudeAiOauth": {"refreshToken": "second", "note": "名" * 1000}})
    claude = viva.program(
        "claude",
        f"""[ "$1" = --version ] && exit
        security find-generic-password -w -s any; [ $? = 44 ] || exit 2
        cd "$CLAUDE_SECURESTORAGE_CONFIG_DIR" && grep -q first .credentials.json || exit 3
        printf %s '{long}' > new && mv new .credentials.json
        until grep -q third .credentials.json; do sleep 0.1; done; cat .credentials.json; exit 9""",
    )
    with ModelStub() as stub:
        engine = clis.engine("claude", stub.url) | {"login": True}
        viva.catalog(engines=[engine], workers=[{"name": "claude", "command": str(claude)}])
        viva.start().member("dev", engine="claude")
        run = viva.run("Hello.")
        until(lambda: mac.items()[service] == long, 20)
        mac.save(service, '{"claudeAiOauth": {"refreshToken": "third-and-newest-of-them"}}')
        assert viva.wait(run)["exit_code"] == 9 and not viva.errors()
    assert "refreshToken" in viva.output(run["execution_id"]) and "newest" not in viva.output(run["execution_id"])
