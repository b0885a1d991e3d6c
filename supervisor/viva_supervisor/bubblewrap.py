"""Rules as bubblewrap's arguments. Every mount costs time, so only a change of access gets one."""

import os
import shutil
from itertools import chain, islice
from os.path import dirname
from pathlib import Path

from viva_supervisor.job import Job
from viva_supervisor.layout import Layout, Place, parents
from viva_supervisor.rules import Access, Rule

_Steps = dict[str, list[str]]  # the arguments that set up each path

_TMP, _VAR_TMP = os.path.realpath("/tmp"), os.path.realpath("/var/tmp")
_BASE: dict[str, Access] = {_TMP: "private", "/dev": "private", "/proc": "private"}
_HOME_ENTRIES, _VAR_TMP_ENTRIES = 500, 20  # the time grows with the square of the mounts, to about 0.4 s for 500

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
    sources = {os.path.realpath(rule.path): str(rule.source) for rule in rules if rule.source}
    mounts = _mounts(Layout(rules, _BASE, keep_missing=False), sources, temporary, job.env.get("HOME"))
    start = ["--chdir", os.path.realpath(job.cwd, strict=True), "/bin/sh", "-c", _INIT, "viva"]
    return [program(), *isolation, *mounts, *start, *argv]


def program() -> str:
    if found := shutil.which("bwrap"):
        return os.path.abspath(found)
    raise FileNotFoundError("bubblewrap (bwrap) is not on the daemon's PATH")


def _mounts(layout: Layout, sources: dict[str, str], temporary: str, home: str | None) -> list[str]:
    changes = layout.changes
    links = layout.covered_links()
    shown = [*links, *(place.path for place, access in changes if access != "hide")]
    leading = {parent for path in shown for parent in parents(path)}
    steps = {pin: ["--bind", pin, pin] for pin in layout.pins()}
    steps |= {link: ["--symlink", target, link] for link, target in links.items()}
    for place, access in changes:
        # What a private folder covers needs no hiding, unless something inside it is shown.
        if access != "hide" or layout.around(place.path) != "private" or place.path in leading:
            steps[place.path] = _mount(place, access, sources.get(place.path))
    # Some tools write there whatever TMPDIR says. People keep data there too, which stays readable.
    steps |= _refilled(_VAR_TMP, _VAR_TMP_ENTRIES, layout, steps)
    if home:
        steps |= _rebuilt_home(os.path.realpath(home), layout, steps)
    private = {place.path: place.kind for place, access in changes if access == "private"}
    for path, kind in private.items():
        if kind == "missing" and steps.get(dirname(path), [])[:1] != ["--tmpfs"]:  # no mount point can be made
            del steps[path]
    root = steps.pop("", ["--ro-bind", "/", "/"])
    own = ["--dev", "/dev", "--proc", "/proc", "--bind", temporary, _TMP]
    # Sealed last, since what is shown inside a hidden folder needs mount points there.
    sealed = {path for path, step in steps.items() if step[:1] == ["--tmpfs"] and path not in (*private, _VAR_TMP)}
    holders = {parent for path in steps for parent in parents(path)}
    for path in sealed - holders:  # For an empty one its mode does as well, and a remount costs more than a mount.
        steps[path] = ["--perms", "0555", *steps[path]]
    if _TMP not in steps:  # Mount points in the temporary folder would have to be made on disk, and removed again.
        steps |= {path: ["--tmpfs", path] for path in holders - steps.keys() if dirname(path) == _TMP}
    return list(
        chain(root, own, *(steps[path] for path in sorted(steps)), *(["--remount-ro", s] for s in sealed & holders))
    )


def _rebuilt_home(home: str, layout: Layout, steps: _Steps) -> _Steps:
    """The home is refilled if a file in it is hidden, or a private folder in it needs a mount point.

    A mount over a file falls away when the file is replaced from outside, and git replaces ~/.git-credentials at
    every fetch, as zsh does its history at every exit. A file that was left out stays out.
    """
    within = [(place, access) for place, access in layout.changes if dirname(place.path) == home]
    needed = any((access, place.kind) in (("hide", "file"), ("private", "missing")) for place, access in within)
    if not (needed and (refilled := _refilled(home, _HOME_ENTRIES, layout, steps))):
        return {}
    hidden = (place for place, access in within if access == "hide")
    return refilled | {place.path: ["--dir", place.path] if place.kind == "folder" else [] for place in hidden}


def _refilled(folder: str, most: int, layout: Layout, steps: _Steps) -> _Steps:
    """A read-only folder as an empty one with each entry put back. Nothing, if it cannot be done."""
    if layout.around(f"{folder}/") != "read" or not os.access(folder, os.R_OK):
        return {}
    with os.scandir(folder) as listing:
        entries = list(islice(listing, most + 1))
    if len(entries) > most:
        return {}
    refilled = {folder: ["--tmpfs", folder]}
    for entry in entries:
        if entry.is_symlink():
            refilled[entry.path] = ["--symlink", os.readlink(entry), entry.path]
        elif entry.path not in steps and os.access(entry, os.R_OK):  # not so a network folder that has gone away
            refilled[entry.path] = ["--ro-bind-try", entry.path, entry.path]
    return refilled


def _mount(place: Place, access: Access, source: str | None) -> list[str]:
    path = place.path or "/"
    if access == "hide":  # a hidden file reads as empty: many tools give up on settings that they may not open
        return ["--tmpfs", path] if place.kind == "folder" else ["--dev-bind", "/dev/null", path]
    if access == "private":
        return ["--tmpfs", path]
    if access == "read":
        return ["--ro-bind", path, path]
    return ["--dev-bind" if path.startswith("/dev/") else "--bind", source or path, path]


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
