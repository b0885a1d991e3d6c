"""The screen for members: what each knows, carries and has done."""

import asyncio

from vivactl.client import Record
from vivactl.text import when
from vivactl.workbench import housekeeping
from vivactl.workbench.bench import Bench
from vivactl.workbench.browser import Page, Verb
from vivactl.workbench.dialogs import Section
from vivactl.workbench.lines import age
from vivactl.workbench.rows import Row, plain_row
from vivactl.workbench.starting import new_task
from vivad.model.language import colon, english, marked, retold, tr, width
from vivad.protocol import knowledge, principle, skill
from vivad.protocol import member as members
from vivad.protocol.member import MemberView

_MOMENTS = (  # the usual ones in a member's history
    english("added"),
    english("renamed"),
    english("role changed"),
    english("engine changed"),
    english("knowledge added"),
    english("knowledge proposed"),
    english("knowledge accepted"),
    english("knowledge rejected"),
)


async def _members(bench: Bench) -> list[Row]:
    return [plain_row(each.id, each, each.name, each.role) for each in await bench.ask(members.LIST)]


async def _member(bench: Bench, member: MemberView) -> list[Section]:
    name = member.name
    history, entries, principles, skills = await asyncio.gather(
        bench.ask(members.HISTORY, members.History(name, 30)),
        bench.ask(knowledge.LIST, knowledge.Listing(member=name)),
        bench.ask(principle.LIST, knowledge.Whose(member=name)),
        bench.ask(skill.LIST, knowledge.Whose(member=name)),
    )
    known = [each for each in entries if each.kind != "principle"]
    since = when(member.created_at)
    about = tr("{role}, thinks with {engine}, since {time}", role=member.role, engine=member.engine, time=since)
    return [
        (name, [about, member.notes]),
        (tr("Principles"), [f"• {each.title}" for each in principles]),
        (tr("Knowledge"), [f"• {each.title}: {each.body[:300]}" for each in known] or tr("None yet.")),
        (tr("Skills"), [f"• {each.name}: {each.description}" for each in skills if not each.forgotten]),
        (tr("History"), [_moment(each) for each in reversed(history)]),
    ]


def _moment(moment: Record) -> str:
    what = moment["type"].removeprefix("member.").replace(".", " ").replace("_", " ")
    what, _, text = moment["text"].partition(": ") if what == "episode" else (what, "", moment["text"])
    ago, text = age(moment["at"]), colon(retold(what), text)
    return f"{' ' * (4 - width(ago))}{ago}  {text}"


MEMBERS = Page(
    marked("Members"),
    marked("No members yet. Run `vivactl init`, or `vivactl member add`."),
    _members,
    _member,
    [
        Verb("n", marked("new task"), lambda bench, member: new_task(bench, None, member.name)),
        Verb("p", marked("principle"), housekeeping.add_principle),
        Verb("s", marked("session"), housekeeping.resume_session, leaves=True),
        Verb("r", marked("rename"), housekeeping.rename),
        Verb("x", marked("retire"), housekeeping.retire),
    ],
)
