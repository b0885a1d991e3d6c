from vivactl.derive import prints
from vivactl.text import say
from vivad.model.flag_words import flag_line, hold_lines
from vivad.protocol.approve import APPROVE, Approved


@prints(APPROVE)
def command(approved: list[Approved]) -> None:
    for each in approved:
        say(f"Approved {each.task_id} at {', '.join(commit[:10] for commit in each.commits)}: {each.title}")
        for flag in each.flags:
            say(f"  despite {flag_line(flag)}", "dim")
        for line in hold_lines(each.task_id, each.result):
            say(f"  Still held by {line}", "yellow")
