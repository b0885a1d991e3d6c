from vivactl.derive import prints
from vivactl.text import say
from vivad.protocol.network import ALLOW, AllowedHosts


@prints(ALLOW)
def command(allowed: AllowedHosts) -> None:
    say(f"Runs of {allowed.repository or f'task {allowed.task_id}'} may now reach {', '.join(allowed.hosts)}.")
