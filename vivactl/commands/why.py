from textwrap import indent

from vivactl.client import ask
from vivactl.derive import prints
from vivactl.text import say
from vivad.model.language import retold, spoken
from vivad.protocol.command import OneRun
from vivad.protocol.execution import SHOW
from vivad.protocol.why import ASKS, WHY, Answer


@prints(WHY)
def command(answer: Answer) -> None:
    # A question is among the details, and is in the agent's own words.
    question = ask(SHOW, OneRun(answer.id)).question if spoken() != "en" and ASKS in answer.why else None
    say(retold(answer.why), "bold")
    for detail in answer.details:
        first, _, quoted = detail.partition("\n")
        say(f"  {first if detail == question else retold(first)}\n{indent(quoted, '    ')}".rstrip())
    for step in answer.next:
        say(f"→ {retold(step)}", "cyan")
