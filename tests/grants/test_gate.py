"""One gate, closed by default."""

import json

from support.puppet import IDLE, Puppet
from vivad.model.options import OWNERS_OPTIONS
from vivad.protocol.table import declared_commands

# Opening a command to every execution is a decision, so it has to be made here as well.
OPEN_TO_EVERY_RUN = {
    *("github.issue", "github.pr", "github.ci"),
    *("commands", "show", "executions", "events", "logs", "wait", "queue.list", "task.list", "task.show"),
    *("member.list", "member.show", "grant.list", "grant.show", "ask", "unfinished", "review.pass", "review.changes"),
    *("why", "diff", "variants.compare"),
    *("engage", "knowledge.add", "knowledge.supersede", "knowledge.list", "knowledge.search", "knowledge.show"),
    *("knowledge.used", "principle.add", "principle.list", "skill.list"),
    *("session.list", "session.search", "session.show"),
}


def test_each_command_is_refused_without_its_authority(viva):
    run = Puppet(viva, viva.run(IDLE))
    assert {each["name"] for each in run.call("commands")} == OPEN_TO_EVERY_RUN
    guarded = sorted(declared_commands().keys() - OPEN_TO_EVERY_RUN)
    for name in guarded:
        run.forbidden(name)
    refusals = viva.events("authority.refused")
    assert [event["data"]["attempted"]["command"] for event in refusals] == guarded[:100]
    assert {(event["execution_id"], event["actor"]["kind"]) for event in refusals} == {(run.id, "worker")}

    actions = {"dispatch", "stop", "delegate", "create_task"}
    for missing in actions:
        holder = Puppet(viva, viva.run(IDLE, allow=sorted(actions - {missing})))
        for name in guarded:
            if declared_commands()[name].needs in ("owner", missing):
                holder.forbidden(name)
        offered = {each["name"] for each in holder.call("commands")}
        assert ("run" in offered) == (missing not in ("dispatch", "create_task"))
        viva.call("stop", id=holder.id)


def test_a_run_reads_only_its_own_task(viva):
    other = viva.finish("echo private", allow=["stop"])
    run = Puppet(viva, viva.run(IDLE))
    for command in ("show", "logs", "wait"):
        run.forbidden(command, id=other["id"])
    run.forbidden("task.show", id=other["task_id"])
    run.forbidden("events", task=other["task_id"])
    run.forbidden("grant.show", id=other["authority"]["grant_id"])
    assert [each["id"] for each in run.call("executions")] == [run.id]
    assert [each["id"] for each in run.call("task.list")] == [run.task]
    assert {event["task_id"] for event in run.call("events")} == {run.task}
    assert run.call("grant.list") == []
    for _ in range(110):
        run.forbidden("status")
    assert len(viva.events("authority.refused")) == 100
    assert viva.restart().call("show", id=run.id)["refusals"] == 116
    run.forbidden("status")


def test_options_that_widen_are_the_owners(viva):
    run = Puppet(viva, viva.run(IDLE, allow=["dispatch", "create_task"]))
    assert {"allow_write", "allow_socket", "pass_env", "no_sandbox", "priority", "interactive"} <= OWNERS_OPTIONS
    for option in OWNERS_OPTIONS:
        assert option in run.forbidden("run", text="true", to="dev", **{option: True})
    assert "no_sandbox" in run.forbidden("run.batch", runs=[{"text": "true", "to": "dev", "no-sandbox": True}])
    assert "not a repository" in run.forbidden("run", text="true", to="dev", repo=[str(viva.root)])
    assert viva.call("status")["counts"]["open_tasks"] == 1


def test_questions_and_unfinished_notes(viva):
    done = viva.finish('vivactl ask "用哪个数据库？" && vivactl unfinished "the migration"')
    assert (done["status"], done["attention"], done["success"]) == ("completed", ["question"], False)
    assert "用哪个数据库？" in viva.ctl("status").stdout
    answered = viva.json("continue", done["id"], 'cat "$VIVA_BRIEF"', "--wait")
    assert all(text in viva.output(answered["id"]) for text in ("用哪个数据库？", "- the migration"))
    assert viva.call("status")["attention"] == []
    assert json.loads(viva.ctl("ask", "hello", "--json", code=1).stdout)["error"]["code"] == "INVALID"
