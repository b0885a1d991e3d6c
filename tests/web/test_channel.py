"""A channel's process and socket, with the web view as the channel."""

import shlex
import socket
import sys
from shutil import which

import psutil
import pytest

from support.harness import git, make_repository, until
from support.servers import page_at
from vivactl.client import Client, Refusal
from vivad.model.options import OWNERS_OPTIONS
from vivad.protocol.run import RUN
from vivad.protocol.web import WEB


def process_of(viva):
    (found,) = [each for each in psutil.Process(viva.process.pid).children() if WEB.module in each.cmdline()]
    return found


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def findings(viva):
    return [(each["status"], each["detail"]) for each in viva.call("doctor") if each["check"] == "channels"]


def test_it_stays_up_from_start_to_stop(viva):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refusal = viva.refused("web.start", port=port)
    assert refusal.message == f"port {port} cannot be opened: another program is using it"
    assert not (viva.home / "channels/web.json").exists()
    assert not (viva.home / "channels/web.sock").exists()
    assert viva.refused("web.revoke").code == "CONFLICT"
    assert viva.refused("web.start", host="a b/c").code == "INVALID"

    link = viva.call("web.start", port=0)
    url, first = link["url"], process_of(viva)
    assert page_at(url)
    assert viva.call("web.start") == link
    assert process_of(viva) == first
    assert [each.laddr.ip for each in first.net_connections() if each.status == "LISTEN"] == ["127.0.0.1"]
    assert psutil.Process(viva.process.pid).net_connections() == []
    seen = " ".join([*first.cmdline(), *first.environ().values()])

    first.kill()
    until(lambda: gone(first) and page_at(url))
    assert page_at(viva.restart().call("web.start")["url"])  # It answers only once the page is back.

    second = process_of(viva)
    viva.kill()
    until(lambda: gone(second) and not page_at(url))
    with socket.create_server(("127.0.0.1", link["port"])):
        viva.start()
        until(lambda: "channel.ended" in (viva.home / "logs/vivad.log").read_text().rpartition("daemon.ready")[2])
        ((status, detail),) = findings(viva)
        assert (status, detail[:25]) == ("problem", "web is not running: port ")
    until(lambda: page_at(url))
    assert findings(viva) == [("ok", "web")]

    renewed = viva.call("web.revoke")["url"]
    assert page_at(renewed)
    assert not page_at(url)
    viva.call("export", path=str(viva.root / "export"))
    kept = [each for each in viva.root.rglob("*") if each.is_file()]
    old, new = (each.rpartition("=")[2] for each in (url, renewed))
    assert old not in seen
    assert [each.name for each in kept if old.encode() in each.read_bytes()] == []
    assert [each.name for each in kept if new.encode() in each.read_bytes()] == ["web.json"]
    assert (viva.home / "channels/web.json").stat().st_mode & 0o777 == 0o600

    last = process_of(viva)
    assert viva.call("web.stop") == {"stopped": True}
    assert gone(last)
    assert viva.call("web.stop") == {"stopped": False}
    assert [each["type"] for each in viva.events("web.*")] == ["web.started", "web.revoked", "web.stopped"]


def test_its_socket_gives_only_its_authority(viva, repo):
    assert not WEB.may[RUN] & (OWNERS_OPTIONS | {"allow", "grant"})
    link = viva.call("web.start", port=0)
    path = viva.home / "channels/web.sock"
    viva.call("repo.add", path=str(repo))
    private = make_repository(viva.root / "passwords")
    unconfined = viva.finish("true", no_sandbox=True)
    run = {"text": "true", "to": "dev", "no_repo": True}
    with Client(str(path), patience=0) as web:
        for command, args in [
            *(("run", run | {name: ["/"]}) for name in ("allow_read", "allow_write", "allow_host", "attach")),
            ("run", run | {"network": "host"}),
            ("run", run | {"no_sandbox": True}),
            ("run", run | {"env": {"A": "b"}}),
            ("run", {"text": "true", "to": "dev", "repo": [str(repo), str(private)]}),
            ("run", {"text": "true", "to": "dev"}),
            ("run.batch", {"runs": [run]}),
            ("continue", {"id": unconfined["task_id"], "text": "id"}),
            ("land", {"no_verify": True}),
            ("config.set", {"key": "sandbox", "value": "off"}),
            *((name, {}) for name in ("repo.set", "schedule.add", "catalog", "export", "web.start", "daemon.stop")),
        ]:
            with pytest.raises(Refusal) as caught:
                web.call(command, **args)
            assert caught.value.code == "FORBIDDEN", (command, args)
        task = web.call("run", text="true", to="dev", repo=[str(repo)])["task_id"]
    by_web = {"kind": "channel", "id": "web"}
    assert viva.events("task.created", task=task)[0]["actor"] == by_web
    assert {each["actor"]["id"] for each in viva.events("authority.refused")} == {"web"}

    call = f"from vivactl.client import Client; Client({str(path)!r}, 0).call('land')"
    refused = viva.finish(shlex.join([sys.executable, "-c", call]), no_sandbox=True)
    assert "`land` is the owner's alone" in viva.output(refused["id"])
    assert viva.events("authority.refused")[-1]["actor"] == {"kind": "worker", "id": refused["id"]}

    fetch = f"curl -s -o /dev/null -w '%{{http_code}}' --noproxy '*' http://127.0.0.1:{link['port']}/"
    look = f"test -e {path} || test -e {path.with_suffix('.json')} || echo hidden; {fetch}; true"
    assert viva.output(viva.finish(look)["id"]).split() == ["hidden", "000"]
    assert viva.output(viva.finish(look, network="host")["id"]).split() == ["hidden", "401"]
    allowed = viva.finish(look, allow_host=[f"localhost:{link['port']}"])
    assert viva.output(allowed["id"]).split() == ["hidden", "401"]


def test_its_lists_cover_every_workspace_whichever_is_in_use(viva, repo):
    viva.finish("true", repo=repo)
    viva.call("schedule.add", name="nightly", text="true", to="dev", cron="0 2 * * *", repo=[str(repo)])
    viva.call("workspace.add", name="other")
    viva.call("workspace.use", id="other")
    viva.call("web.start", port=0)
    with Client(str(viva.home / "channels/web.sock"), patience=0) as web:
        for command in ("task.list", "schedule.list", "repo.list"):
            assert (len(viva.call(command)), len(web.call(command))) == (0, 1), command


def test_git_is_asked_about_finished_work_before_a_page_is_opened(stopped, repo):
    viva, asked = stopped, stopped.root / "asked"
    asked.touch()
    viva.program("git", f'case $* in *"diff --numstat"*) echo "$*" >>"{asked}";; esac\nexec "{which("git")}" "$@"')
    viva.start().member("dev")

    def finish(name):
        task = viva.run(f"touch {name}", repo=repo, check="true")["task_id"]
        while not viva.call("wait", all=True)["done"]:
            pass
        return f"{git(repo, 'rev-parse', 'main')} {viva.call('task.show', id=task)['result']['commit']} --"

    first = finish("one")
    assert first not in asked.read_text()
    viva.call("web.start", port=0)
    until(lambda: first in asked.read_text())
    second = finish("two")
    until(lambda: second in asked.read_text())
