from vivactl.derive import prints
from vivactl.executions import print_executions
from vivactl.text import say
from vivad.model.language import names, tr
from vivad.protocol.execution import STOP, ExecutionView, Stopped


@prints(STOP)
def command(result: Stopped) -> None:
    if isinstance(result, list):
        if result:
            print_executions(result)
        say(tr("Stopped: {runs}. The queue is now empty.", runs=len(result) or tr("none")))
        _warn_if_silent(result)
    elif result.stopped or result.cancelled:
        runs = names(result.stopped) or tr("none")
        say(tr("Stopped: {runs}. Taken off the queue: {n}.", runs=runs, n=len(result.cancelled)))
        _warn_if_silent([result] if isinstance(result, ExecutionView) else [])
    else:
        say(tr("Nothing of it was running or queued."))


def _warn_if_silent(executions: list[ExecutionView]) -> None:
    for each in executions:
        if each.silent_since and not each.settled:
            say(
                tr("{machine} is out of reach, so {id} goes on until it is back.", machine=each.machine, id=each.id),
                "yellow",
            )
