from vivactl.client import Client
from vivactl.derive import shown, takes
from vivactl.text import say
from vivad.protocol.check import CHECK, CHECK_WAIT, AwaitedCheck, Recheck, Rechecked


def _print(check: Rechecked) -> None:
    at = f" at {check.commit[:10]}" if check.commit else ""
    ending = (check.conclusion or "").replace("_", " ")
    say(f"The check `{check.command}`{at}: {ending}.", "green" if check.passed else "red")
    if not check.passed:
        say(f"{check.output_tail}\nAll its output: {check.output_path}".strip())
    say(f"The task's result: {check.result.state.replace('_', ' ')}.")


@shown(_print, lambda check: bool(check.passed))
@takes(Recheck)
def command(args: Recheck) -> Rechecked:
    """Run a task's check again, and no agent. Exits 0 only if it passes."""
    with Client(patience=60) as client:
        check = client.ask(CHECK, args)
        while check.conclusion is None:
            check = client.ask(CHECK_WAIT, AwaitedCheck(check.id))
    return check
