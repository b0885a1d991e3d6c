"""How OpenSSH is called for another machine, and how Viva is found there. The client and the daemon share it."""

import getopt
import os
import re
import shlex
import subprocess
from collections.abc import Sequence

from vivad import __version__
from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.protocol.machine import Machine

# A login shell may print a banner, so every command prints this line before its own output.
MARK = "viva-output-follows"
SSH_FAILED = 255  # ssh's own exit code
INSTALL = "uv tool install PATH_OF_VIVAS_CHECKOUT"
UPGRADE = f"On the older one, run `{INSTALL} --reinstall` with its extras, then `vivactl daemon restart`."
PROBE_SECONDS = 30

_OPTIONS = "46AaCfGgKkMNnqsTtVvXxYyB:b:c:D:E:e:F:I:i:J:L:l:m:O:o:P:p:Q:R:S:W:w:"  # as in ssh(1)
_OTHER_JOBS = "fGMNnOQSsVW"  # with these, ssh does something other than run a command with its input
_FILES = "EFi"
# ssh keeps the first value of a setting. So these come before the owner's, and the defaults after.
_FIXED = "BatchMode=yes ForwardAgent=no RemoteCommand=none PermitLocalCommand=no ExitOnForwardFailure=yes"
_DEFAULTS = "ConnectTimeout=10 ServerAliveInterval=5 ServerAliveCountMax=3 ControlMaster=no ControlPath=none"
_PROBE = """
program=$1
for each in "$(command -v vivactl)" "$HOME/.local/bin/vivactl" /opt/homebrew/bin/vivactl /usr/local/bin/vivactl; do
    [ -z "$program" ] && [ -x "$each" ] && program=$each
done
[ -n "$program" ] || program=$("${SHELL:-sh}" -l -c 'command -v vivactl' </dev/null 2>/dev/null | tail -n 1)
case $program in "~/"*) program=$HOME/${program#??} ;; /*) ;; *) program=$PWD/$program ;; esac
home=${2:-${VIVA_HOME:-$HOME/.viva}}
case $home in "~/"*) home=$HOME/${home#??} ;; /*) ;; *) home=$PWD/$home ;; esac
[ -f "$program" ] && [ -x "$program" ] || exit 0
printf '%s\\n' "$program" "$home"
"$program" --version </dev/null
"""


def new_machine(name: str, words: Sequence[str]) -> Machine:
    """From what the owner would type after `ssh`: a destination, with options on either side of it."""
    try:
        options, rest = getopt.gnu_getopt(list(words), _OPTIONS)
    except getopt.GetoptError as error:
        raise VivaError("INVALID", f"ssh would not take that: {error}", "See `man ssh`.") from None
    if len(rest) != 1 or not rest[0] or rest[0].startswith("-") or re.search(r"[\s\x00-\x1f]", rest[0]):
        hint = "Give one, such as me@server, and then ssh's own options after --, as in: -- -p 2222"
        raise VivaError("INVALID", f"{shlex.join(rest) or 'nothing'} is not an SSH destination", hint)
    arguments = []
    for flag, value in options:
        if flag[1] in _OTHER_JOBS:
            raise VivaError("INVALID", f"with {flag}, ssh would not run Viva's commands", "Leave it out.")
        if flag[1] in _FILES and value != "none" and not value.startswith(("~", "%", "$")):
            value = os.path.abspath(value)  # it is used from other folders later
        if flag[1] not in "LRD":  # as with those of ssh's config, the owner's own forwards are not Viva's to open
            arguments += [flag, value] if f"{flag[1]}:" in _OPTIONS else [flag]
    return Machine(name, rest[0], tuple(arguments))


def ssh_argv(machine: Machine, *command: str, options: Sequence[str] = (), terminal: bool = False) -> list[str]:
    """`command` is run there word for word, with Viva's home set. Read its output with `after_banner`.

    `options` are ssh's, and win over the owner's. Forwards are cleared unless `options` has one.
    """
    forwards = any(option in ("-L", "-R") for option in options)
    fixed = [*_settings(_FIXED), *_settings("" if forwards else "ClearAllForwardings=yes"), *options]
    last = [*_settings(_DEFAULTS), "-a", "-x", "-tt" if terminal else "-T"]
    line = [remote_line(machine, command, marked=not terminal)] if command else []
    return ["ssh", *fixed, *machine.ssh_arguments, *last, "--", machine.destination, *line]


def remote_line(machine: Machine, command: Sequence[str], marked: bool = True) -> str:
    home = [f"VIVA_HOME={machine.home}"] if machine.home else []
    script = f'echo; echo {MARK}; exec "$@"' if marked else 'exec "$@"'
    return " ".join(map(_quoted, ["env", *home, "VIVA_MACHINE=", "/bin/sh", "-c", script, "viva", *command]))


def after_banner(output: bytes) -> bytes:
    return output.partition(f"\n{MARK}\n".encode())[2]


def unreached(machine: Machine, said: str) -> VivaError:
    """`said` is what ssh wrote to its standard error."""
    cause = said.strip().rpartition("\n")[2].strip().removeprefix("ssh: ")[:300] or "ssh gave no reason"
    by_hand = shlex.join(["ssh", *machine.ssh_arguments, machine.destination, "true"])
    if "Host key verification failed" in said:
        hint = english(f"Run `{by_hand}` once, to see the host's key and accept it.")
    elif "Permission denied" in said:
        hint = f"`{by_hand}` must work with no question asked: use `ssh-copy-id`, and `ssh-add` for a locked key."
    else:
        hint = english(f"Try `{by_hand}`. Work that is already there goes on.")
    return VivaError("UNAVAILABLE", english(f"{machine.name} does not answer: {cause}"), hint)


def silent_for(machine: Machine, seconds: float) -> VivaError:
    return unreached(machine, english(f"nothing came in {seconds:g} s"))


def run_there(
    machine: Machine, *command: str, stdin: bytes = b"", seconds: float | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Blocking, on a connection of its own. It raises only if the machine was not reached."""
    try:
        done = subprocess.run(ssh_argv(machine, *command), input=stdin, capture_output=True, timeout=seconds)
    except FileNotFoundError:
        raise no_ssh() from None
    except subprocess.TimeoutExpired:
        raise silent_for(machine, seconds or 0) from None
    if done.returncode == SSH_FAILED:
        raise unreached(machine, done.stderr.decode(errors="replace"))
    done.stdout = after_banner(done.stdout)
    return done


def no_ssh() -> VivaError:
    return VivaError("UNAVAILABLE", "ssh is not installed here", "Install OpenSSH's client.")


def probe(machine: Machine) -> tuple[Machine, str]:
    """The machine with its `program` and `home` filled in where they were empty, and Viva's version there."""
    asked = ["/bin/sh", "-s", machine.program, machine.home]
    done = run_there(machine, *asked, stdin=_PROBE.encode(), seconds=PROBE_SECONDS)
    lines = done.stdout.decode(errors="replace").splitlines()
    if done.returncode or len(lines) != 3:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:300]
        problem = f"does not start on {machine.name}: {said}" if lines else f"is not installed on {machine.name}"
        hint = f"Run there: `{INSTALL}`, then `vivactl init`. If it is in an unusual place, give --program PATH."
        raise VivaError("UNAVAILABLE", f"Viva {problem}", hint)
    program, home, version = lines
    require_version(machine, version)
    return machine._replace(program=program, home=home), version


def works_with(version: str) -> bool:
    return version.split(".")[:2] == __version__.split(".")[:2]


def require_version(machine: Machine, version: str) -> None:
    if not works_with(version):
        raise VivaError("CONFLICT", f"{machine.name} has Viva {version[:40]}, and this machine {__version__}", UPGRADE)


def _settings(listed: str) -> list[str]:
    return [word for setting in listed.split() for word in ("-o", setting)]


def _quoted(word: str) -> str:
    """For any login shell. Unlike sh, fish reads a backslash inside single quotes, so those stand outside them."""
    return "'" + re.sub(r"['\\]", lambda found: f"'\\{found[0]}'", word) + "'"
