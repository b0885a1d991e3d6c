"""Rules as a Seatbelt profile for macOS. `full.sb` or `small.sb` opens it.

Sandboxes do not nest, so turn a tool's own off: `swift build --disable-sandbox`, `xcodebuild
-IDEPackageSupportDisableManifestSandbox=1`, Chrome's `--no-sandbox`, or `sandbox.enabled` in a project's Claude Code
settings. `vivactl why` recognises that error.

A run's home lies in its `$TMPDIR`, and `HOME`, `CFFIXED_USER_HOME` and Java's `user.home` name it. `/var/tmp` is
read-only and `/tmp` is closed, so a tool that insists on it fails. `git stash` fails too, so give lint-staged
`--no-stash`.

A run cannot reach the Keychain, so `SSL_CERT_FILE` is `/etc/ssl/cert.pem`. Set it if your network has a certificate
authority of its own.

Seatbelt opens the shared loopback port by port. A run reaches its own servers only on its `$VIVA_PORT` range, and a
local port that you allow is direct only from the next run on. `::ffff:127.0.0.1` does not count as `localhost`, so Java
is kept to IPv4, and gRPC's C++ client and its like need `--network host`.
"""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache
from pathlib import Path

from viva_supervisor.fence import seatbelt_fence
from viva_supervisor.job import Job
from viva_supervisor.layout import Layout, parents
from viva_supervisor.own_home import make_folder
from viva_supervisor.rules import Rule
from viva_supervisor.temporary import with_companions

REJECTED = "this system rejects line"
# A path must lead through hidden folders and links to what is shown. A hidden file must not even seem to exist: Cargo
# and Yarn look for settings in each folder above the worktree, and give up on one that they find and cannot read.
_PASSAGE = "(allow file-read-metadata (vnode-type DIRECTORY) (vnode-type SYMLINK))"
# bash 3.2 puts a here-document in the first of these folders that it may write, whatever TMPDIR says.
_HERE_DOCUMENTS = [
    '(allow file-write-data (regex #"^(/private)?(/var)?/tmp$"))',
    '(allow file-read* file-write* (regex #"^(/private)?(/var)?/tmp/sh-thd[^/]*$"))',
]


def command(job: Job, rules: list[Rule], temporary: str, interactive: bool) -> list[str]:
    own = [Path(folder) for folder in with_companions(temporary)]
    # These hold the sockets of ssh-agent and tmux, and other runs' temporary folders.
    shared = [Rule(folder, "hide") for folder in (Path("/tmp"), *(each.parent for each in own)) if folder.name]
    argv = job.argv
    if job.home:
        home = make_folder(temporary, job.home, (rule.path for rule in rules if rule.access in ("read", "write")))
        argv = [*_at_home(home, job.fence is not None), *argv]
    rules = [Rule(rule.path, "hide") if rule.access == "private" else rule for rule in rules]
    layout = Layout([*shared, *rules, *(Rule(folder, "write") for folder in own)], {}, keep_missing=True)
    lines = [*_opening("small" if job.small_profile else "full"), *seatbelt_fence(job.fence)]
    parameters: list[str] = []

    def parameter(path: str) -> str:
        """Paths stay out of the profile's text, so none needs quoting."""
        name = f"P{len(parameters) // 2}"
        parameters.extend(["-D", f"{name}={path or '/'}"])
        return f'(param "{name}")'

    for place, access in layout.changes:
        below = f"(subpath {parameter(place.path)})"
        reach = "deny" if access == "hide" else "allow"
        lines.append(f"({reach} file-read* {below})")
        lines.append(f"({reach} network-outbound (remote unix-socket {below}))")
        lines.append(f"({'allow' if access == 'write' else 'deny'} file-write* {below})")
        if access == "write":
            lines.append(f"(allow network-bind network-inbound (local unix-socket {below}))")
    # A socket in a place that is merely readable is no change, and is closed unless it is named.
    sockets = [path for path in layout.ends(job.sockets) if layout.around(f"{path}/") != "hide"]
    lines += [f"(allow network-outbound (remote unix-socket (subpath {parameter(path)})))" for path in sockets]
    # Node.js, Bun and getcwd list each folder on the way to where they work.
    leading = {parent for place, access in layout.changes if access != "hide" for parent in parents(place.path)}
    closed = sorted(folder for folder in leading if layout.around(f"{folder}/") == "hide")
    lines += [f"(allow file-read-data (literal {parameter(folder)}))" for folder in closed]
    lines += [f"(deny file-write* (literal {parameter(pin)}))" for pin in layout.pins()]
    return [job.platform.sandbox_exec, *parameters, "-p", "\n".join([*lines, _PASSAGE, *_HERE_DOCUMENTS]), "--", *argv]


def _at_home(home: Path, fenced: bool) -> list[str]:
    """Java and Apple's frameworks ask the user database for the home, not HOME.

    Java also dials 127.0.0.1 as ::ffff:127.0.0.1, which is not `localhost` to Seatbelt. The shell adds its options,
    since those that it has hold the proxy's password, and arguments show in `ps`.
    """
    java = f"-Duser.home=$HOME{' -Djava.net.preferIPv4Stack=true' if fenced else ''}"
    script = f'export JAVA_TOOL_OPTIONS="{java} $JAVA_TOOL_OPTIONS"; exec "$@"'
    return ["/usr/bin/env", f"HOME={home}", f"CFFIXED_USER_HOME={home}", "/bin/sh", "-c", script, "viva"]


def rejected_line(argv: list[str], is_rejected: Callable[[list[str]], bool]) -> str:
    """The first line that spoils the profile in `argv`. The system's own message does not always tell."""
    at = argv.index("-p") + 1
    lines = argv[at].splitlines()

    def spoilt(last: int) -> bool:
        return is_rejected([*argv[:at], "\n".join(lines[: last + 1]), *argv[at + 1 :]])

    first = bisect_left(range(len(lines) - 1), True, 1, key=spoilt)
    return f"{REJECTED} {first + 1} of the profile, {lines[first]}"


def remedy(cause: str, small: bool) -> str:
    if not cause.startswith(REJECTED):
        return "Seatbelt profiles do not nest: start the daemon from a terminal or launchd, outside any other sandbox."
    if " ip " in cause:
        return "Report that line. To go on with an open network: `vivactl config set network host`."
    smaller = " A smaller profile still denies writes and hides your home: `vivactl config set sandbox_profile small`."
    return f"Report that line.{'' if small else smaller}"


@cache
def _opening(name: str) -> list[str]:
    return [line for line in Path(__file__).with_name(f"{name}.sb").read_text().splitlines() if line.startswith("(")]
