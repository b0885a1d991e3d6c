from typing import Any

from vivactl.declare import shown
from vivactl.setup.findings import gather, print_findings


@shown(lambda result: print_findings(result["checks"]), ok=lambda result: result["ok"])
def command() -> Any:
    """Check the sandbox, git, the agent CLIs, autostart and the disk, and say how to fix what is wrong."""
    checks = gather()
    return {"ok": all(check["status"] != "problem" for check in checks), "checks": checks}
