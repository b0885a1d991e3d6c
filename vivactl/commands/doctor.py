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
    """Check the sandbox, git, the agent CLIs, autostart and the disk, and say how to fix what is wrong."""
    checks = gather()
    if self_test:
        checks = [*map(findings.anonymous, checks), *(findings.self_test() if checks[0].status == "ok" else [])]
    return Verdict(all(check.status != "problem" for check in checks), checks)
