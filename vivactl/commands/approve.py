from vivactl.derive import prints
from vivactl.text import say
from vivad.model.flag_words import flag_line, hold_lines
from vivad.model.language import names, tr
from vivad.protocol.approve import APPROVE, Approved


@prints(APPROVE)
def command(approved: list[Approved]) -> None:
    for each in approved:
        commits = names(commit[:10] for commit in each.commits)
        say(tr("Approved {id} at {commits}: {title}", id=each.task_id, commits=commits, title=each.title))
        for flag in each.flags:
            say("  " + tr("despite {flag}", flag=flag_line(flag)), "dim")
        for line in hold_lines(each.task_id, each.result):
            say("  " + tr("Still held by {cause}", cause=line), "yellow")
