from vivactl.derive import shown, takes, usage
from vivactl.executions import print_execution, print_executions
from vivactl.text import say
from vivactl.waiting import wait_for
from vivad.model.flag_words import hold_lines
from vivad.model.language import retold, tr
from vivad.model.task_result import TaskResult
from vivad.protocol.command import reply_from
from vivad.protocol.execution import ExecutionView
from vivad.protocol.wait import Ended, Tally, Wait


class Awaited(ExecutionView):
    task_result: TaskResult | None


def _print(result: Awaited | Tally) -> None:
    if isinstance(result, Awaited):
        print_execution(result)
        if found := result.task_result:
            say(tr("The task's result: {state}.", state=retold(found.state.replace("_", " "))))
            for line in hold_lines(result.task_id, found):
                say(tr("Held by {cause}", cause=line), "yellow")
        return None
    if result.success:
        say(tr("All done. Runs: {n}.", n=result.count))
    else:
        say(tr("All done. Runs: {n}, and not all succeeded.", n=result.count))
    for each in result.did_not_run:
        say(tr("Task {id} did not run: {why}", id=each.task_id, why=retold(each.reason)), "red")
    for id in result.held:
        say(tr("Task {id} is held: vivactl why {id}", id=id), "yellow")
    for id in result.unfinished:
        say(tr("Task {id} needs you: vivactl why {id}", id=id), "yellow")
    return print_executions(result.executions) if result.executions else None


def _succeeded(it: Awaited | Tally) -> bool:
    result = it.task_result if isinstance(it, Awaited) else None
    return result.succeeded and result.state != "held" if result else it.success


@shown(_print, _succeeded)
@takes(Wait, without=("seconds", "since", "dispatch"))
def command(args: Wait) -> Awaited | Tally:
    """Wait for work to end. Exits 0 only if it succeeded and is not held; --all judges all since it was last idle.

    For a task it exits with 0 if the result is `ready`, `merged` or `nothing`. Like --wait, it also waits for the
    continuations that Viva makes itself.

    A run that waits, or has handed out unfinished work, takes no slot of max_running, so its children cannot starve. A
    wait that could never end is refused: one on itself, in a circle, on a writer that needs the waiter's own worktree,
    or on work that is --after a task that failed. --all does not wait for such work: it lists the task, and exits with
    1.
    """
    if args.all == (args.id is not None):
        raise usage("give an id, or --all")
    answer = wait_for(args)
    return reply_from(Awaited, answer.execution, task_result=answer.result) if isinstance(answer, Ended) else answer
