import asyncio
import json
import re
import textwrap
from threading import current_thread

import pytest

from support.harness import make_repository
from support.knowledge import Inside, add, inside
from vivactl.client import Refusal
from vivad.knowledge import private_text
from vivad.knowledge.quotes import Quotes
from vivad.model.execution import Execution
from vivad.model.home import Home
from vivad.store.database import open_database
from vivad.store.store import Store

MEMORY = """The staging password is kept in the blue notebook on the owner's desk, under walrus.
The vault pin
is 4471. 部署之前必须先通知值班的同事小王，密码在抽屉里。"""


@pytest.mark.parametrize(
    "retell",
    [
        str.upper,
        json.dumps,
        lambda text: " ".join(text.split()),
        lambda text: text.replace(" ", "  ").replace("\n", "\r\n"),
        lambda text: text.replace(" ", "\xa0").replace("，", ", ").replace("'", "’").replace("4471", "４４７１"),
        lambda text: textwrap.indent(textwrap.fill(text, 14), "> "),
        lambda text: "\n".join(re.findall(".{1,7}", text)),
        lambda text: text.replace("blue", "\x1b[1m**blue**\x1b[0m"),
        lambda text: text[12:63],
    ],
    ids=range(9),
)
def test_a_quote_is_found_however_it_is_laid_out(retell):
    told = Quotes([MEMORY]).replace(f"So: {retell(MEMORY)}; done", "#")
    assert re.findall(r"\w+", re.sub(r"\\(n|uff0c|u3002)", "", told)) == ["So", "done"], told


def test_only_what_is_quoted_is_masked():
    quotes = Quotes([MEMORY, "Deploy", "See src/payments/webhook_handler first"])
    assert (
        quotes.replace("I recall the vault PIN is 4471 today. 注意密码在抽屉里哦", "#") == "I recall # today. 注意#哦"
    )
    own = "I will deploy src/payments/webhook_handler to staging; the password is kept.\n\n同事 said so"
    assert quotes.replace(own, "#") == own


def test_what_a_run_echoes_of_private_knowledge_is_not_retold(viva, repo, tmp_path):
    viva.member("ada")
    viva.call("repo.add", path=str(repo))
    add(viva, "HERS title", "HERS first line.\nHERS second, 她的HERS秘密。", kind="personal_memory", member="ada")
    viva.call("principle.add", member="ada", text="HERS rule")
    add(viva, "Project", "THEIRS alone", kind="project_knowledge", project=repo.name)
    add(viva, "Team", "OURS in common")
    viva.program("echoing", "vivactl knowledge list --json; grep -E 'HERS|THEIRS|OURS' $VIVA_BRIEF")
    propose = "vivactl knowledge add --kind personal_memory --title t --body 'HERS proposed' --provenance p --json"
    viva.program("proposing", f"{propose} --member dev; {propose}")
    done = viva.finish("proposing; echoing", "ada", repo, mode="read_only")
    task = done["task_id"]
    failed = viva.wait(viva.call("dispatch", task=task, to="ada", mode="read_only", prompt="echoing; exit 1"))
    assert "HERS second" in failed["summary"]  # the owner reads it all

    def heard_by(member):
        started = viva.call("dispatch", task=task, to=member, mode="read_only", prompt="exec sleep 600")
        run = Inside(viva, started["execution_id"])
        asked = [run.call(command, id=failed["id"]) for command in ("show", "why", "logs", "wait")]
        asked += [run.call("logs", id=done["id"], raw=True), run.call("task.show", id=task)]
        heard = [run.brief, *map(repr, asked), repr(run.call("events")), repr(run.call("executions"))]
        run.client.close()
        viva.call("stop", id=run.id)
        viva.wait(run.id)
        return heard

    assert all("HERS second" in text for text in heard_by("ada"))
    for text in heard_by("dev"):
        assert "HERS" not in text and "THEIRS alone" in text and "OURS in common" in text

    viva.wait(viva.call("dispatch", task=task, to="ada", mode="read_only", prompt="echoing"))
    with inside(viva, "next", repo=make_repository(tmp_path / "another"), mode="read_only", after=[task]) as run:
        builds_on = run.brief[run.brief.index("## Work that this builds on") :]
        assert "[private]" in builds_on and "HERS" not in run.brief and "THEIRS" not in run.brief


def test_what_a_page_is_compared_with_is_indexed_off_the_loop(viva, monkeypatch):
    viva.member("ada")
    add(viva, "Vault", MEMORY, kind="personal_memory", member="ada")
    task = viva.finish("true # the vault", "ada")["task_id"]
    reader = viva.wait(viva.call("dispatch", task=task, to="dev"))["id"]
    threads = []
    monkeypatch.setattr(private_text, "Quotes", lambda texts: threads.append(current_thread()) or Quotes(texts))
    viva.kill()
    home = Home(viva.home)
    store = Store(open_database(home))
    told = private_text.PrivateTextFilter(store, store[Execution].get(reader))
    assert asyncio.run(told.page("")) == "" and not threads
    assert asyncio.run(told.page("The vault pin is 4471")) == "[private]"
    assert threads and current_thread() not in threads
    store.db.close()


def test_a_terminal_is_its_members_own(viva):
    viva.program("pi", "echo onscreen")
    viva.member("ada", engine="pi")
    hers = viva.finish("talk", "ada", interactive=True)
    started = viva.call("dispatch", task=hers["task_id"], to="dev", prompt="exec sleep 600")
    run = Inside(viva, started["execution_id"])
    with pytest.raises(Refusal, match="terminal is private"):
        run.call("logs", id=hers["id"])
    run.client.close()


def test_a_listed_title_is_not_retold_and_past_a_bound_nothing_is(viva):
    viva.member("ada")
    viva.call("config.set", key="recall_budget", value="900")
    add(viva, "The walrus guards the vault", "x " * 1000, kind="personal_memory", member="ada")
    hers = viva.finish("echo plain; grep wal[r]us $VIVA_BRIEF", "ada")
    assert "walrus" in hers["summary"] and not hers["offered"]

    def retold():
        reader = viva.call("dispatch", task=hers["task_id"], to="dev", prompt="exec sleep 600")
        run = Inside(viva, reader["execution_id"])
        summary = run.call("show", id=hers["id"])["summary"]
        run.client.close()
        viva.call("stop", id=run.id)
        return summary

    assert "walrus" not in (summary := retold()) and "plain" in summary
    for number in range(60):
        add(viva, f"Note {number}", "word " * 800, kind="personal_memory", member="ada")
    viva.wait(viva.call("dispatch", task=hers["task_id"], to="ada", prompt="vivactl knowledge list --limit 100"))
    assert retold() == private_text.WITHHELD
