import pytest

from support.harness import make_repository
from support.knowledge import Inside, add, inside
from vivactl.client import Refusal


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
        started = viva.call("dispatch", task=task, to=member, mode="read_only", prompt="exec sleep 100")
        run = Inside(viva, started["execution_id"])
        asked = [run.call(command, id=failed["id"]) for command in ("show", "why", "logs", "wait")]
        asked += [run.call("logs", id=done["id"], raw=True), run.call("task.show", id=task)]
        heard = [run.brief, *map(repr, asked), repr(run.call("events")), repr(run.call("executions"))]
        run.client.close()
        viva.call("stop", id=run.id)
        return heard

    assert all("HERS second" in text for text in heard_by("ada"))
    for text in heard_by("dev"):
        assert "HERS" not in text and "THEIRS alone" in text and "OURS in common" in text

    viva.wait(viva.call("dispatch", task=task, to="ada", mode="read_only", prompt="echoing"))
    with inside(viva, "next", repo=make_repository(tmp_path / "another"), mode="read_only", after=[task]) as run:
        builds_on = run.brief[run.brief.index("## Work that this builds on") :]
        assert "[private]" in builds_on and "HERS" not in run.brief and "THEIRS" not in run.brief


def test_a_terminal_is_its_members_own(viva):
    viva.program("pi", "echo onscreen")
    viva.member("ada", engine="pi")
    hers = viva.finish("talk", "ada", interactive=True)
    started = viva.call("dispatch", task=hers["task_id"], to="dev", prompt="exec sleep 100")
    run = Inside(viva, started["execution_id"])
    with pytest.raises(Refusal, match="terminal is private"):
        run.call("logs", id=hers["id"])
    run.client.close()
