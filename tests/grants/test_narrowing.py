"""Authority never widens, over random sequences of issue, delegate, spend and revoke through the real daemon."""

from contextlib import suppress

from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from support.puppet import IDLE, Puppet
from vivactl.client import Refusal

MEMBERS = ["a", "b", "c"]
ACTIONS = ["dispatch", "stop", "delegate", "create_task"]
index, member, mode = st.integers(0, 50), st.sampled_from(MEMBERS), st.sampled_from(["read_only", "write"])
terms = st.fixed_dictionaries(
    {
        "actions": st.just(ACTIONS) | st.lists(st.sampled_from(ACTIONS), min_size=1, unique=True),
        "mode": mode,
        "max_runs": st.none() | st.integers(0, 4),
        "max_cost": st.none() | st.sampled_from([1, 5]),
        "expires": st.none() | st.sampled_from(["1h", "2h"]),
    }
)


def pick(items, number):
    return items[number % len(items)]


def test_authority_never_widens(viva):
    for name in MEMBERS:
        viva.member(name)
    viva.call("config.set", key="max_running", value=100)
    seen = {"delegated": 0, "spent": 0, "refused": 0}

    class Team(RuleBasedStateMachine):
        @initialize(terms=terms)
        def begin(self, terms):
            self.root, self.outside = (viva.call("task.add", text=IDLE, no_repo=True)["id"] for _ in range(2))
            viva.call("grant.issue", to="a", task=self.root, **terms | {"actions": ACTIONS})
            self.runs = [Puppet(viva, viva.call("dispatch", task=self.root, to=name)) for name in MEMBERS]
            self.tasks, self.revoked, self.known = [self.root, self.outside], {}, {}
            self.made_with = dict.fromkeys(self.tasks)
            self.start = viva.events("task.created")[-1]["seq"]

        def grants(self):
            newest = viva.call("grant.list", limit=len(self.known) + 3)  # a step adds one at most
            self.known = {grant["id"]: grant for grant in newest if grant["task_id"] in self.tasks}
            return self.known

        def attempt(self, run, command, **args):
            try:
                return pick(self.runs, run).call(command, **args)
            except Refusal as refusal:
                assert refusal.code == "FORBIDDEN", refusal.message
                seen["refused"] += 1

        @rule(to=member, task=index, terms=terms)
        def issue(self, to, task, terms):
            viva.call("grant.issue", to=to, task=pick(self.tasks, task), **terms)

        @rule(run=index, to=member, task=index, terms=terms)
        def delegate(self, run, to, task, terms):
            seen["delegated"] += bool(self.attempt(run, "grant.issue", to=to, task=pick(self.tasks, task), **terms))

        @rule(run=index)
        def create_task(self, run):
            if task := self.attempt(run, "task.add", text=IDLE):
                self.tasks.append(task["id"])
                self.made_with[task["id"]] = viva.call("task.show", id=task["id"])["grant_id"]

        @rule(run=index, to=member, task=index, mode=mode, queued=st.booleans())
        def spend(self, run, to, task, mode, queued):
            later = "in 1h" if queued else None
            answer = self.attempt(run, "dispatch", to=to, task=pick(self.tasks, task), mode=mode, not_before=later)
            seen["spent"] += bool(answer)
            if answer and answer["execution_id"]:
                self.runs.append(Puppet(viva, answer))

        @rule(grant=index)
        def revoke(self, grant):
            id = pick(list(self.grants()), grant)
            viva.call("grant.revoke", id=id)
            self.revoked.setdefault(id, viva.call("events", limit=1)[0]["seq"])

        @invariant()
        def nothing_is_wider_than_its_source(self):
            grants = self.grants()

            def line(id):
                return [id, *line(grants[id]["delegated_from"])] if id else []

            def covers(grant, task):
                return task == grant["task_id"] or (
                    "create_task" in grant["actions"] and grant["id"] in line(self.made_with[task])
                )

            for grant in grants.values():
                assert (grant["source"]["kind"] == "worker") == bool(grant["delegated_from"])
                for above in map(grants.get, line(grant["delegated_from"])):
                    assert "delegate" in above["actions"]
                    assert set(grant["actions"]) <= set(above["actions"])
                    assert above["mode_max"] in ("write", grant["mode_max"])
                    assert covers(above, grant["task_id"])
                    assert grant["revoked_at"] or not above["revoked_at"]
                    for limit in ("max_runs", "max_cost", "expires_at"):
                        assert above[limit] is None or grant[limit] <= above[limit]
            spent = dict.fromkeys(grants, 0)
            for event in viva.events("dispatch.queued", after=self.start):
                request = event["data"]["request"]
                assert (request["kind"] == "worker") == bool(request["grant_id"])
                for grant in map(grants.get, line(request["grant_id"])):
                    spent[grant["id"]] += 1
                    assert spent[grant["id"]] <= grant["max_runs"]
                    assert "dispatch" in grant["actions"]
                    assert grant["mode_max"] in ("write", event["data"]["mode"])
                    assert covers(grant, event["task_id"])
                    assert event["seq"] <= self.revoked.get(grant["id"], event["seq"])
            assert not any(grants[each["request"]["grant_id"]]["revoked_at"] for each in viva.call("queue.list"))

        def teardown(self):
            with suppress(Refusal):
                viva.call("stop", all=True)

    options = settings(max_examples=15, stateful_step_count=40, deadline=None, suppress_health_check=list(HealthCheck))
    run_state_machine_as_test(seed(7)(Team), settings=settings(options, database=None))
    assert min(seen.values()) >= 5, seen
