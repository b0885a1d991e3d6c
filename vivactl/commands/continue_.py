from vivactl.client import ask
from vivactl.derive import shown, takes
from vivactl.waiting import Outcome, WaitFlag, print_started, started, succeeded
from vivad.protocol.run import CONTINUE, Continuation


@shown(print_started, succeeded, CONTINUE.help)
@takes(Continuation)
def command(args: Continuation, wait: WaitFlag = False) -> Outcome:
    return started(ask(CONTINUE, args), wait)
