"""Rules as bubblewrap's arguments. Every mount costs time, so only a change of access gets one."""

import os
import shutil
from itertools import chain, islice
from os.path import dirname
from pathlib import Path

from viva_supervisor.fence import BUBBLEWRAP_FENCE
from viva_supervisor.job import Job
from viva_supervisor.layout import Layout, Place, parents
from viva_supervisor.own_home import SCRIPT, OwnHome, write_script
from viva_supervisor.rules import Access, Rule

_Steps = dict[str, list[str]]  # the arguments that set up each path

_TMP = os.path.realpath("/tmp")
_BASE: dict[str, Access] = {_TMP: "private", "/dev": "private", "/proc": "private"}
_MOST_ENTRIES = 500  # the time grows with the square of the mounts, to about 0.4 s for 500

# The namespace's first process. With bubblewrap's own, bubblewrap returns while descendants are still dying; with
# this one it returns after the kernel has ended them all. The shell's remarks ("Killed") stay out of the log.
_INIT = 'exec 2>/dev/null; {}(exec "$@" 2>&1); exit $?'


def command(job: Job, rules: list[Rule], temporary: str, interactive: bool) -> list[str]:
    argv = job.argv
    isolation = ["--unshare-pid", "--unshare-ipc", "--as-pid-1", "--die-with-parent", "--cap-drop", "ALL"]
    isolation += BUBBLEWRAP_FENCE if job.fence else []
    if interactive:  # it keeps its terminal, and gets back the signals that the launcher made bubblewrap ignore
        argv = ["/usr/bin/env", "--default-signal=INT,QUIT", "/bin/sh", "-c", 'exec "$@"', "viva", *argv]
    else:
        isolation.append("--new-session")
    sources = {os.path.realpath(rule.path): str(rule.source) for rule in rules if rule.source}
    layout, cwd = Layout(rules, _BASE, keep_missing=False), os.path.realpath(job.cwd, strict=True)
    files = _home_files(job.home, layout) if job.home else {}
    if files:
        write_script(temporary, files)
    mounts = _mounts(layout, sources, temporary, cwd, {dirname(path) for path in files})
    start = ["--chdir", cwd, "/bin/sh", "-c", _INIT.format(f". /tmp/{SCRIPT}; " if files else ""), "viva"]
    return [program(), *isolation, *mounts, *start, *argv]


def program() -> str:
    if found := shutil.which("bwrap"):
        return os.path.abspath(found)
    raise FileNotFoundError("bubblewrap (bwrap) is not on the daemon's PATH")


def _home_files(home: OwnHome, layout: Layout) -> dict[str, str]:
    """The files by their real paths. None is written where the owner's own folder is shown."""
    top, links = os.path.realpath(home.path), layout.covered_links()
    taken = {*links, *(place.path for place, access in layout.changes if access != "hide")}
    files = {}
    for name, text in home.files.items():
        path = f"{top}/{name}"
        if link := next((parent for parent in parents(path) if parent in links), None):
            path = os.path.realpath(link) + path.removeprefix(link)
        if layout.around(path) == "private" and path not in taken:
            files[path] = text
    return files


def _mounts(layout: Layout, sources: dict[str, str], temporary: str, cwd: str, folders: set[str]) -> list[str]:
    changes = layout.changes
    links = layout.covered_links()
    shown = [*links, *(place.path for place, access in changes if access != "hide")]
    leading = {parent for path in shown for parent in parents(path)}
    steps = {folder: ["--dir", folder] for folder in folders}
    steps |= {pin: ["--bind", pin, pin] for pin in layout.pins()}
    steps |= {link: ["--symlink", target, link] for link, target in links.items()}
    for place, access in changes:
        # What a private folder covers needs no hiding, unless something inside it is shown.
        if access != "hide" or layout.around(place.path) != "private" or place.path in leading:
            steps[place.path] = _mount(place, access, sources.get(place.path))
    steps |= _rebuilt(cwd, layout, steps)
    private = {place.path for place, access in changes if access == "private"}
    root = steps.pop("", ["--ro-bind", "/", "/"])
    own = ["--dev", "/dev", "--proc", "/proc", "--bind", temporary, _TMP]
    # Sealed last, since what is shown inside a hidden folder needs mount points there.
    sealed = {path for path, step in steps.items() if step[:1] == ["--tmpfs"] and path not in private}
    holders = {parent for path in steps for parent in parents(path)}
    for path in sealed - holders:  # For an empty one its mode does as well, and a remount costs more than a mount.
        steps[path] = ["--perms", "0555", *steps[path]]
    if _TMP not in steps:  # Mount points in the temporary folder would have to be made on disk, and removed again.
        steps |= {path: ["--tmpfs", path] for path in holders - steps.keys() if dirname(path) == _TMP}
    sealed &= holders
    if root[0] == "--tmpfs":  # as bubblewrap's own root is already
        root, sealed = [], sealed | {"/"}
    # For each bind bubblewrap reads the list of all mounts so far, and /sys brings a dozen.
    ordered = sorted(steps, key=lambda path: (f"{path}/".startswith("/sys/"), path))
    return list(chain(root, own, *(steps[path] for path in ordered), *(["--remount-ro", s] for s in sealed)))


def _rebuilt(folder: str, layout: Layout, steps: _Steps) -> _Steps:
    """A read-only folder in which a file is hidden, as an empty one with each other entry put back.

    A mount over a file falls away when the file is replaced from outside, as an editor replaces `.env`. A file that
    was left out stays out.
    """
    hidden = [place for place, access in layout.changes if access == "hide" and dirname(place.path) == folder]
    if all(place.kind != "file" for place in hidden) or layout.around(f"{folder}/") != "read":
        return {}
    with os.scandir(folder) as listing:
        entries = list(islice(listing, _MOST_ENTRIES + 1))
    if len(entries) > _MOST_ENTRIES:
        return {}
    rebuilt = {folder: ["--tmpfs", folder]}
    for entry in entries:
        if entry.is_symlink():
            rebuilt[entry.path] = ["--symlink", os.readlink(entry), entry.path]
        elif entry.path not in steps and os.access(entry, os.R_OK):  # not so a network folder that has gone away
            rebuilt[entry.path] = ["--ro-bind-try", entry.path, entry.path]
    return rebuilt | {place.path: [] for place in hidden}


def _mount(place: Place, access: Access, source: str | None) -> list[str]:
    path = place.path or "/"
    if access == "hide":  # a hidden file reads as empty: many tools give up on settings that they may not open
        return ["--tmpfs", path] if place.kind == "folder" else ["--dev-bind", "/dev/null", path]
    if access == "private":
        return ["--tmpfs", path]
    if access == "read":
        return ["--ro-bind", source or path, path]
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
