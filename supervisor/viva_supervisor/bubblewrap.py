"""Rules as bubblewrap's arguments. Every mount costs time, so only a change of access gets one."""

import os
import shutil
from functools import lru_cache
from itertools import chain, islice
from os.path import dirname
from pathlib import Path

from viva_supervisor.job import Job
from viva_supervisor.layout import Layout, Place, Standing, parents
from viva_supervisor.rules import Access, Rule

_BASE: dict[str, Standing] = {os.path.realpath("/tmp"): "private", "/dev": "private", "/proc": "private"}
_HOME_ENTRIES = 500  # the time grows with the square of the mounts, to about 0.4 s for these

# The namespace's first process. With bubblewrap's own, bubblewrap returns while descendants are still dying; with
# this one it returns after the kernel has ended them all. The shell's remarks ("Killed") stay out of the log.
_INIT = 'exec 2>/dev/null; (exec "$@" 2>&1); exit $?'


def command(job: Job, rules: list[Rule], temporary: str, interactive: bool) -> list[str]:
    argv = job.argv
    isolation = ["--unshare-pid", "--unshare-ipc", "--as-pid-1", "--die-with-parent", "--cap-drop", "ALL"]
    if interactive:  # it keeps its terminal, and gets back the signals that the launcher made bubblewrap ignore
        argv = ["/usr/bin/env", "--default-signal=INT,QUIT", "/bin/sh", "-c", 'exec "$@"', "viva", *argv]
    else:
        isolation.append("--new-session")
    mounts = _mounts(Layout(rules, _BASE, keep_missing=False), temporary, job.env.get("HOME"))
    program = _program(os.environ.get("PATH", os.defpath))
    return [program, *isolation, *mounts, "--chdir", os.path.realpath(job.cwd), "/bin/sh", "-c", _INIT, "viva", *argv]


@lru_cache(maxsize=1)
def _program(path: str) -> str:
    if found := shutil.which("bwrap", path=path):
        return found
    raise FileNotFoundError("bubblewrap (bwrap) is not on the daemon's PATH")


def _mounts(layout: Layout, temporary: str, home: str | None) -> list[str]:
    changes = layout.changes
    links = layout.covered_links()
    shown = [*links, *(place.path for place, access in changes if access != "hide")]
    leading = {parent for path in shown for parent in parents(path)}
    steps = {pin: ["--bind", pin, pin] for pin in layout.pins()}
    steps |= {link: ["--symlink", target, link] for link, target in links.items()}
    for place, access in changes:
        # What the sandbox's own /tmp covers needs no hiding, unless something inside it is shown.
        if access != "hide" or layout.around(place.path) != "private" or place.path in leading:
            steps[place.path] = _mount(place, access)
    if home:
        steps |= _rebuilt(os.path.realpath(home), layout, steps)
    root = steps.pop("", ["--ro-bind", "/", "/"])
    own = ["--dev", "/dev", "--proc", "/proc", "--bind", temporary, os.path.realpath("/tmp")]
    # Sealed last, since what is shown inside a hidden folder needs mount points there.
    seals = [["--remount-ro", path] for path, step in steps.items() if step[:1] == ["--tmpfs"]]
    return list(chain(root, own, *(steps[path] for path in sorted(steps)), *seals))


def _rebuilt(home: str, layout: Layout, steps: dict[str, list[str]]) -> dict[str, list[str]]:
    """The home as an empty folder with each entry put back, if a file in it is hidden.

    A mount over a file falls away when the file is replaced from outside, and git replaces ~/.git-credentials at
    every fetch, as zsh does its history at every exit. A file that was left out stays out.
    """
    hidden = {p.path: p.kind for p, access in layout.changes if access == "hide" and dirname(p.path) == home}
    if "file" not in hidden.values() or layout.around(f"{home}/") != "read":
        return {}
    with os.scandir(home) as listing:
        entries = list(islice(listing, _HOME_ENTRIES + 1))
    if len(entries) > _HOME_ENTRIES:
        return {}
    rebuilt = {path: ["--dir", path] if kind == "folder" else [] for path, kind in hidden.items()}
    for entry in entries:
        if entry.is_symlink():
            rebuilt[entry.path] = ["--symlink", os.readlink(entry), entry.path]
        elif entry.path not in steps and os.access(entry, os.F_OK):  # not so a network folder that has gone away
            rebuilt[entry.path] = ["--ro-bind-try", entry.path, entry.path]
    return rebuilt | {home: ["--tmpfs", home]}


def _mount(place: Place, access: Access) -> list[str]:
    path = place.path or "/"
    if access == "hide":  # a hidden file reads as empty: many tools give up on settings that they may not open
        return ["--tmpfs", path] if place.kind == "folder" else ["--dev-bind", "/dev/null", path]
    if access == "read":
        return ["--ro-bind", path, path]
    return ["--dev-bind" if path.startswith("/dev/") else "--bind", path, path]


def remedy(cause: str) -> str:
    if "PATH" in cause:
        return "Install bubblewrap: `sudo apt install bubblewrap`, or your system's package of that name."
    restriction = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
    if restriction.exists() and restriction.read_text().strip() == "1":
        return (
            "Ubuntu 24.04 and later need an AppArmor profile for bubblewrap. Run: echo 'abi <abi/4.0>, profile bwrap "
            "/usr/bin/bwrap flags=(unconfined) { userns, }' | sudo tee /etc/apparmor.d/bwrap && "
            "sudo apparmor_parser -r /etc/apparmor.d/bwrap"
        )
    return (
        "Allow unprivileged user namespaces: the sysctls user.max_user_namespaces and, where it exists, "
        "kernel.unprivileged_userns_clone must not be 0. A container must permit them too, and a new /proc."
    )
