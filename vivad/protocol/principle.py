"""A member's working rules."""

from typing import Annotated

from vivad.model.knowledge import Body, Remark
from vivad.model.options import about
from vivad.protocol.command import Command, cli
from vivad.protocol.knowledge import EntryView, ListedEntry, Whose


class NewPrinciple(Whose):
    text: Annotated[Body, about("The rule."), cli(positional=True, stdin=True)]
    provenance: Annotated[Remark | None, about("What led to it. A run must say.")] = None
    team: Annotated[bool, about("For every member, present and future.")] = False


ADD = Command(
    "principle.add",
    NewPrinciple,
    EntryView,
    "Give a member, or the team, a rule for all briefs. From inside a run it is a proposal to the owner.",
    needs="anyone",
    changes=True,
    details="It is in every brief, whatever the task, budget or engagement. One that the member has is refused.",
)
LIST = Command("principle.list", Whose, list[ListedEntry], "List the principles in force.", needs="anyone")
