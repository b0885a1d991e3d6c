"""Have systemd or launchd start the daemon, and keep it running."""

from typing import Annotated

import typer

from vivactl.derive import shown
from vivactl.setup import autostart
from vivactl.setup.findings import print_findings, self_test_on_a_mac
from vivactl.setup.service import Platform
from vivactl.text import say
from vivad.protocol.command import reply_from
from vivad.protocol.setup import Finding

app = typer.Typer()
Chosen = Annotated[Platform | None, typer.Option(help="Default: this system's.")]


def _print_unit(unit: dict[str, str]) -> None:
    say(unit["text"].rstrip())


def _print(state: autostart.State) -> None:
    finding = autostart.assess(state)
    say(finding.detail)
    if finding.fix and state.installed:
        say(finding.fix)


class Enabled(autostart.State):
    checks: list[Finding]  # launchd gives the daemon fewer rights than a terminal does


def _print_enabled(result: Enabled) -> None:
    _print(result)
    print_findings(result.checks)


@app.command()
@shown(_print_enabled)
def enable(platform: Chosen = None) -> Enabled:
    """Turn it on, with this shell's PATH, proxy and toolchain settings. Repeat it to save them anew.

    The service manager then restarts a daemon that dies, and `daemon start`, `stop` and `restart` go through it. On
    Linux the unit is ~/.config/systemd/user/vivad.service, and starts at boot by lingering, or at login if that is
    refused. On macOS it is ~/Library/LaunchAgents/vivad.plist, and starts at login, since the CLIs need the Keychain. A
    second VIVA_HOME gets its own, vivad-HASH. If the manager refuses the unit, nothing is left behind. systemd does not
    retry a refusal that would only recur, such as a damaged database; `daemon start` prints it. Where `systemctl` is
    only a stand-in, as in some containers, the daemon is started directly, and `autostart status` says so.

    A service starts with almost no variables, so these are saved in service-environment.json in Viva's home, mode 0600:
    PATH, the locale and time zone; proxy, certificate, mirror and toolchain settings; what git and gh read, such as
    GH_*, GITHUB_TOKEN, GIT_SSH*, GIT_AUTHOR_*, SSH_AUTH_SOCK and GNUPGHOME; variables that move a CLI's folder, such as
    CODEX_HOME; and the keys that engines name. `doctor` names those that differ from your shell. An ssh-agent does not
    outlast a reboot, so a fetch that needs one fails until an agent listens again.

    launchd does not restart a daemon that was stopped, or that refused to start for a lasting reason. What it prints
    before its log is open goes to ~/Library/Logs/vivad.log. It may not read ~/Documents, ~/Desktop or external disks
    until you allow its Python, which the self-test names, under Privacy & Security. Desktop notifications are dropped
    until you allow Script Editor under Notifications.
    """
    service = autostart.service_for(platform)
    autostart.enable(service)
    return reply_from(Enabled, autostart.state(service), checks=self_test_on_a_mac())


@app.command()
@shown(_print)
def disable(platform: Chosen = None) -> autostart.State:
    """Turn it off. A running daemon and its agents go on.

    Lingering stays on, since other units may need it.
    """
    service = autostart.service_for(platform)
    autostart.disable(service)
    return autostart.state(service)


@app.command()
@shown(_print)
def status(platform: Chosen = None) -> autostart.State:
    """Whether the daemon starts at boot, at login or not at all."""
    return autostart.state(autostart.service_for(platform))


@app.command()
@shown(_print_unit)
def show(platform: Chosen = None) -> dict[str, str]:
    """Print the unit, and change nothing."""
    service = autostart.service_for(platform)
    return {"platform": service.platform, "path": str(service.path), "text": service.definition()}
