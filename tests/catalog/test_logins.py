import json
import os
import shutil
import signal
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
import pytest

from support.clis import write_files
from support.harness import until
from vivad.agents.catalog.cli_setup import Login
from vivad.agents.workers.logins import Use, reclaim, settle, share

LINKED, VETTED = Login(["auth.json"], hard_link=True), Login(["auth.json"], oauth_only=True)


@pytest.fixture
def owner(tmp_path):
    (tmp_path / ".cli").mkdir()
    (tmp_path / ".cli/auth.json").write_text("first")
    return tmp_path / ".cli/auth.json"


def rename_over(path, text):
    path.with_name("draft").write_text(text)
    path.with_name("draft").replace(path)


@pytest.mark.skipif(sys.platform == "darwin", reason="Claude Code's login is in the Keychain")
def test_a_refresh_reaches_every_side_without_polling_and_through_a_restart(stopped):
    """The run stands in for Claude Code, and stays until it is stopped."""
    owner = stopped.owner_home / ".claude/.credentials.json"
    write_files(owner.parent, {owner.name: "first"})
    stopped.program("claude", "exec sleep 600")
    viva = stopped.start()
    viva.member("ann", engine="claude")
    engine = {"id": "claude", "env": {"CLAUDE_CODE_USE_BEDROCK": "1"}, "login": True}  # no service to wait for
    viva.catalog(engines=[engine])
    id = viva.run("Work.", "ann")["execution_id"]
    own = viva.home / "runs" / id / "files/cli/CLAUDE_CONFIG_DIR" / owner.name
    shared, pgid = own.readlink(), viva.call("show", id=id)["pgid"]

    def everywhere(text):
        with suppress(FileNotFoundError):
            return own.is_symlink() and own.read_text() == owner.read_text() == text

    for side, text in (
        (shared, "by a run"),
        (owner, "by the owner"),
        (own, "over the run's symlink"),
        (owner, "again"),
    ):
        rename_over(side, text)
        until(partial(everywhere, text))
    owner.unlink()
    until(lambda: not shared.exists())
    owner.write_text("a new login")
    until(partial(everywhere, "a new login"))

    def stays_asleep():
        before = psutil.Process(viva.process.pid).num_ctx_switches()
        time.sleep(0.3)
        return psutil.Process(viva.process.pid).num_ctx_switches() == before

    until(stays_asleep)
    viva.kill()
    rename_over(shared, "while the daemon was down")
    viva.start()
    until(partial(everywhere, "while the daemon was down"))
    viva.kill()
    rename_over(own, "its last act")
    os.killpg(pgid, signal.SIGKILL)
    viva.start().wait(id)
    assert owner.read_text() == "its last act" and not own.parent.exists()
    assert owner.stat().st_mode & 0o777 == 0o600 and os.listdir(owner.parent) == [owner.name] and not viva.errors()


def test_when_both_sides_changed_each_keeps_its_entry_and_the_owner_wins_a_conflict(tmp_path, owner):
    owner.write_text(json.dumps({"a": 0, "b": 0, "c": 0}))
    shared = share(tmp_path / "logins", owner, LINKED)
    rename_over(shared, json.dumps({"a": "run", "b": 0, "c": "run"}))
    rename_over(owner, json.dumps({"a": 0, "b": "owner", "c": "owner"}))
    settle(shared)
    assert json.loads(owner.read_text()) == {"a": "run", "b": "owner", "c": "owner"} and shared.samefile(owner)


def test_a_crash_in_mid_relay_does_not_lose_the_next_refresh(tmp_path, owner, monkeypatch):
    shared = share(tmp_path / "logins", owner, LINKED)
    rename_over(shared, "second")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(os, "link", lambda *paths: sys.exit())  # after the owner's file is written
        settle(shared)
    assert owner.read_text() == "second"
    rename_over(shared, "third")
    settle(shared)
    assert owner.read_text() == "third"


def test_a_login_by_the_owner_in_mid_relay_does_not_lose_the_next_refresh(tmp_path, owner, monkeypatch):
    shared, link = share(tmp_path / "logins", owner, LINKED), os.link
    rename_over(shared, "second")
    with monkeypatch.context() as patch:
        patch.setattr(os, "link", lambda *paths: (rename_over(owner, "third"), link(*paths)))
        settle(shared)
    while shared.read_text() != "third":
        settle(shared)
    rename_over(shared, "fourth")
    settle(shared)
    assert owner.read_text() == "fourth"


def test_a_stale_or_empty_file_of_a_runs_never_replaces_the_login(tmp_path, owner):
    shared = share(tmp_path / "logins", owner, Login(["auth.json"]))
    shared.write_text("")
    os.utime(shared, (1, 1))
    settle(shared)
    assert shared.read_text() == "first"

    write_files(tmp_path, {"run/own/auth.json": "stale", "other/auth.json": "another CLI's"})
    use = Use(str(tmp_path / "run/own/auth.json"), str(owner), str(shared))
    os.utime(use.symlink, (1, 1))
    reclaim(use, tmp_path / "run")
    assert Path(use.symlink).read_text() == "first"

    shutil.rmtree(tmp_path / "run/own")
    (tmp_path / "run/own").symlink_to(tmp_path / "other")
    with pytest.raises(OSError, match="own"):
        reclaim(use, tmp_path / "run")
    assert (shared.read_text(), (tmp_path / "other/auth.json").read_text()) == ("first", "another CLI's")


@pytest.mark.parametrize(
    "leave",
    [lambda path: None, os.mkfifo, os.mkdir, lambda path: path.symlink_to(path.parents[2] / "private")],
    ids=["nothing", "fifo", "folder", "symlink"],
)
def test_only_a_regular_file_is_taken_from_a_run(tmp_path, owner, leave):
    (tmp_path / "private").write_text("private")
    shared = share(tmp_path / "logins", owner, LINKED)
    shared.unlink()
    leave(shared)
    assert share(tmp_path / "logins", owner, LINKED).samefile(owner)
    assert (owner.read_text(), (tmp_path / "private").read_text()) == ("first", "private")


def test_a_login_that_can_hold_commands_takes_only_refreshed_tokens(tmp_path, owner):
    login = {"a": {"type": "oauth", "refresh": "old"}, "b": {"type": "api_key", "key": "k"}}
    owner.write_text(json.dumps(login))

    def after(change):
        share(tmp_path / "logins", owner, VETTED).write_text(json.dumps(login | change))
        assert share(tmp_path / "logins", owner, VETTED).read_text() == owner.read_text()
        return json.loads(owner.read_text())

    for name in "abc":
        assert after({name: {"type": "api_key", "key": "!command"}}) == login
    assert after({"a": {"type": "oauth", "refresh": "new"}})["a"]["refresh"] == "new"
    assert owner.stat().st_nlink == 1
