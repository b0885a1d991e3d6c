import os
from typing import Any

from vivactl.client import Refusal, call
from vivactl.declare import shown
from vivactl.lifecycle import start_daemon
from vivactl.setup.findings import gather, print_findings
from vivactl.text import say, table


def _print(result: dict[str, Any]) -> None:
    say(f"The daemon is running for {result['daemon']['home']}.")
    say(f"Repository: {result['repository'] or 'none, as ' + result['repository_problem']}")
    say("\nYour team", "cyan")
    rows = [
        (m["name"], m["role"], m["engine"], "new" if m["name"] in result["added"] else "") for m in result["members"]
    ]
    table(rows, ("name", "role", "engine", "added"), indent=2)
    if result["checks"]:
        say()
        print_findings(result["checks"])
    say("\nNext", "cyan")
    place = "" if result["repository"] else " --no-repo"
    if any(member["name"] == "dev" for member in result["members"]):
        first = f'vivactl run "Find one small bug and fix it" --to dev{place} --wait'
    else:
        first = f'vivactl run "echo hello" --to shell{place} --wait'
    for line in (first, "vivactl autostart enable", "vivactl notify add desktop", "vivactl --install-completion"):
        say(f"  {line}")


@shown(_print)
def command() -> Any:
    """Start the daemon, make starter members for the agent CLIs it finds, and register this repository."""
    daemon = start_daemon()
    team = call("member.starters")
    try:
        repository, problem = call("repo.add", path=os.curdir)["path"], None
    except Refusal as refusal:
        repository, problem = None, refusal.message
    checks = [finding for finding in gather() if finding["status"] in ("warning", "problem")]
    return {"daemon": daemon, **team, "repository": repository, "repository_problem": problem, "checks": checks}
