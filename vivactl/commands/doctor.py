from typing import Annotated

import typer
from msgspec import Struct

from vivactl.derive import shown
from vivactl.setup import findings
from vivactl.setup.findings import gather, print_findings
from vivad.protocol.setup import Finding


class Verdict(Struct):
    ok: bool
    checks: list[Finding]


def _print(result: Verdict) -> None:
    print_findings(result.checks)


@shown(_print, ok=lambda result: result.ok)
def command(
    self_test: Annotated[bool, typer.Option("--self-test", help="Also try what a run can and cannot do.")] = False,
) -> Verdict:
    """Check the sandbox, git, the agent CLIs, autostart and the disk, and say how to fix what is wrong.

    It exits with 1 for a `problem`, which stops work. A `warning` may, and a `note` is only a choice. --json gives
    `ok`, and `checks` with `check`, `status`, `detail` and `fix`. It looks at the daemon, the sandbox, git, each CLI,
    gh, tmux, the catalogs, members, the disk, autostart, the saved environment and notifications. Without a daemon, all
    but members and notifications are still checked.

    The self-test uses no model and takes under 20 seconds. Each `probe:NAME` line tries one promise: that a confined
    job can commit, use a terminal, reach an allowed host and save a login; that it reaches no secret, socket, other
    host or file outside; that a stop ends it, and that it cannot pass for you. It plants files in your home, /tmp and
    Viva's home, and on a Mac the Keychain item `Viva self-test`, and removes them. On a Mac, `init` and `autostart
    enable` run it too. The output has no secret, shows your home as ~, and names a repository only if that cannot be
    read.
    """
    checks = gather()
    if self_test:
        checks = [*map(findings.anonymous, checks), *(findings.self_test() if checks[0].status == "ok" else [])]
    return Verdict(all(check.status != "problem" for check in checks), checks)
