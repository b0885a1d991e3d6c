from vivactl.derive import prints
from vivactl.executions import print_executions
from vivactl.text import say
from vivad.protocol.execution import STOP, Stopped


@prints(STOP)
def command(result: Stopped) -> None:
    if isinstance(result, list):
        if result:
            print_executions(result)
        say(f"Stopped: {len(result) or 'none'}. The queue is now empty.")
    elif result.stopped or result.cancelled:
        say(f"Stopped: {', '.join(result.stopped) or 'none'}. Taken off the queue: {len(result.cancelled)}.")
    else:
        say("Nothing of it was running or queued.")
