import asyncio
import json
import os

import pytest

from vivad.catalog.records import Login
from vivad.workers.logins import LoginRelay, share

LINKED, VETTED = Login(["auth.json"], hard_link=True), Login(["auth.json"], oauth_only=True)


@pytest.fixture
def owner(tmp_path):
    (tmp_path / ".cli").mkdir()
    (tmp_path / ".cli/auth.json").write_text("first")
    return tmp_path / ".cli/auth.json"


def rename_over(path, text):
    path.with_name("draft").write_text(text)
    path.with_name("draft").replace(path)


def test_a_refresh_on_either_side_reaches_the_other(tmp_path, owner):
    async def joined(text):
        async with asyncio.timeout(30):
            while not (owner.samefile(shared) and owner.read_text() == text):
                await asyncio.sleep(0.01)

    async def scenario():
        relay = LoginRelay(tmp_path / "logins")
        relay.started("a")
        rename_over(shared, "by a run")
        await joined("by a run")
        rename_over(owner, "by the owner")
        await joined("by the owner")
        rename_over(shared, "last thing")
        await relay.ended("a")
        await asyncio.sleep(0)
        assert owner.read_text() == "last thing" and len(asyncio.all_tasks()) == 1

    shared = share(tmp_path / "logins", owner, LINKED)
    assert shared.samefile(owner)
    asyncio.run(scenario())
    assert owner.stat().st_mode & 0o777 == 0o600 and os.listdir(owner.parent) == ["auth.json"]

    rename_over(shared, "while the daemon was down")
    asyncio.run(LoginRelay(tmp_path / "logins").ended("b"))
    assert owner.read_text() == "while the daemon was down"

    rename_over(shared, "the old account")
    rename_over(owner, "a new login")
    assert share(tmp_path / "logins", owner, LINKED).read_text() == "a new login"

    owner.unlink()
    asyncio.run(LoginRelay(tmp_path / "logins").ended("c"))
    assert not shared.exists() and not owner.exists()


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
