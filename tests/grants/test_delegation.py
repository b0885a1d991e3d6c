"""Members directing members, with real runs."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from support.harness import git, until
from support.puppet import IDLE, Puppet
from vivactl.client import Refusal

EVERYTHING = ["create_task", "dispatch", "stop", "delegate"]
SPANS = ["1s", "3s", "15s"]  # for a step that must beat a clock: a slow machine gets another try, with more time


def lead(viva, text=IDLE, allow=EVERYTHING, **options):
    if not any(member["name"] == "lead" for member in viva.call("member.list")):
        viva.member("lead", "coordinator")
    return Puppet(viva, viva.run(text, "lead", allow=allow, **options))


def test_a_coordinator_splits_the_work_in_a_single_slot(viva, repo):
    viva.call("config.set", key="max_running", value=1)
    script = """
        for name in a b; do vivactl run "touch $name && git add . && git commit -qm $name" --to dev; done
        vivactl wait --all && grep -c 'You hold grant' "$VIVA_BRIEF"
    """
    boss = lead(viva, script, repo=repo)
    done = viva.wait(boss.id)
    assert done["success"], done["summary"]
    tree = viva.call("task.show", id=boss.task)
    children = [subtask["executions"][0] for subtask in tree["subtasks"]]
    asked = {"kind": "worker", "id": boss.id, "grant_id": done["authority"]["grant_id"]}
    assert [child["request"] for child in children] == [asked, asked]
    assert [git(repo, "log", "-1", "--format=%s", child["work_location"]["branch"]) for child in children] == ["a", "b"]
    assert (
        f"└─ {children[1]['id']} dev: completed, on grant {asked['grant_id']}"
        in viva.ctl("task", "show", boss.task).stdout
    )
    assert viva.call("grant.show", id=asked["grant_id"])["runs_used"] == 2


def test_a_limit_on_runs_holds_under_concurrent_requests_and_a_crash(viva):
    boss = lead(viva, max_runs=5)
    viva.call("queue.pause")

    def attempt(_):
        try:
            return boss.call("run", text="true", to="dev")["waiting"]
        except Refusal as refusal:
            return refusal.code

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(attempt, range(12))).count("FORBIDDEN") == 7
    viva.restart()
    assert "all of its 5 runs" in boss.forbidden("dispatch", task=boss.task, to="dev")
    assert len(viva.call("queue.list")) == len(viva.call("task.show", id=boss.task)["subtasks"]) == 5


def test_revocation_and_expiry_cascade_and_cancel_what_is_queued(viva):
    boss = lead(viva)
    child = Puppet(viva, boss.call("run", text=IDLE, to="dev", allow=["dispatch"]))
    viva.call("queue.pause")
    queued = child.call("dispatch", task=child.task, to="lead", prompt="true")
    root = viva.call("show", id=boss.id)["authority"]["grant_id"]
    viva.ctl("grant", "revoke", root)
    assert {grant["state"] for grant in viva.call("grant.list")} == {"revoked"}
    assert (viva.call("queue.list"), "revoked" in viva.call("task.show", id=queued["task_id"])["problem"]) == ([], True)
    assert "revoked" in child.forbidden("dispatch", task=child.task, to="lead")

    terms = {"to": "lead", "task": boss.task, "actions": ["dispatch"], "mode": "read_only"}
    lasting = viva.call("grant.issue", **terms)
    assert "read_only at most" in boss.forbidden("dispatch", task=boss.task, to="dev")
    viva.call("grant.revoke", id=lasting["id"])
    for span in SPANS[1:]:  # long enough to be left to the next daemon
        viva.call("grant.issue", **terms, expires=span)
        with suppress(Refusal):
            boss.call("dispatch", task=boss.task, to="dev", mode="read_only")
            break
    viva.restart()
    until(lambda: not viva.call("queue.list"))
    assert "expired" in viva.events("dispatch.cancelled")[-1]["data"]["reason"]
    boss.forbidden("dispatch", task=boss.task, to="dev", mode="read_only")


def test_a_grant_is_picked_by_its_holder_and_never_spent_by_the_owner(viva):
    viva.member("lead", "coordinator")
    task = viva.call("task.add", text=IDLE, no_repo=True)["id"]
    narrow, wide = (
        viva.json("grant", "issue", "--to", "lead", "--task", task, "--actions", "dispatch", "--mode", mode)["id"]
        for mode in ("read_only", "write")
    )
    assert viva.refused("dispatch", task=task, to="dev", grant=wide).code == "FORBIDDEN"
    boss = Puppet(viva, viva.call("dispatch", task=task, to="lead", grant=narrow))
    assert viva.call("show", id=boss.id)["request"] == {"kind": "user", "id": "owner", "grant_id": None}
    boss.forbidden("dispatch", task=task, to="dev", prompt="true")
    assert (
        viva.wait(boss.call("dispatch", task=task, to="dev", prompt="true", grant=wide))["request"]["grant_id"] == wide
    )
    assert [grant["runs_used"] for grant in viva.call("grant.list")] == [1, 0]


def test_stopping_a_coordinator_stops_the_work_under_it(viva):
    boss = lead(viva)
    child = Puppet(viva, boss.call("run", text=IDLE, to="dev", allow=["dispatch", "create_task", "stop"]))
    grandchild = Puppet(viva, child.call("run", text=IDLE, to="dev"))
    child.forbidden("stop", id=boss.id)
    child.forbidden("stop", id=child.id)
    queued = child.call("run", text="true", to="dev", not_before="in 1h")
    stopped = viva.call("stop", id=boss.id)
    assert (set(stopped["stopped"]), len(stopped["cancelled"])) == ({boss.id, child.id, grandchild.id}, 1)
    assert viva.call("executions", task=queued["task_id"]) == viva.call("status")["running"] == []

    boss = lead(viva)
    kept, ended = (Puppet(viva, boss.call("run", text=IDLE, to="dev")) for _ in range(2))
    assert boss.call("stop", id=ended.task)["stopped_by"] == boss.id
    viva.ctl("stop", boss.id, "--keep-children")
    assert [each["id"] for each in viva.call("status")["running"]] == [kept.id]


def test_a_timeout_ends_the_work_under_a_coordinator_too(viva):
    for span in SPANS:
        boss, child = lead(viva, timeout=span), None
        with suppress(Refusal):
            child = boss.call("run", text=IDLE, to="dev")["execution_id"]
        assert viva.wait(boss.id)["failure_reason"] == "timeout"
        if child and viva.wait(child)["pid"]:
            break
    assert boss.id in viva.wait(child)["detail"]


def test_a_wait_that_could_never_end_is_refused(viva, repo):
    boss = lead(viva, repo=repo, mode="write")
    assert "never end" in boss.refused("wait", id=boss.id).message
    reader = Puppet(viva, boss.call("dispatch", task=boss.task, to="dev", mode="read_only"))
    assert boss.call("wait", id=reader.id, seconds=0)["done"] is False
    with ThreadPoolExecutor() as pool:

        def first():
            with suppress(Refusal):  # when it came second
                return boss.call("wait", id=reader.id, seconds=50)

        def circular():
            try:
                return reader.call("wait", id=boss.id, seconds=0)["done"]
            except Refusal as refusal:
                return "never end" in refusal.message

        waiting = pool.submit(until, first)
        until(circular)
        viva.call("stop", id=reader.id)
        assert waiting.result()["execution"]["status"] == "stopped"
    assert viva.call("show", id=boss.id)["waited"] > 0
    assert boss.id in boss.call("dispatch", task=boss.task, to="dev")["waiting"]
    assert "never end" in boss.refused("wait", id=boss.task).message


def test_members_cannot_hand_work_back_and_forth_for_ever(viva):
    boss = lead(viva, 'vivactl dispatch --task "$VIVA_TASK" --to lead', allow=["dispatch"])
    assert "max_delegation_depth" in viva.wait(boss.task)["summary"]
    assert len(viva.call("executions")) == 5
