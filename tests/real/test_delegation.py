import re

from support.harness import git


def task_in(request):
    """The subtask that the coordinator's first call made."""
    return re.search(r'"task_id": "(\w+)"', str(request.results[0]))[1]


def test_claude_has_codex_commit_and_pi_review_over_mcp(team, stopped, repo):
    viva, (lead, developer, reviewer) = stopped, team(claude="coordinator", codex="developer", pi="reviewer")
    viva.call("config.set", key="max_running", value="1")
    waits = [lambda request: {"tool": "mcp__viva__wait", "args": {"id": task_in(request), "seconds": 50}}] * 2
    lead.play(
        {"tool": "mcp__viva__run", "args": {"text": "Add tea.", "to": "codex"}},
        *waits,
        lambda request: {"tool": "mcp__viva__dispatch", "args": {"task": task_in(request), "to": "pi"}},
        *waits,
        final="Added and reviewed.",
        awaiting="ask",
    )
    developer.play({"shell": "echo tea > tea.txt && git add . && git commit -qm 'Add tea'"}, final="Tea is added.")
    conclusion = {"tool": "review_pass", "args": {"text": "Good tea."}}
    reviewer.play(
        {"shell": "git log -1 --format=%s; cat tea.txt"}, conclusion, final="The tea is good.", awaiting="ask"
    )

    top = viva.finish("Get tea added and reviewed.", "claude", repo, allow=["create_task", "dispatch"])

    assert (top["success"], top["summary"]) == (True, "Added and reviewed."), top
    assert "Tea is added." in str(lead.last.results[2]) and "The tea is good." in str(lead.last.results[5])
    assert reviewer.last.results[0] == "Add tea\ntea\n"
    assert "mcp__viva__run" not in reviewer.last.tools and "mcp__viva__ask" in reviewer.last.tools
    review, work, _ = viva.call("executions")
    assert viva.call("task.show", id=work["task_id"])["result"]["review"] == "pass"
    assert [(run["tool"], run["work_location"]["mode"], run["success"]) for run in (work, review)] == [
        ("codex", "write", True),
        ("pi", "read_only", True),
    ]
    assert git(repo, "log", "--format=%s", f"main..{work['work_location']['branch']}") == "Add tea"

    asked = {"kind": "worker", "id": top["id"], "grant_id": top["authority"]["grant_id"]}
    started = viva.events("execution.started")
    assert [event["execution_id"] for event in started] == [top["id"], work["id"], review["id"]]
    assert [event["data"]["request"] for event in started[1:]] == [asked, asked]
    assert [event["execution_id"] for event in viva.events("execution.finished")] == [
        work["id"],
        review["id"],
        top["id"],
    ]
    assert [event["actor"]["id"] for event in viva.events("task.created")][1:] == [top["id"]]
    assert len(viva.events("grant.issued")) == 1 and not viva.events("authority.refused")
