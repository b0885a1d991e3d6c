"""Rules as bubblewrap's arguments. Every mount costs time, so only a change of access gets one."""

import os
import shutil
from functools import lru_cache
from pathlib import Path

from viva_supervisor.layout import Layout, Place, Standing, parents
from viva_supervisor.rules import Access, Rule

_BASE: dict[str, Standing] = {os.path.realpath("/tmp"): "private", "/dev": "private", "/proc": "private"}

# The namespace's first process. With bubblewrap's own, bubblewrap returns while descendants are still dying; with
# this one it returns after the kernel has ended them all. The shell's remarks ("Killed") stay out of the log.
_INIT = 'exec 2>/dev/null; (exec "$@" 2>&1); exit $?'


def command(argv: list[str], rules: list[Rule], cwd: Path, temporary: str, interactive: bool) -> list[str]:
    isolation = ["--unshare-pid", "--unshare-ipc", "--as-pid-1", "--die-with-parent", "--cap-drop", "ALL"]
    if interactive:  # it keeps its terminal, and gets back the signals that the launcher made bubblewrap ignore
        argv = ["/usr/bin/env", "--default-signal=INT,QUIT", "/bin/sh", "-c", 'exec "$@"', "viva", *argv]
    else:
        isolation.append("--new-session")
    mounts = _mounts(Layout(rules, _BASE, keep_missing=False), temporary)
    program = _program(os.environ.get("PATH", os.defpath))
    return [program, *isolation, *mounts, "--chdir", os.path.realpath(cwd), "/bin/sh", "-c", _INIT, "viva", *argv]


@lru_cache(maxsize=1)
def _program(path: str) -> str:
    if found := shutil.which("bwrap", path=path):
        return found
    raise FileNotFoundError("bubblewrap (bwrap) is not on the daemon's PATH")


def _mounts(layout: Layout, temporary: str) -> list[str]:
    changes = layout.changes()
    links = layout.covered_links()
    shown = [*links, *(place.path for place, access in changes if access != "hide")]
    leading = {parent for path in shown for parent in parents(path)}
    steps = {pin: ["--bind", pin, pin] for pin in layout.pins()}
    steps |= {link: ["--symlink", target, link] for link, target in links.items()}
    sealed: list[str] = []
    for place, access in changes:
        if access == "hide" and layout.around(place.path) == "private" and place.path not in leading:
            continue  # it is not there anyway
        steps[place.path] = _mount(place, access)
        if access == "hide" and place.kind == "folder":
            sealed += ["--remount-ro", place.path]  # last, since what is shown inside needs mount points
    root = steps.pop("", ["--ro-bind", "/", "/"])
    own = ["--dev", "/dev", "--proc", "/proc", "--bind", temporary, os.path.realpath("/tmp")]
    return [*root, *own, *(word for path in sorted(steps) for word in steps[path]), *sealed]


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
