from vivactl.client import ask
from vivactl.derive import shown, takes
from vivactl.waiting import Outcome, WaitFlag, print_started, started, succeeded
from vivad.protocol.run import DISPATCH, TaskDispatch


@shown(print_started, succeeded, DISPATCH.help)
@takes(TaskDispatch)
def command(args: TaskDispatch, wait: WaitFlag = False) -> Outcome:
    return started(ask(DISPATCH, args), wait)
