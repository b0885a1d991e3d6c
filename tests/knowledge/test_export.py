import json
import random
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from msgspec import inspect

import vivad.app.wiring  # noqa: F401 (which loads every record)
from support.harness import Viva, until
from support.knowledge import add, claude_transcript, ids, inside, skill_folder
from vivactl.client import Client
from vivad.archive.lines import write_lines
from vivad.model.execution import Execution
from vivad.model.record import Record
from vivad.store.database import VERSION
from vivad.store.table import json_columns
from vivad.system.listing import matching

KEY = "plain-engine-secret"
PASSED = "plain-passed-secret"
TOKEN = "ghp_" + "b2" * 18
GBK = f"# 密钥 {TOKEN}".encode("gbk")


@pytest.fixture
def other(tmp_path):
    viva = Viva(tmp_path / "elsewhere")
    yield viva
    errors = viva.errors()
    viva.close()
    assert not errors


def fill(viva, repo):
    viva.catalog(engines=[{"id": "own", "tool": "shell", "env": {"MY_KEY": KEY, "REGION": "north"}}])
    viva.member("a/小李", engine="own")
    viva.call("principle.add", member="dev", text="先写测试")
    viva.call("skill.import", path=str(skill_folder(viva.root, "sk-learn-pipelines-2024", logo=b"\xff\0", gbk=GBK)))
    add(viva, "hers-alone", kind="personal_memory", member="a/小李")
    viva.call(
        "session.import", member="a/小李", paths=[str(claude_transcript(viva.root / "t.jsonl", "s", "hers-alone"))]
    )
    shared = add(viva, "登录 <img src=x>", "Line\u2028break\n```\n# not a heading")
    propose = "vivactl knowledge add --kind team_knowledge --title T --provenance p --body"
    viva.finish(f"{propose} hers-alone", "a/小李")
    done = viva.finish(f"vivactl knowledge used {shared}; {propose} b; echo made >f; echo souvenir", repo=repo)
    assert done["success"]
    viva.wait(done["task_id"])  # for the integration too, which would change the home after its export
    return done


def table_rows(viva, table):
    with closing(sqlite3.connect(viva.home / "vivad.db")) as db:
        return repr(db.execute(f"SELECT * FROM {table}").fetchall()).replace(str(viva.home), "HOME")


def everything_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_an_import_gives_the_same_state_and_starts_nothing(viva, other, repo, tmp_path):
    done = fill(viva, repo)
    viva.call("config.set", key="max_running", value=1)
    viva.call("config.set", key="log_retention", value="none")
    viva.call("task.add", text=f"rotate {TOKEN} and {KEY} and {PASSED}", no_repo=True)
    with inside(viva, "still running") as live:
        queued = viva.run("echo ran", pass_env=["A_TOKEN"], env={"A_TOKEN": PASSED})
        viva.ctl("schedule", "add", "often", "true", "--to", "dev", "--every", "1s", "--no-repo")
        viva.restart()  # after which the daemon no longer holds the passed value
        assert viva.json("export", "out")["masked"] == {"tasks": 1, "events": 1}
        assert viva.refused("export", path=str(tmp_path / "out")).code == "CONFLICT"
        assert viva.refused("import", path=str(tmp_path / "out")).code == "CONFLICT"
        assert not any(secret.encode() in everything_in(tmp_path / "out") for secret in (KEY, PASSED, TOKEN))

        lacking = other.json("import", tmp_path / "out")["lacking"]
        assert lacking == [f"the --pass-env values of {queued['task_id']}", "MY_KEY for engine own"]
        assert other.call("show", id=live.id)["status"] == "exited"
        other.call("stop", id=live.id)
        assert psutil.pid_exists(viva.call("show", id=live.id)["pid"])
        assert viva.call("show", id=live.id)["status"] == "running"

        for table in ("members", "knowledge", "knowledge_uses", "skill_files", "skill_sets", "projects", "worktrees"):
            assert table_rows(other, table) == table_rows(viva, table), table
        for command, args in [("show", {"id": done["id"]}), ("events", {"task": done["task_id"]})]:
            there = json.dumps(other.call(command, **args)).replace(str(other.home), str(viva.home))
            assert json.loads(there) == viva.call(command, **args)
        assert other.call("show", id=done["id"])["work_location"]["path"].startswith(str(other.home))
        for command, words in [("knowledge.search", "登录"), ("session.search", "made souvenir")]:
            assert other.call(command, words=words) == viva.call(command, words=words) != []
        assert other.call("config.get", key="max_running")["value"] == 1
        engine = next(each for each in other.call("catalog", name="engines") if each["id"] == "own")
        assert engine["env"] == {"REGION": "north"} and engine["secrets"]["MY_KEY"]["env"] == "MY_KEY"

        firings = table_rows(other, "firings")
        viva.call("schedule.pause", id="often")
    status = other.call("status")
    assert status["daemon"]["paused"] and status["counts"]["running"] == 0 and "imported" in ids(status["attention"])
    assert status["counts"]["completed"] == 2 and table_rows(other, "firings") == firings
    assert other.call("queue.list")[0]["task_id"] == queued["task_id"]

    other.call("queue.resume")
    assert other.wait(queued["task_id"])["summary"] == "ran"
    until(lambda: any(run["request"]["kind"] == "schedule" for run in other.call("executions")))
    assert "imported" not in ids(other.call("status")["attention"])


def test_a_member_travels_with_nothing_of_another(viva, other, repo):
    done = fill(viva, repo)
    lead = viva.finish("vivactl run 'echo sub' --to dev --no-repo --wait", "a/小李", allow=["dispatch", "create_task"])
    assert lead["success"]
    with inside(viva, "under way"):
        out = Path(viva.json("member", "export", "dev")["path"])
    assert out.is_relative_to(viva.home)
    assert b"hers-alone" not in everything_in(out)
    assert "先写测试" in next(out.glob("members/dev-*.md")).read_text()
    assert r"### 登录 \<img src=x\>" in (out / "knowledge.md").read_text()
    assert (out / "skills" / "sk-learn-pipelines-2024" / "logo").read_bytes() == b"\xff\0"

    other.ctl("import", out)
    assert [member["name"] for member in other.call("member.list")] == ["dev"]
    assert other.call("episode.list") == viva.call("episode.list", member="dev")[1:]
    assert [entry["body"] for entry in other.call("knowledge.proposals")] == ["b"]
    assert other.call("knowledge.search", words="登录")[0]["used_in"] == [done["id"]]
    delegated = other.call("executions")[0]
    assert "session show" in other.refused("logs", id=delegated["id"]).hint
    for command in ("show", "why", "continue"):
        other.call(command, id=delegated["id"])
    assert other.call("task.show", id=delegated["task_id"])["parent_id"] is None
    other.ctl("report")
    other.call("queue.resume")
    assert other.wait(delegated["task_id"])["success"]


@pytest.mark.parametrize("interruption", ["a stop", "a new task"])
def test_the_daemon_answers_during_an_import_and_an_interruption_imports_nothing(viva, other, tmp_path, interruption):
    out = tmp_path / "out"
    viva.call("export", path=str(out))
    events, manifest = out / "records/events.jsonl", out / "manifest.json"
    event, about = (json.loads(path.read_bytes().splitlines()[0]) for path in (events, manifest))
    for path in (events, manifest):
        path.unlink()
    del event["_check"], about["_check"]
    about["records"]["events"] = write_lines(events, (event | {"seq": seq} for seq in range(1, 100_000)))
    write_lines(manifest, [about])

    other.start()
    with ThreadPoolExecutor() as pool, Client(other.client.path, patience=0) as client:
        importing = pool.submit(client.call, "import", path=str(out))
        until((other.home / "vivad.importing").exists)
        assert other.call("status")["counts"]["running"] == 0 and other.call("member.list") == []
        assert other.refused("import", path=str(out)).code == "CONFLICT"
        if interruption == "a stop":
            other.process.terminate()
            assert other.process.wait(30) == 0 and importing.exception()
            other.client.close()
            other.start()
        else:
            other.call("task.add", text="meanwhile", no_repo=True)
            assert importing.exception().code == "CONFLICT" and len(other.call("task.list")) == 1
    assert other.call("member.list") == [] and not (other.home / "vivad.importing").exists()


def test_an_export_of_a_later_schema_is_refused(viva, other):
    manifest = Path(viva.call("export")["path"], "manifest.json")
    about = json.loads(manifest.read_bytes())
    assert about.pop("_check") and about["schema"] == VERSION
    manifest.unlink()
    write_lines(manifest, [about | {"schema": VERSION + 1}])
    assert "Upgrade" in other.start().refused("import", path=str(manifest.parent)).hint


def test_only_listed_columns_hold_json_that_is_no_object_or_list():
    """An import tells JSON by its value, so a bare string would come back without its quotes."""

    def nests(kind):
        if isinstance(kind, inspect.Metadata):
            return nests(kind.type)
        if isinstance(kind, inspect.UnionType):
            return all(map(nests, kind.types))
        return isinstance(kind, inspect.NoneType | inspect.StructType | inspect.DictType | inspect.CollectionType)

    assert Execution in Record.__subclasses__()
    for record in Record.__subclasses__():
        for field in inspect.type_info(record).fields:
            assert field.name not in json_columns(record) or nests(field.type), (record, field.name)


def damage(chance, lines):
    """Spoil one line in place, and return its number."""
    at = chance.randrange(len(lines))
    line, spot = lines[at], chance.randrange(len(lines[at]) - 1)
    match chance.randrange(6):
        case 0:
            lines[at] = line[:spot] + bytes([line[spot] ^ 1 << chance.randrange(7)]) + line[spot + 1 :]
        case 1:
            lines[at:] = [line[:spot]] if spot else []
        case 2:
            del lines[at]
        case 3:
            lines.insert(at, line)
            at += 1
        case 4:
            lines[at] = chance.choice([b"[]\n", b"{}\n", b"\xff\xfe\n", b"null\n", b'{"a":' * 100_000 + b"\n"])
        case 5:
            lines[at] = line[:spot] + b"\0" * 8 + line[spot:]
    return at + 1


def test_a_damaged_export_is_refused_whole_with_file_and_line(viva, other, repo, tmp_path):
    fill(viva, repo)
    out, chance = tmp_path / "out", random.Random(7)
    viva.call("export", path=str(out))
    files = sorted(path for path in (*out.glob("records/*"), out / "manifest.json") if path.stat().st_size)
    journal = other.start().call("events")

    for _ in range(50):
        path = chance.choice(files)
        whole = path.read_bytes()
        lines = whole.splitlines(keepends=True)
        number = damage(chance, lines)
        path.write_bytes(b"".join(lines))
        refusal = other.refused("import", path=str(out))
        assert refusal.code == "INVALID" and refusal.message.startswith(f"{path}:{number}: "), refusal.message
        path.write_bytes(whole)

    # With checksums that fit, a record must still be one that the daemon can use.
    for table, change in [
        ("members", {"tools": "all"}),
        ("members", {"extra": 1}),
        ("executions", {"id": "../x"}),
        ("executions", {"member_id": "mnobody"}),
        ("knowledge", {"provenance": ""}),
        ("knowledge", {"owner": "team"}),
        ("skill_files", {"path": "../../out"}),
        ("skill_sets", {"weight": "heavy"}),
        ("events", {"actor": 3}),
        ("events", {"seq": 2**63}),
        ("catalog", {"entry": {"id": "own", "tool": 3}}),
    ]:
        path = out / "records" / f"{table}.jsonl"
        shutil.move(path, tmp_path / "whole")
        rows = [json.loads(line) for line in (tmp_path / "whole").read_bytes().splitlines()]
        rows[0] |= change
        write_lines(path, ({name: value for name, value in row.items() if name != "_check"} for row in rows))
        assert other.refused("import", path=str(out)).message.startswith(f"{path}:1: "), change
        shutil.move(tmp_path / "whole", path)

    assert other.call("member.list") == [] and other.call("events") == journal
    assert not other.call("status")["daemon"]["paused"] and not list(other.home.glob("config/*"))
    for path in files:  # as a copy through Windows may leave them
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    other.ctl("import", out)
    other.client.close()  # the daemon has started afresh
    assert other.call("knowledge.list") == viva.call("knowledge.list")


def test_own_failures_providers_and_attachments_travel_and_attachments_expire(viva, other, tmp_path):
    own = {
        "failures": {"id": "mine", "reason": "overloaded", "words": ["忙不过来"]},
        "providers": {"id": "mine", "tool": "claude", "url": "https://relay.example"},
    }
    for kind, entry in own.items():
        (viva.home / f"config/{kind}.json").write_text(json.dumps({kind: [entry]}))
    files = {"截图.png": b"\xff\0", "notes": f"key {TOKEN}".encode(), "weekly": b"w", "done": b"d"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    shot, notes, weekly, done = (str(tmp_path / name) for name in files)
    task = viva.call("task.add", text="Look", no_repo=True, attach=[shot, notes])["id"]
    viva.call("task.close", id=viva.call("task.add", text="Done", no_repo=True, attach=[done, shot])["id"])
    viva.call("schedule.add", name="weekly", text="true", to="dev", no_repo=True, every="7d", attach=[weekly])
    out = tmp_path / "out"
    assert viva.json("export", out)["masked"] == {"attachments": 1}
    assert TOKEN.encode() not in everything_in(out)

    (copy := next(out.glob("attachments/*/done"))).write_bytes(b"x")
    assert "done is missing or changed" in other.ctl("import", out, code=None).stderr
    copy.write_bytes(b"d")
    other.ctl("import", out)
    for kind, entry in own.items():
        (found,) = json.loads((other.home / f"config/{kind}.json").read_text())[kind]
        assert found.items() >= entry.items()
    assert Path(other.call("task.show", id=task)["attachments"][0]).read_bytes() == files["截图.png"]
    schedule = json.dumps(other.call("schedule.show", id="weekly"))
    assert f"{other.home}/attachments/" in schedule and str(viva.home) not in schedule

    other.call("config.set", key="log_retention", value="1s")
    until(lambda: {each.name for each in matching(other.home, "attachments/*/*")} == {"截图.png", "notes", "weekly"})
