"""The real SDKs against stubs. Starting one is costly, so each scenario is long."""

import os
import pty
import re
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import psutil
import pytest

from support.chats import HOST, OWNER, STRANGER, Feishu, Telegram, certificate
from support.harness import BIN, make_repository, until
from support.puppet import IDLE, Puppet
from vivactl.app import run
from vivactl.client import Client, Refusal

QUESTION = '哪个库? <at user_id="all">all</at> **x** [y](https://example.com)'
AGENT = f"""grep -q IDLE "$1" && {IDLE}
grep -q 'ASK' "$1" && ! grep -q 'What to do in this run' "$1" && vivactl ask '{QUESTION}'
grep -q WRITE "$1" && date > new && git add new && git commit -qm New
gate=$(sed -n 's/.*echo REFUSE //p' "$1" | head -1)
test -z "$gate" || {{ until test -e "$gate"; do sleep 0.05; done; vivactl review changes No; }}
cat "$1"
"""


@pytest.fixture
def team(stopped, repo):
    """`ann` is an agent, which prints its brief. `sh` runs its text."""
    worker = {"name": "agent", "command": "/bin/sh", "args": ["-c", AGENT, "agent", "{prompt_file}"]}
    stopped.catalog(
        workers=[worker | {"capabilities": ["interactive"], "interactive": ["-c", IDLE]}],
        engines=[{"id": "agent", "tool": "agent"}],
    )

    def start(**env):
        stopped.env |= env
        stopped.start().member("sh")
        stopped.member("ann", engine="agent")
        stopped.call("repo.add", path=str(repo))
        stopped.call("config.set", key="integration", value=False)
        return stopped

    yield start
    assert not stopped.errors()


def process_of(viva):
    for child in psutil.Process(viva.process.pid).children():
        with suppress(psutil.Error):
            if "vivactl.chat" in child.cmdline():
                return child
    return None


def problem(viva):
    return viva.call("chat.list")[0]["problem"] or ""


def until_all_is_sent(viva):
    """Telegram has no key against repeats, so a crash before a message's id is on record sends it again."""
    until(lambda: viva.call("chat.list")[0]["unsent"] == 0)


def task_in(text):
    return re.search(r"\bt[a-z0-9]{6}\b", text)[0]


def runs(viva, task):
    return viva.call("executions", task=task)


def rows(viva, sql):
    with closing(sqlite3.connect(viva.home / "vivad.db")) as db, db:
        return db.execute(sql).fetchall()


def typed_at_prompt(viva, line, *arguments):
    """All that the terminal shows."""
    terminal, far = pty.openpty()
    command, shown = [BIN / "vivactl", *arguments], b""
    with subprocess.Popen(command, env=viva.env, stdin=far, stdout=far, stderr=far, start_new_session=True):
        os.close(far)
        while not shown.endswith(b": "):
            shown += os.read(terminal, 1024)
        os.write(terminal, f"{line}\n".encode())
        with suppress(OSError):
            while more := os.read(terminal, 1024):
                shown += more
    os.close(terminal)
    return shown.decode()


def bot_of(stub):
    return {"service": stub.name, "url": stub.url, "token": stub.token, "app_id": next(reversed(stub.arguments), None)}


def pair(viva, stub):
    assert "paired with Viva" in stub.talk(viva.call("chat.add", **bot_of(stub))["code"])


@pytest.mark.parametrize("service", [Telegram, Feishu])
def test_a_question_is_answered_once_by_the_owner_alone_through_restarts_and_outages(team, service, tmp_path):
    with service() as stub:
        viva = team(http_proxy=stub.url, all_proxy=stub.url.replace("http", "socks5"))  # as Clash sets them
        asked = viva.finish("ASK", "ann")
        (tmp_path / "token").write_text(f"\ufeff{stub.token}\r\n")
        added = viva.ctl("chat", "add", stub.name, "--url", stub.url, *stub.arguments, "--token-file", "token")
        code = re.search(r"\d{8}", added.stdout)[0]
        assert stub.token not in str([process_of(viva).cmdline(), process_of(viva).environ()])

        # Pairing, after which the question that was already open arrives.
        stub.say("status")
        stub.say("\ud83d", sender=STRANGER)
        stub.say(code, group=True)
        stub.say(code[::-1] if code != code[::-1] else "12345678", sender=STRANGER)
        stub.say(code)
        welcome, question = sorted([stub.hear(), stub.hear()], key=lambda each: "ann asks" in each.text)
        assert "paired with Viva" in welcome.text
        assert QUESTION in question.text.replace("\u200b", "")
        stub.say(code, sender=STRANGER)
        stub.say("rm -rf", sender=STRANGER, reply_to=question)
        stub.say("run ann: in a group", group=True)

        # The answer arrives while the daemon is dead, and then again.
        until_all_is_sent(viva)
        old = process_of(viva)
        viva.kill()
        until(lambda: not old.is_running() or old.status() == psutil.STATUS_ZOMBIE)
        answer = stub.say("用 Postgres", reply_to=question)
        stub.deliver(answer)
        viva.start()
        assert f"Answered. {asked['task_id']}" in stub.hear().text
        assert "用 Postgres" in viva.output(viva.wait(asked["task_id"])["id"])
        assert "already answered" in stub.talk("MySQL", reply_to=question)
        assert len(runs(viva, asked["task_id"])) == 2
        assert viva.events("execution.started")[-1]["data"]["request"]["id"] == stub.name
        assert viva.events("chat.paired")[0]["actor"] == {"kind": "channel", "id": stub.name}

        # The process dies after it has acted, and before that is on record.
        rows(viva, "CREATE TRIGGER lost BEFORE UPDATE ON chat_inbox BEGIN SELECT RAISE(IGNORE); END")
        stub.say("交给　ANN，在 my 项目里：IDLE，别动。")
        task = until(lambda: viva.call("status")["running"])[0]["task_id"]
        until(lambda: not stub.pending)
        until_all_is_sent(viva)
        process = process_of(viva)
        process.suspend()
        viva.call("daemon.info")
        rows(viva, "DROP TRIGGER lost")
        process.kill()
        assert stub.hear().text.startswith(f"ann has {task}, in my 项目.")
        assert [each["title"] for each in viva.call("task.list") if each["id"] != asked["task_id"]] == ["IDLE，别动。"]
        assert "never given text from a chat" in stub.talk("run sh: touch pwned")
        assert f"{task} IDLE，别动。: ann" in stub.talk("状态？")

        # What arises in an outage is sent after it, unless it has been dealt with.
        stub.go_down()
        until(lambda: "cannot be used" in problem(viva))
        viva.call("dismiss", id=viva.finish("exit 4", "sh")["id"])
        failed = viva.finish("exit 3", "sh")
        stub.down = False
        assert f"vivactl why {failed['id']}" in stub.hear().text
        until(lambda: not problem(viva))
        viva.finish("exit 5 # CENSORED", "sh")
        assert "did not take" in stub.hear().text
        assert stub.talk(f"停止：{task[:6].upper()}") == f"Stopped {task}."

        if service is Feishu:  # Its access token ends early, and the next one is slow to come.
            stub.access, stub.stumbles = "t-next", True
            stub.say("help")
            assert "cannot be used" in until(lambda: "2200" in (found := problem(viva)) and found)
            stub.stumbles = False
            assert "stop TASK" in stub.hear().text
            until(lambda: not problem(viva))

        # The token is revoked.
        stub.go_down()
        until(lambda: "cannot be used" in problem(viva))
        if service is Feishu:  # which is not to be mistaken for too many connections
            stub.crowded, stub.down = True, False
            until(lambda: "too many" in problem(viva))
            assert "cannot be used" in problem(viva)
        token, stub.token = stub.token, "4242:another"
        stub.down = False
        until(lambda: "refuses the token" in problem(viva))
        assert {"chat": "problem"}.items() <= {it["check"]: it["status"] for it in viva.call("doctor")}.items()

        assert {(each.to, each.plain) for each in stub.sent} == {(OWNER, True)}
        assert len(stub.sent) == stub.heard
        assert stub.proxied == {True} and (stub.tunnels or service is Telegram)
        assert viva.finish(f"echo {token[:9]}''{token[9:]}; cat {viva.home}/channels/*.json", "sh")[
            "summary"
        ].startswith("[redacted]\ncat:")
        assert viva.call("chat.remove", service=stub.name)["paired"]
        assert viva.call("chat.list") == [] and not process_of(viva)
        files = [path for path in viva.home.rglob("*") if path.is_file() and path.name != "output.log"]
        assert [path for path in files if re.search(f"{token}|{Feishu.key}".encode(), path.read_bytes())] == []


@pytest.mark.parametrize(
    ("service", "way", "named_in"),
    [(Feishu, "http", "SSL_CERT_FILE"), (Feishu, "socks5", "CURL_CA_BUNDLE"), (Telegram, "socks5", "CURL_CA_BUNDLE")],
)
def test_tls_through_a_proxy_with_the_owners_certificate(team, tmp_path, service, way, named_in):
    file, tls = certificate(tmp_path)
    with service(tls, HOST) as stub:
        proxy = {"HTTPS_PROXY": stub.proxy} if way == "http" else {"ALL_PROXY": stub.proxy.replace("http", way)}
        viva = team(**proxy, **{named_in: str(file)})
        pair(viva, stub)
        assert set(stub.tunnels) == {(way, port) for port in stub.ports[1:]}


def test_an_unknown_certificate_is_refused_and_no_proxy_is_obeyed(team, tmp_path):
    with Telegram(certificate(tmp_path)[1]) as stub:
        viva = team(https_proxy=stub.proxy, NO_PROXY="localhost,127.0.0.0/8")
        refusal = viva.refused("chat.add", **bot_of(stub))
        assert "not trusted" in refusal.message and "SSL_CERT_FILE" in refusal.hint and not stub.tunnels


def test_the_conversation(team, repo, tmp_path):
    with Telegram() as stub:
        viva = team()
        refusal = viva.refused("chat.add", service="telegram", url=stub.url, token="4242:mistyped-token")
        assert "refuses the token" in refusal.message and "mistyped" not in refusal.message
        assert viva.call("chat.list") == []
        pair(viva, stub)
        assert "not understood" in stub.talk("land")

        # Naming a member and a repository.
        other = make_repository(tmp_path / "shop")
        viva.call("repo.add", path=str(other))
        assert "Name a member: sh, ann" in stub.talk("run bob: x")
        assert "my 项目, shop" in stub.talk("run ann fix it")
        assert "Say what" in stub.talk("run ann in shop")
        first = stub.say("Run Ann in sho: IDLE")
        task = task_in(stub.hear().text)
        assert viva.call("task.show", id=task)["repositories"] == [str(other)]
        stub.deliver({"edited_message": first["message"] | {"message_id": 9999, "text": "run ann in shop: edited"}})
        assert "type yourself" in stub.talk(
            "run ann in shop: x", forward_origin={"type": "hidden_user", "date": 1, "sender_user_name": "X"}
        )
        assert len(viva.call("task.list")) == 1

        # The app cuts a long text into messages, which need not come together.
        polls = stub.polls
        stub.say("run ann in none: Read this\n" + "日志" * 2000)
        until(lambda: stub.polls > polls)
        pasted = task_in(stub.talk(f"stop {task}", date=stub.pending[-1][1]["message"]["date"]))
        assert viva.call("task.show", id=pasted)["intent"].endswith(f"日志\nstop {task}")
        viva.wait(pasted)

        # Each reply goes to its own question, and a question that has grown is answered in its last form.
        one = Puppet(viva, {"task_id": task, "execution_id": runs(viva, task)[0]["id"]})
        two = Puppet(viva, viva.run("IDLE", "ann"))
        one.call("ask", text="Tabs?")
        tabs = stub.hear()
        two.call("ask", text="😀" * 3000)
        long = stub.hear()
        assert long.text.endswith("😀…\nReply to this message to answer.") and long.text.count("😀") > 1900
        one.call("ask", text="Or spaces?")
        both = stub.hear()
        assert "│ Tabs?\n│ Or spaces?" in both.text
        assert "asked again" in stub.talk("yes", reply_to=tabs)
        assert "no open question" in stub.talk("stop " + task, reply_to=stub.sent[0])
        assert "Answered" in stub.talk("stop using tabs", reply_to=both)
        assert [each["task_id"] for each in viva.call("queue.list")] == [task]
        assert two.task in stub.talk("/report")
        viva.call("config.set", key="language", value="zh")
        assert "需要你处理" in stub.talk("状态") and "找不到任务或运行" in stub.talk("停止 zzz")
        viva.call("config.set", key="language", value="en")
        viva.call("stop", id=two.task)
        viva.call("task.close", id=two.task)
        assert "already answered or closed" in stub.talk("yes", reply_to=long)
        viva.call("stop", all=True)

        # A flood, while nothing can be sent. Messages still act meanwhile.
        stub.mute = True
        viva.call("config.set", key="max_running", value=12)
        askers = [Puppet(viva, viva.run("IDLE", "ann")) for _ in range(12)]
        for number, asker in enumerate(askers):
            asker.call("ask", text=f"Number {number}?")
        stub.say(f"stop {askers[0].task}")
        until(lambda: viva.call("chat.list")[0]["unsent"] == 13)
        stub.mute = False
        heard = [stub.hear().text for _ in range(9)]
        assert heard[0].startswith("Stopped") and "Number 6?" in heard[7] and heard[8].startswith("5 more questions")
        askers[1].call("ask", text="This waits for its turn.")
        stub.say("问题")
        heard = [stub.hear() for _ in range(11)]
        assert "Number 7?" in heard[0].text and heard[-1].text == "12 questions are open."
        assert "Answered" in stub.talk("seven", reply_to=heard[0])
        viva.call("stop", all=True)

        # A new token keeps the pairing, and `chat pair` ends it.
        until_all_is_sent(viva)
        stub.token = "4242:the-next-token"
        shown = typed_at_prompt(viva, stub.token, "chat", "add", "telegram", "--url", stub.url)
        assert "still paired" in shown and stub.token not in shown
        added = viva.json("chat", "add", "telegram", "--url", stub.url, "--token-env", "T", env={"T": stub.token})
        assert added["paired"] and not added["code"]
        code = viva.call("chat.pair", service="telegram")["code"]
        stub.say("status")
        for guess in range(5):
            stub.say(f"{(int(code) + 1 + guess) % 10**8:08}", sender=STRANGER)
        stub.say(code)
        until(lambda: not stub.pending)
        assert "guessed at too often" in viva.ctl("chat", "list").stdout
        stub.say(viva.call("chat.pair", service="telegram")["code"], age=25 * 3600)
        stub.say("run ann in shop: late", age=24 * 3600)
        until(lambda: sum("too late to act on" in each.text for each in stub.sent) == 2)
        assert any(each.text.endswith("\n│ run ann in shop: late") for each in stub.sent)
        assert "late" not in [each["title"] for each in viva.call("task.list")]


def test_a_chat_has_a_closed_authority_and_its_text_reaches_no_shell(team, repo, tmp_path):
    with Telegram() as stub:
        viva = team()
        pair(viva, stub)
        chat = Client(str(viva.home / "channels" / "telegram.sock"), patience=0)

        def refused(command, **args):
            with pytest.raises(Refusal) as caught:
                chat.call(command, **args)
            assert caught.value.code == "FORBIDDEN"
            return caught.value.message

        def question_of(asker):
            asker.call("ask", text="Well?")
            return until(lambda: next((it for it in stub.sent if f"asks · {asker.task}" in it.text), None))

        def response_to(text, question):
            def responses():
                return [it.text for it in stub.sent if it.text.startswith(("Answered", "That "))]

            before = len(responses())
            stub.say(text, reply_to=question)
            return until(lambda: responses()[before:])[0]

        for command in ("land", "deliver", "approve", "continue", "dispatch", "repo.set", "config.set", "chat.pair"):
            assert "may not ask" in refused(command)
        for option in ("check", "review_prompt", "allow_write", "no_sandbox", "network", "allow", "interactive"):
            assert "may not give" in refused("run", text="x", to="ann", no_repo=True, **{option: "x"})
        assert "may not give" in refused("stop", all=True)
        assert viva.refused("chat.next").code == "INVALID"

        viva.call("config.set", key="max_running", value=9)
        shell = "never given text from a chat"
        assert shell in refused("run", text="true", to="sh", no_repo=True)
        assert shell in response_to("true", question_of(Puppet(viva, viva.run(IDLE, "sh"))))

        # The engine changes while a new task waits, and while an answer that joined the owner's follow-up does.
        live = Puppet(viva, viva.run("IDLE", "ann"))
        viva.call("queue.pause")
        viva.call("continue", id=live.id, text="true")
        assert "Answered" in response_to("echo pwned", question_of(live))
        new = chat.call("run", text="echo pwned", to="ann", no_repo=True)["task_id"]
        viva.call("member.set", name="ann", engine="shell")
        psutil.Process(viva.call("show", id=live.id)["pid"]).children(recursive=True)[-1].kill()
        viva.call("queue.resume")
        for task in (new, live.task):
            assert shell in until(lambda task=task: viva.call("task.show", id=task)["problem"])
        assert (len(runs(viva, new)), len(runs(viva, live.task))) == (0, 1)
        assert shell in viva.refused("dispatch", task=new, to="sh").message
        assert viva.wait(viva.call("dispatch", task=new, to="sh", prompt="echo mine"))["summary"] == "mine"
        viva.call("member.set", name="ann", engine="agent")

        # A shell reviewer runs the owner's command, and takes no answer.
        viva.member("judge", role="reviewer")
        viva.call("repo.set", path=str(repo), review="judge", review_prompt=IDLE)
        task = chat.call("run", text="WRITE", to="ann", repo=[str(repo)])["task_id"]
        review = until(lambda: next((it for it in runs(viva, task) if it["role"] == "reviewer"), None))
        assert shell in response_to("true", question_of(Puppet(viva, {"task_id": task, "execution_id": review["id"]})))

        # Whoever refused work in a task of their own is asked the same again, here what the chat told them.
        viva.call("stop", all=True)
        (gate := tmp_path / "gate").mkdir()
        viva.member("critic", role="reviewer", engine="agent")
        written = viva.finish("echo x >> new; git add new; git commit -qm More", "sh", repo, review="", fix=1)[
            "task_id"
        ]
        reading = viva.finish("ASK", "critic", repo, after=[written], allow_read=[str(gate)])["task_id"]
        question = until(lambda: next((it for it in stub.sent if f"asks · {reading}" in it.text), None))
        assert "Answered" in response_to(f"echo REFUSE {gate}/open", question)
        until(lambda: len(runs(viva, reading)) == 2)
        viva.call("member.set", name="critic", engine="shell")
        (gate / "open").touch()
        assert shell in str(until(lambda: viva.events("execution.not_continued", task=written)))
        assert [it["member"] for it in runs(viva, written)] == ["sh", "sh"]

        # Nor is anything typed into a terminal.
        terminal = Puppet(viva, viva.run("IDLE", "ann", interactive=True))
        assert "works in a terminal" in response_to("!echo pwned", question_of(terminal))
        unconfined = Puppet(viva, viva.run("IDLE", "ann", no_sandbox=True))
        assert "unconfined" in response_to("yes", question_of(unconfined))
        chat.close()


def test_without_the_extra_it_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "telegram", None)
    monkeypatch.setitem(sys.modules, "temporalio", None)
    with pytest.raises(Refusal) as caught:
        run(["chat", "add", "telegram", "--url", "http://127.0.0.1:1"])
    assert "uv tool install --force '.[chat]'" in caught.value.hint


def test_the_command_that_installs_the_extra_keeps_the_pools(monkeypatch):
    monkeypatch.setitem(sys.modules, "telegram", None)
    with pytest.raises(Refusal) as caught:
        run(["chat", "add", "telegram", "--url", "http://127.0.0.1:1"])
    assert "`uv tool install --force '.[chat,pool]'` or `pipx install --force '.[chat,pool]'`" in caught.value.hint
