import shlex
from pathlib import Path

from vivactl.client import Refusal, ask
from vivactl.derive import shown
from vivactl.setup.findings import gather, print_findings, self_test_on_a_mac
from vivactl.setup.lifecycle import start_daemon
from vivactl.setup.proposal import Proposal, propose
from vivactl.text import say, table
from vivad.model.language import names, retold, tr, trc
from vivad.protocol import repo
from vivad.protocol.setup import STARTERS, Finding, Team
from vivad.protocol.status import DaemonInfo


class Initialised(Team):
    daemon: DaemonInfo
    repository: str | None
    repository_problem: str | None
    checks: list[Finding]
    proposal: Proposal | None  # for a repository that has neither a setup nor a check


def _settings(team: Team, proposal: Proposal) -> str:
    reviewer = next((each.name for each in team.members if each.name == "reviewer" and each.engine != "shell"), None)
    flags = {"--setup": proposal.setup, "--check": proposal.check, "--fix": "2", "--review": reviewer}
    return shlex.join(
        ["vivactl", "repo", "set", *(word for flag, value in flags.items() if value for word in (flag, value))]
    )


def _print(result: Initialised) -> None:
    say(tr("The daemon is running for {home}.", home=result.daemon.home))
    if result.repository:
        say(tr("Repository: {path}", path=result.repository))
    else:
        say(tr("Repository: none, as {why}", why=retold(result.repository_problem)))
    say("\n" + tr("Your team"), "cyan")
    rows = [(m.name, m.role, m.engine, trc("member", "new") if m.name in result.added else "") for m in result.members]
    table(rows, (tr("name"), tr("role"), tr("engine"), trc("heading", "added")), indent=2)
    if result.checks:
        say()
        print_findings(result.checks)
    if result.proposal:
        files = names(result.proposal.files)
        say("\n" + tr("To have the work checked, mended and reviewed, going by {files}", files=files), "cyan")
        say(f"  {_settings(result, result.proposal)}")
        say("  vivactl repo check")
    say("\n" + trc("steps", "Next"), "cyan")
    place = "" if result.repository else " --no-repo"
    starter = next((each for each in result.members if each.name == "dev"), None)
    member = starter or result.members[0]
    text = "echo hello" if member.engine == "shell" else tr("Find one small bug and fix it")
    first = f'vivactl run "{text}" --to {shlex.quote(member.name)}{place} --wait'
    for line in (first, "vivactl autostart enable", "vivactl notify add desktop", "vivactl --install-completion"):
        say(f"  {line}")


@shown(_print)
def command() -> Initialised:
    """Start the daemon, make starter members for the agent CLIs it finds, and register this repository.

    `dev`, `reviewer` and `lead` get the first CLI found, preferring one with a login. Each further CLI gets a developer
    of its name, and with none there is `shell`. No existing member changes, so run it again after you install another
    CLI, or in another repository. It proposes a setup and a check from the lock files at the root, and sets nothing.
    """
    daemon = start_daemon()
    team = ask(STARTERS)
    try:
        added = ask(repo.ADD)
        repository, problem = added.path, None
        proposal = None if added.setup or added.check else propose(Path(added.path))
    except Refusal as refusal:
        repository, problem, proposal = None, refusal.message, None
    checks = [finding for finding in gather() if finding.status in ("warning", "problem")] + self_test_on_a_mac()
    return Initialised(team.members, team.added, daemon, repository, problem, checks, proposal)
