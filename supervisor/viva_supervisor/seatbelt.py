"""Rules as a Seatbelt profile for macOS. It allows by default, since denying by default cuts off the Keychain."""

from pathlib import Path

from viva_supervisor.fence import seatbelt_fence
from viva_supervisor.job import Job
from viva_supervisor.layout import Layout, parents
from viva_supervisor.own_home import make_folder
from viva_supervisor.rules import Rule

# Of the lines that match, the last wins.
_OPENING = r"""(version 1)
(allow default)
(deny file-write*)
(allow file-write-data (regex #"^/dev/(null|zero|tty|ptmx|dtracehelper|stdout|stderr|fd/[0-9]+|ttys[0-9]+)$"))
(deny signal process-info*)
(allow signal process-info* (target same-sandbox))
(deny job-creation lsopen appleevent-send user-preference-write file-mount file-unmount)
(deny mach-lookup (global-name "com.apple.coreservices.appleevents"))
(deny process-exec (literal "/bin/launchctl") (literal "/usr/bin/open") (literal "/usr/bin/osascript"))"""


def command(job: Job, rules: list[Rule], temporary: str, interactive: bool) -> list[str]:
    # These hold the sockets of ssh-agent and tmux, and other runs' temporary folders.
    shared = [Rule(folder, "hide") for folder in (Path("/tmp"), Path(temporary).parent) if folder.name]
    argv = job.argv
    if job.home:
        home = make_folder(temporary, job.home, (rule.path for rule in rules if rule.access in ("read", "write")))
        argv = ["/usr/bin/env", f"HOME={home}", "/bin/sh", "-c", 'exec "$@"', "viva", *argv]
    rules = [Rule(rule.path, "hide") if rule.access == "private" else rule for rule in rules]
    rules = [*shared, *rules, Rule(Path(temporary), "write")]
    layout = Layout(rules, {}, keep_missing=True)
    lines = [_OPENING]
    parameters: list[str] = []

    def parameter(path: str) -> str:
        """Paths stay out of the profile's text, so none needs quoting."""
        name = f"P{len(parameters) // 2}"
        parameters.extend(["-D", f"{name}={path or '/'}"])
        return f'(param "{name}")'

    for place, access in layout.changes:
        below = f"(subpath {parameter(place.path)})"
        reach = "deny" if access == "hide" else "allow"
        # Metadata stays readable, or no path could lead through a hidden folder to what is shown inside it.
        lines.append(f"({reach} file-read-data file-read-xattr {below})")
        lines.append(f"({reach} network-outbound (remote unix-socket {below}))")
        lines.append(f"({'allow' if access == 'write' else 'deny'} file-write* {below})")
    # Node.js, Bun and getcwd list each folder on the way to where they work.
    leading = {parent for place, access in layout.changes if access != "hide" for parent in parents(place.path)}
    closed = sorted(folder for folder in leading if layout.around(f"{folder}/") == "hide")
    lines += [f"(allow file-read-data (literal {parameter(folder)}))" for folder in closed]
    lines += [f"(deny file-write* (literal {parameter(pin)}))" for pin in layout.pins()]
    lines += seatbelt_fence(job.fence)
    return [program(), *parameters, "-p", "\n".join(lines), "--", *argv]


def program() -> str:
    return "/usr/bin/sandbox-exec"


def remedy(cause: str) -> str:
    return "Seatbelt profiles do not nest: start the daemon from a terminal or launchd, outside any other sandbox."
