from vivactl.derive import prints
from vivactl.executions import print_executions
from vivactl.text import say
from vivad.protocol.execution import STOP, ExecutionView, Stopped


@prints(STOP)
def command(result: Stopped) -> None:
    if isinstance(result, list):
        if result:
            print_executions(result)
        say(f"Stopped: {len(result) or 'none'}. The queue is now empty.")
        _warn_if_silent(result)
    elif result.stopped or result.cancelled:
        say(f"Stopped: {', '.join(result.stopped) or 'none'}. Taken off the queue: {len(result.cancelled)}.")
        _warn_if_silent([result] if isinstance(result, ExecutionView) else [])
    else:
        say("Nothing of it was running or queued.")


def _warn_if_silent(executions: list[ExecutionView]) -> None:
    for each in executions:
        if each.silent_since and not each.settled:
            say(f"{each.machine} is out of reach, so {each.id} goes on until it is back.", "yellow")
