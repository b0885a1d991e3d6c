from vivactl.derive import shown, takes, usage
from vivactl.executions import print_execution, print_executions
from vivactl.text import say
from vivactl.waiting import wait_for
from vivad.protocol.execution import ExecutionView
from vivad.protocol.wait import Ended, Tally, Wait


def _print(result: ExecutionView | Tally) -> None:
    if isinstance(result, ExecutionView):
        return print_execution(result)
    say(f"All done. Runs: {result.count}{'' if result.success else ', and not all succeeded'}.")
    for each in result.did_not_run:
        say(f"Task {each.task_id} did not run: {each.reason}", "red")
    return print_executions(result.executions) if result.executions else None


@shown(_print, lambda result: result.success)
@takes(Wait, without=("seconds", "since", "dispatch"))
def command(args: Wait) -> ExecutionView | Tally:
    """Wait for work to end. Exits 0 only if it succeeded; --all judges all runs since the daemon was last idle."""
    if args.all == (args.id is not None):
        raise usage("give an id, or --all")
    answer = wait_for(args)
    return answer.execution if isinstance(answer, Ended) else answer
