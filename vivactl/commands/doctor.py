from msgspec import Struct

from vivactl.derive import shown
from vivactl.setup.findings import gather, print_findings
from vivad.protocol.setup import Finding


class Verdict(Struct):
    ok: bool
    checks: list[Finding]


def _print(result: Verdict) -> None:
    print_findings(result.checks)


@shown(_print, ok=lambda result: result.ok)
def command() -> Verdict:
    """Check the sandbox, git, the agent CLIs, autostart and the disk, and say how to fix what is wrong."""
    checks = gather()
    return Verdict(all(check.status != "problem" for check in checks), checks)
