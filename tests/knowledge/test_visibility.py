"""Against a model of the domain's table, over a seeded world, through every way that a run can read."""

import asyncio
import random
import re
from contextlib import suppress

import pytest
from mcp import Client, StdioServerParameters

from support.harness import make_repository
from support.knowledge import add, claude_transcript, ids, inside
from vivactl.client import Refusal

MEMBERS = ("dev", "ada", "小李")
KINDS = ("personal_memory", "self_model_candidate", "project_knowledge", "team_knowledge", "skill", "principle")
DOMAINS = (None, None, "web", "data")


def populate(viva, chance, projects):
    """Each entry's facts, by the marker in its text."""
    world = {}
    for number in range(60):
        marker, kind = f"mark{number}z", chance.choice(KINDS)
        member = chance.choice(MEMBERS) if kind in (*KINDS[:2], "principle") else None
        project = chance.choice(projects) if kind == "project_knowledge" else None
        domain = None if kind == "principle" else chance.choice(DOMAINS)
        if kind == "principle":
            id = viva.call("principle.add", member=member, text=f"widget {marker}")["id"]
        else:
            id = add(viva, f"widget {marker}", kind=kind, member=member, project=project, domain=domain)
        if not (active := chance.random() < 0.8):
            viva.call("knowledge.retract", id=id, reason="wrong")
        world[marker] = {"id": id, "kind": kind, "member": member, "project": project, "domain": domain, "on": active}
    return world


def markers(*values):
    return set(re.findall(r"mark\d+z", repr(values)))


def attempt(run, command, **args):
    with suppress(Refusal):
        return run.call(command, **args)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_run_sees_exactly_what_its_member_and_project_may(viva, tmp_path, seed):
    chance = random.Random(seed)
    for name in MEMBERS[1:]:
        viva.member(name)
    repositories = {name: make_repository(tmp_path / name) for name in ("shop", "blog")}
    for path in repositories.values():
        viva.call("repo.add", path=str(path))
    world = populate(viva, chance, list(repositories))
    sessions = {}
    for number, name in enumerate(MEMBERS):
        path = claude_transcript(tmp_path / f"{number}.jsonl", str(number), f"gadget of {name}")
        sessions[name] = viva.call("session.import", member=name, paths=[str(path)])[0]["id"]

    for member in MEMBERS * 2:
        project, domain = chance.choice([None, *repositories]), chance.choice(DOMAINS)
        seen = {
            marker
            for marker, entry in world.items()
            if entry["on"] and entry["member"] in (None, member) and entry["project"] in (None, project)
        }
        rules = {marker for marker in seen if world[marker]["kind"] == "principle"}
        engaged = {marker for marker in seen if domain is None or world[marker]["domain"] in (None, domain)}
        with inside(viva, "widget", member, repo=repositories.get(project), mode="read_only", domain=domain) as run:
            files = [path.read_text() for path in run.files.rglob("*.md")]
            assert rules < markers(run.brief) <= markers(files) <= engaged
            assert markers(run.call("knowledge.search", words="widget", limit=100)) == engaged - rules
            assert markers(run.call("knowledge.list")) == seen - rules
            assert markers(run.call("principle.list")) == rules
            assert markers([attempt(run, "knowledge.show", id=entry["id"]) for entry in world.values()]) == seen
            hidden = [entry["id"] for marker, entry in world.items() if marker not in seen]
            assert not any(attempt(run, "knowledge.used", id=id) for id in hidden)
            correction = {"body": "b", "provenance": "p", "reason": "r"}
            assert not any(attempt(run, "knowledge.supersede", id=id, **correction) for id in hidden)
            widened = [
                *(attempt(run, "engage", project=name, domain="") for name in repositories),
                *(attempt(run, "knowledge.list", project=name) for name in repositories),
                *(
                    attempt(run, command, member=name)
                    for name in MEMBERS
                    for command in ("knowledge.list", "skill.list")
                ),
                *(attempt(run, "principle.list", member=name) for name in MEMBERS),
                *(attempt(run, "knowledge.list", status=status) for status in ("retracted", "proposed")),
                run.call("events"),
                [path.read_text() for path in run.files.rglob("*.md")],
            ]
            assert markers(widened) <= seen
            assert ids(run.call("session.search", words="gadget")) == [sessions[member]]
            assert {each["member"] for each in run.call("session.list")} == {member}
            assert [name for name, id in sessions.items() if attempt(run, "session.show", id=id)] == [member]


def test_the_sandbox_keeps_a_run_from_the_store_and_from_other_briefs(viva):
    viva.member("ada")
    add(viva, "mark1z", kind="personal_memory", member="ada")
    with inside(viva, "anything", "ada") as other:
        assert "mark1z" in other.brief
        add(other, "mark2z", kind="personal_memory")
        task = viva.call("show", id=other.id)["task_id"]
        prompt = f"vivactl events; vivactl show {other.id} --json; grep -ra 'mark[0-9]z' {viva.home}; echo looked"
        run = viva.wait(viva.call("dispatch", task=task, to="dev", mode="read_only", prompt=prompt))
    assert "looked" in viva.output(run["id"]) and not markers(viva.output(run["id"]))


def test_mcp_shows_a_run_the_same(viva):
    viva.member("ada")
    hers = add(viva, "widget mark1z", kind="personal_memory", member="ada")
    add(viva, "widget mark2z", kind="personal_memory", member="dev")

    async def ask(run):
        async with Client(
            StdioServerParameters(command=str(run.files / "vivactl"), args=["mcp", "--json"], env={})
        ) as client:
            tools = {tool.name for tool in (await client.list_tools()).tools}
            assert {"knowledge_add", "knowledge_used", "engage"} <= tools and "knowledge_accept" not in tools
            calls = {"knowledge_search": {"words": "widget"}, "knowledge_show": {"id": hers}}
            return [(await client.call_tool(tool, arguments)).content for tool, arguments in calls.items()]

    with inside(viva, "anything") as run:
        assert markers(asyncio.run(ask(run))) == {"mark2z"}
