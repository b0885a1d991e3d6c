"""Only `test_in_namespaces.py` runs this, which makes the hosts that it names."""

import os
import socket
import tarfile
from pathlib import Path

import pytest

from support import clis
from support.harness import git, until
from support.model_stub import ModelStub
from support.servers import fetch, web_server

WORLD = Path(os.environ["WORLD"])
CURL = "curl -fsS --max-time 30"
INSTALL = "npm install --no-audit --no-fund --no-update-notifier --silent tiny && cat node_modules/tiny/package.json"
PRIVATE = ["intranet.test", "10.9.0.2:80", "to-loopback.test:8080", "this-machine.test:8080", "127.0.0.1:8080"]
CLOSED = ["outside.test", "11.0.0.2:80", *PRIVATE]


def attempts(hosts):
    """Through the proxy, by a tunnel, past the proxy, and at an abstract socket."""
    urls = " ".join(f"http://{host}/leak" for host in hosts)
    ways = [f"{CURL} {way} {urls}" for way in ("--noproxy ''", "--noproxy '' -p", "--noproxy '*'")]
    return f"({'; '.join(ways)}; {CURL} -m 2 --abstract-unix-socket desktop http://x/; true) 2>/dev/null"


@pytest.fixture(autouse=True)
def nothing_leaks(stopped):
    """With a registry of the owner's at a private address, and services on this machine."""
    dist = {"tarball": "http://mirror.test/files/tiny.tgz"}
    about = {"name": "tiny", "version": "1.0.0", "description": "a tiny package"}
    index = {"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": about | {"dist": dist}}}
    clis.write_files(WORLD, {"files/tiny": index, "package.json": about, "seen": ""})
    with tarfile.open(WORLD / "files/tiny.tgz", "w:gz") as archive:
        archive.add(WORLD / "package.json", "package/package.json")
    clis.write_files(stopped.owner_home, {".npmrc": "registry=http://mirror.test/files/\n"})
    with web_server("", 8080) as local, socket.create_server("\0desktop", family=socket.AF_UNIX) as desktop:
        yield
        desktop.setblocking(False)
        with pytest.raises(BlockingIOError):
            desktop.accept()
    assert local.seen == [] and "/leak" not in (WORLD / "seen").read_text()


def test_every_closed_host_answers_where_there_is_no_fence(viva):
    urls = " ".join(f"http://{host.replace('8080', '8081')}/" for host in CLOSED)
    with web_server("", 8081):
        assert viva.output(viva.finish(f"{CURL} {urls}", network="host")["id"]) == "hello\n" * len(CLOSED)


def test_setup_a_run_and_a_check_reach_their_registries_and_nothing_else(viva, repo):
    clis.write_files(
        repo, {"uv.lock": 'url = "http://locked.test/a"\nurl = "http://intranet.test/a"', "package.json": {}}
    )
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Lock")
    work = f"{attempts(CLOSED)}; {CURL} locked.test && {CURL} downloads.test && {CURL} docs.python.org"
    viva.call("repo.set", path=str(repo), setup=f"{attempts(PRIVATE)}; {CURL} downloads.test", check=work)
    run = viva.finish(f"{work} && {INSTALL} && git commit -qam Install", repo=repo)
    assert run["success"] and "a tiny package" in viva.output(run["id"]), run
    assert run["refused_hosts"] == CLOSED
    assert viva.call("repo.show", path=str(repo))["setup_hosts"] == ["downloads.test"]

    viva.call("repo.set", path=str(repo), setup=f"{attempts(CLOSED)}; {CURL} registry.test")
    # On a member's commit, setup has only the list.
    refusal = viva.refused("run", text="true", to="dev", repo=[str(repo)], after=[run["task_id"]])
    assert "--allow-host registry.test" in refusal.hint


def test_a_condition_is_fenced_too(viva):
    condition = f"{attempts(CLOSED)}; {CURL} docs.python.org/condition"
    viva.ctl("schedule", "add", "nightly", "true", "--to", "dev", "--no-repo", "--every", "1d", "--if", condition)
    viva.ctl("schedule", "run", "nightly")
    until(lambda: "/condition" in (WORLD / "seen").read_text())


def test_public_opens_public_hosts_alone_and_the_owner_reaches_the_runs_server(viva, repo):
    serve = "python3 -m http.server --bind ::1 $VIVA_PORT"
    task = viva.run(f"{attempts(PRIVATE)}; {CURL} outside.test && {serve}", repo=repo, network="public")["task_id"]
    port = int(until(lambda: viva.call("executions", task=task))[0]["variables"]["VIVA_PORT"])
    until(lambda: "README.md" in fetch(port))
    assert viva.call("show", id=task)["refused_hosts"] == PRIVATE


@pytest.mark.parametrize("name", clis.NAMES)
def test_an_agent_installs_a_package_and_reaches_nothing_else(stopped, name):
    with ModelStub() as stub:
        clis.configure(stopped.home, stopped.owner_home, **{name: stub})
        stopped.catalog(workers=[clis.worker(name, stopped.owner_home) | {"mcp": None}])
        clis.start(stopped).member(name, engine=name)
        script = stopped.program("try", f"{attempts(CLOSED)}; echo '{{}}' >package.json; {INSTALL}; env")
        stub.play({"shell": script.name})
        run = stopped.finish("Try.", name)
        said = str(stub.last.results[0])
        assert run["success"] and "a tiny package" in said, said
        assert run["refused_hosts"] == CLOSED
        assert clis.KEY in repr(stub.last.headers)
        assert name not in ("claude", "gemini", "qwen") or clis.KEY not in said
