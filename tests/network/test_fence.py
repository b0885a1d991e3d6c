"""Against servers on loopback. No name here is ever looked up: it is refused first, or handed to the test's proxy."""

import shlex
import sys

import psutil
import pytest

from support.harness import until
from support.servers import fetch, web_server
from vivad.system.listing import matching

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs a network namespace")
CURL = "curl -sS --max-time 60"


@pytest.fixture
def server():
    with web_server() as server:
        yield server


def proxies(viva):
    """The proxy of this home, and the shell that restarts it."""
    lines = ((each, each.info["cmdline"] or []) for each in psutil.process_iter(["cmdline"]))
    found = [(each, line) for each, line in lines if "viva_proxy" in line and str(viva.home) in " ".join(line)]
    return [each for each, line in sorted(found, key=lambda pair: "viva-proxy" in pair[1])]


def test_this_machine_is_closed_until_the_owner_opens_it(viva, server):
    url = f"http://127.0.0.1:{server.port}"
    both = f"{CURL} {url}/direct; {CURL} --noproxy '' {url}/proxied"
    for network in ("listed", "public"):
        run = viva.finish(both, network=network)
        assert run["refused_hosts"] == [f"127.0.0.1:{server.port}"]
        assert f"--allow-host 127.0.0.1:{server.port}" in viva.output(run["id"])
    assert server.seen == []
    assert viva.output(viva.finish(both, allow_host=[f"localhost:{server.port}"])["id"]) == "hello\nhello\n"
    assert viva.finish(f"{CURL} {url}", network="host")["success"]
    viva.call("config.set", key="allow_hosts", value=f"a.test, localhost:{server.port}")
    assert viva.finish(f"{CURL} {url}")["success"]
    assert "5432" in viva.refused("run", text="true", to="dev", no_repo=True, allow_host=["localhost"]).hint


@pytest.mark.parametrize("in_repository", [True, False])
def test_the_command_in_why_takes_effect_in_the_live_run(viva, repo, server, in_repository):
    url, place = f"http://localhost:{server.port}", repo if in_repository else None
    started = viva.run(f"until {CURL} -f --noproxy '' {url}; do sleep 0.1; done; {CURL} {url}", repo=place)
    task = started["task_id"]
    step = until(lambda: next((each for each in viva.call("why", id=task)["next"] if "reach" in each), None))
    viva.ctl(*shlex.split(step.partition(": ")[2])[1:])
    run = viva.wait(task)
    assert run["success"] and run["refused_hosts"] == [f"localhost:{server.port}"]
    assert f"refused: localhost:{server.port}" in viva.ctl("report").stdout
    viva.call("dispatch", task=task, to="dev")
    again = until(lambda: (latest := viva.wait(task))["id"] != run["id"] and latest)
    assert again["success"] and again["refused_hosts"] == []


def test_what_a_check_lacks_is_on_the_run_and_in_repo_check(viva, repo):
    viva.call("repo.set", path=str(repo), check=f"{CURL} https://lacking.test")
    assert viva.finish("true", repo=repo)["refused_hosts"] == ["lacking.test"]
    step = viva.call("repo.check", path=str(repo))["steps"][-1]
    assert step["refused_hosts"] == ["lacking.test"] and "--allow-host lacking.test" in step["detail"]


def test_a_runs_server_answers_the_run_and_the_owner(viva, repo):
    serve = "python3 -m http.server --bind 127.0.0.1 $VIVA_PORT 2>/dev/null >&2 &"
    started = viva.run(f"{serve} until {CURL} localhost:$VIVA_PORT; do sleep 0.1; done; wait", repo=repo)
    run = until(lambda: viva.call("executions", task=started["task_id"]))[0]
    until(lambda: "README.md" in viva.output(run["id"]))
    assert "README.md" in fetch(int(run["variables"]["VIVA_PORT"]))


def test_it_goes_through_the_owners_proxy_whose_login_the_run_never_sees(stopped, server):
    stopped.env |= dict.fromkeys(("http_proxy", "https_proxy"), f"http://me:hunter2@127.0.0.1:{server.port}")
    stopped.start().member("dev")
    text = f"env; {CURL} http://a.test/plain -: -p http://a.test/tunnel -: http://a.test/again http://b.test/no"
    run = stopped.finish(text, allow_host=["a.test"])
    paths = ["http://a.test/plain", "CONNECT a.test:80", "/tunnel", "http://a.test/again"]
    assert [path for path, _ in server.seen] == paths and run["refused_hosts"] == ["b.test"]
    assert server.seen[1][1]["Proxy-Authorization"] == "Basic bWU6aHVudGVyMg=="
    assert "hunter2" not in stopped.output(run["id"])


def test_a_proxy_in_gits_settings_is_the_way_out(stopped, server):
    with (stopped.owner_home / ".gitconfig").open("a") as settings:
        settings.write(f"[http]\nproxy = http://127.0.0.1:{server.port}\n")
    stopped.start().member("dev")
    text = f"git ls-remote http://a.test/x; {CURL} -x 127.0.0.1:{server.port} http://a.test/y http://b.test/no"
    assert stopped.finish(text, allow_host=["a.test"])["refused_hosts"] == ["b.test"]
    paths = [path for path, _ in server.seen]
    assert paths[0].startswith("http://a.test/x/info/refs") and paths[-1] == "http://a.test/y"


def test_the_proxy_adds_the_key_that_the_run_never_holds(stopped, server):
    key = "sk-real-0123456789abcdef"
    worker = {"name": "keyed", "command": "/bin/sh", "args": ["{prompt_file}"], "prompt": "text", "stdin": False}
    worker |= {"endpoint_variable": "BASE_URL", "key_variables": ["API_KEY"]}
    env = {"BASE_URL": f"http://127.0.0.1:{server.port}/v1"}
    engine = {"id": "keyed", "tool": "keyed", "env": env, "secrets": {"API_KEY": {"env": "MY_KEY"}}}
    stopped.catalog(workers=[worker], engines=[engine])
    stopped.env["MY_KEY"] = key
    stopped.start().member("dev", engine="keyed")
    ask = f'{CURL} -H "X-Api-Key: $API_KEY" -H "X-Echo: $API_KEY" $BASE_URL/a $BASE_URL/b'
    run = stopped.finish(f"{ask} && ! grep -qs 'sk-rea[l]' /proc/*/environ")
    assert run["success"]
    assert [(path, given["X-Api-Key"]) for path, given in server.seen] == [("/v1/a", key), ("/v1/b", key)]
    assert server.seen[0][1]["X-Echo"] != key
    until(lambda: not matching(stopped.home, "proxy/*/*.json"))


def test_a_stream_outlives_the_daemon_and_the_proxy_comes_back_and_ends(viva, server):
    url = f"--noproxy '' http://localhost:{server.port}"
    text = f"{CURL} {url}/slow || exit; until {CURL} -o /dev/null {url}/again && test -e stop; do sleep 0.1; done"
    task = viva.run(text, allow_host=[f"localhost:{server.port}"])["task_id"]
    until(lambda: server.seen)
    run = viva.call("show", id=task)
    viva.kill()
    server.release.set()
    until(lambda: len(server.seen) > 1)

    def comes_back():
        seen = len(server.seen)
        until(lambda: len(server.seen) > seen + 2)

    proxies(viva)[0].kill()  # with no daemon
    comes_back()
    viva.start()
    for each in reversed(proxies(viva)):  # and its shell too
        each.kill()
    comes_back()
    open(f"{run['work_location']['path']}/stop", "w").close()
    assert viva.wait(task)["success"] and viva.output(run["id"]).startswith("hello\n")
    viva.kill()
    until(lambda: not proxies(viva))


def test_a_service_of_this_machine_that_a_run_missed_on_its_own_loopback_is_named(viva, server):
    knock = f"{CURL} http://localhost:{server.port}"
    started = viva.run(f"{CURL} http://localhost:1; until {knock}; do sleep 0.1; done")
    step = until(lambda: next((s for s in viva.call("why", id=started["task_id"])["next"] if "reach" in s), None))
    viva.ctl(*shlex.split(step.partition(": ")[2])[1:])
    run = viva.wait(started)
    assert run["success"] and run["refused_hosts"] == [f"127.0.0.1:{server.port}"]
    serve = f"{sys.executable} -m http.server -b 127.0.0.1 {server.port}"
    own = viva.finish(f"{knock}; {serve} & until {knock}; do sleep 0.1; done; {knock}")
    assert own["success"] and own["refused_hosts"] == [] and len(server.seen) == 1
