from textwrap import indent

from vivactl.derive import prints
from vivactl.text import say
from vivad.protocol.why import WHY, Answer


@prints(WHY)
def command(answer: Answer) -> None:
    say(answer.why, "bold")
    for detail in answer.details:
        first, _, quoted = detail.partition("\n")
        say(f"  {first}\n{indent(quoted, '    ')}".rstrip())
    for step in answer.next:
        say(f"→ {step}", "cyan")
