import shlex

from vivactl.client import Refusal, ask
from vivactl.derive import shown
from vivactl.setup.findings import gather, print_findings
from vivactl.setup.lifecycle import start_daemon
from vivactl.text import say, table
from vivad.protocol import repo
from vivad.protocol.setup import STARTERS, Finding, Team
from vivad.protocol.status import DaemonInfo


class Initialised(Team):
    daemon: DaemonInfo
    repository: str | None
    repository_problem: str | None
    checks: list[Finding]


def _print(result: Initialised) -> None:
    say(f"The daemon is running for {result.daemon.home}.")
    say(f"Repository: {result.repository or f'none, as {result.repository_problem}'}")
    say("\nYour team", "cyan")
    rows = [(m.name, m.role, m.engine, "new" if m.name in result.added else "") for m in result.members]
    table(rows, ("name", "role", "engine", "added"), indent=2)
    if result.checks:
        say()
        print_findings(result.checks)
    say("\nNext", "cyan")
    place = "" if result.repository else " --no-repo"
    starter = next((each for each in result.members if each.name == "dev"), None)
    member = starter or result.members[0]
    text = "echo hello" if member.engine == "shell" else "Find one small bug and fix it"
    first = f'vivactl run "{text}" --to {shlex.quote(member.name)}{place} --wait'
    for line in (first, "vivactl autostart enable", "vivactl notify add desktop", "vivactl --install-completion"):
        say(f"  {line}")


@shown(_print)
def command() -> Initialised:
    """Start the daemon, make starter members for the agent CLIs it finds, and register this repository."""
    daemon = start_daemon()
    team = ask(STARTERS)
    try:
        repository, problem = ask(repo.ADD).path, None
    except Refusal as refusal:
        repository, problem = None, refusal.message
    checks = [finding for finding in gather() if finding.status in ("warning", "problem")]
    return Initialised(team.members, team.added, daemon, repository, problem, checks)
