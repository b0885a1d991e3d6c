import asyncio
import os
import re
import socket
import sys

import pytest

from viva_supervisor import Rule, sandbox, sandbox_problem, seatbelt
from viva_supervisor.own_home import OwnHome

linux = pytest.mark.skipif(sys.platform != "linux", reason="tests bubblewrap's mounts")


async def possible(bench, attempts, **options):
    """The names of those shell commands that succeed inside one job."""
    script = "\n".join(f"({command}) >/dev/null 2>&1 && echo {name}" for name, command in attempts.items())
    code, output = await bench.run(f"{script}\nexit 0", **options)
    assert code == 0, output
    return set(output.split())


def test_the_longest_rule_wins_wherever_its_path_lies(scenario):
    async def body(bench):
        top = bench.root / "家 home"
        for name in ("open", "key", "secret/key", "secret/shown/file", "secret/out/file", "tree/deep/er/hook"):
            bench.write(top / name, "text")
        bench.write("unnamed/file", "text")
        (top / "secret/link").symlink_to("shown")
        (bench.root / "alias").symlink_to(top)
        (top / "loop").symlink_to("loop")
        rules = [
            Rule(top / "secret/out", "hide"),
            Rule(top / "secret/out", "write"),
            Rule(top / "secret/link", "read"),
            Rule(bench.root / "alias/secret", "hide"),
            Rule(bench.root / "alias", "read"),
            Rule(top / "key", "hide"),
            Rule(top / "tree", "write"),
            Rule(top / "tree/deep/er/hook", "read"),
            *(Rule(top / name, access) for name in ("missing", "loop", "open/x") for access in ("write", "hide")),
        ]
        can = {
            "read": "grep text $H/open",
            "read-by-link": "grep text $H/secret/link/file",
            "write-in-hidden": "echo new >$H/secret/out/file",
            "write-beside-protected": "echo >$H/tree/deep/er/other",
            "write-temporary": "echo >$TMPDIR/file",
        }
        cannot = {
            "write": "echo >$H/open",
            "create": "echo >$H/new",
            "read-hidden-file": "grep text $H/key",
            "read-hidden-folder": "grep text $H/secret/key",
            "write-hidden-folder": "echo >$H/secret/new",
            "write-shown": "echo >$H/secret/shown/file",
            "write-protected": "echo >$H/tree/deep/er/hook",
            "remove-protected": "rm $H/tree/deep/er/hook",
            "move-protected": "mv $H/tree/deep $H/tree/aside",
            "link-protected": "ln $H/open $H/tree/hard",
            "read-owners-tmp": "cat $H/../unnamed/file",
            "signal-outside": f"kill -0 {os.getpid()}",
        }
        assert await possible(bench, can | cannot, rules=rules, env={"H": str(bench.root / "alias")}) == set(can)
        assert (top / "secret/out/file").read_text() == "new\n" and (top / "key").read_text() == "text"

    scenario(body)


def test_a_link_planted_in_a_writable_folder_opens_nothing(scenario):
    async def body(bench):
        key = bench.write("secret/key", "text")
        (bench.work / "cache").symlink_to(key.parent)
        rules = [Rule(key.parent, "hide"), Rule(bench.work / "cache", "write")]
        assert await possible(bench, {"read": "cat cache/key", "write": "echo >cache/new"}, rules=rules) == set()

    scenario(body)


def test_a_hidden_file_where_a_job_works_stays_hidden_when_the_owner_replaces_it(scenario):
    async def body(bench):
        top = bench.work
        token = bench.write(top / ".env", "old-token")
        bench.write(top / "local/key", "local-token")
        bench.write(top / "local/work/file", "mine\n")
        bench.write(top / "tools/file", "tool\n")
        (top / "link").symlink_to("tools")
        rules = [Rule(top, "read"), Rule(token, "hide"), Rule(top / "local", "hide"), Rule(top / "local/work", "write")]
        script = """echo up; until [ -e tools/go ]; do sleep 0.01; done; exec 2>/dev/null
            cat .env local/key link/file local/work/file
            touch new || touch local/new || touch local/work/new"""
        job = bench.job(script, rules)
        process = bench.supervisor.launch(job)
        await bench.until(lambda: bench.output(job))
        bench.write(top / "next", "new-token").rename(token)
        (top / "tools/go").touch()
        await process.wait()
        assert bench.output(job) == "up\ntool\nmine\n" and (top / "local/work/new").exists()

    scenario(body)


def test_only_sockets_that_are_shown_can_be_reached(scenario):
    async def body(bench):
        (hidden := bench.root / "hidden").mkdir()
        (shown := bench.root / "shown").mkdir()
        paths = {"let": hidden / "a", "in-hidden": hidden / "b", "visible": shown / "a", "named": shown / "b"}
        paths["in-tmp"] = bench.root / "a"
        listeners = [socket.create_server(str(path), family=socket.AF_UNIX) for path in paths.values()]
        connect = "perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(shift) or exit 1'"
        rules = [Rule(hidden, "hide"), Rule(shown, "read"), Rule(paths["named"], "hide")]
        attempts = {name: f"{connect} {path}" for name, path in paths.items()}
        assert await possible(bench, attempts, rules=rules, sockets=[paths["let"]]) == {"let", "visible"}
        for listener in listeners:
            listener.close()

    scenario(body)


@linux
def test_a_job_has_no_capabilities_and_its_tmp_is_on_the_jobs_disk(scenario):
    async def body(bench):
        _, output = await bench.run("grep -E 'CapEff|NoNewPrivs' /proc/self/status; stat -c %d /tmp")
        assert output.split() == ["CapEff:", "0" * 16, "NoNewPrivs:", "1", str(bench.root.stat().st_dev)]

    scenario(body)


@linux
def test_a_missing_or_refused_sandbox_comes_with_its_remedy(bench, monkeypatch):
    monkeypatch.setattr(sandbox, "_proven", None)
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(bench.root / "bin"))
        assert "apt install bubblewrap" in asyncio.run(sandbox_problem())[1]
        bench.write("bin/bwrap", "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1", 0o755)
        cause, remedy = asyncio.run(sandbox_problem())
        assert "uid map" in cause and ("namespaces" in remedy or "AppArmor" in remedy)
    assert asyncio.run(sandbox_problem()) is None


def test_the_seatbelt_profile_goes_from_outer_to_inner_and_quotes_no_path(bench):
    odd = bench.work / 'a") (allow default'
    rules = [Rule(odd / "deep/hook", "read"), Rule(odd, "write"), Rule(bench.root, "read")]
    rules += [Rule(bench.root / ".cache", "private"), Rule(bench.root / "history", "hide")]
    (bench.root / "history").symlink_to(os.devnull)
    argv = seatbelt.command(bench.job(["true"]), rules, str(bench.root / "tmp"), interactive=False)
    profile = argv[argv.index("-p") + 1]
    assert argv[-2:] == ["--", "true"] and profile.count("(") == profile.count(")") and str(odd) not in profile
    for name, _, path in (word.partition("=") for word in argv[2 : argv.index("-p") : 2]):
        profile = profile.replace(f'(param "{name}")', path)
    assert [line for line in profile.splitlines() if re.search(r"file-write\* \(\w+ /", line)] == [
        f"(deny file-write* (subpath {os.path.realpath('/tmp')}))",
        f"(deny file-write* (subpath {bench.root}))",
        f"(deny file-write* (subpath {bench.root}/.cache))",
        f"(allow file-write* (subpath {bench.root}/tmp))",
        f"(allow file-write* (subpath {odd}))",
        f"(deny file-write* (subpath {odd}/deep/hook))",
        f"(deny file-write* (literal {odd}/deep))",
    ]
    assert f"(deny network-outbound (remote unix-socket (subpath {os.path.realpath('/tmp')})))" in profile


def test_under_seatbelt_a_home_of_its_own_has_the_settings_and_links_to_what_is_shown(bench):
    tool = bench.write("owner/.pyenv/bin/python")
    home, temporary = bench.root / "owner", bench.root / "tmp"
    bench.write("owner/notes")
    temporary.mkdir()
    job = bench.job(["true"], home=OwnHome(home, {".config/pip/pip.conf": "mirror"}))
    rules = [Rule(home, "private"), Rule(tool.parent, "read"), Rule(home / ".pyenv", "read")]
    argv = seatbelt.command(job, rules, str(temporary), interactive=False)
    own, profile = temporary / "home", argv[argv.index("-p") + 1]
    assert f"HOME={own}" in argv and sorted(os.listdir(own)) == [".config", ".pyenv"]
    assert (own / ".config/pip/pip.conf").read_text() == "mirror" and (own / ".pyenv/bin/python").samefile(tool)
    for name, _, path in (word.partition("=") for word in argv[2 : argv.index("-p") : 2]):
        profile = profile.replace(f'(param "{name}")', path)
    assert f"(allow file-read* (subpath {home}/.pyenv))" in profile
    assert f"(allow file-read-data (literal {home}))" in profile
    assert f"(allow file-read* (subpath {home}))" not in profile
