"""The system: the part of the disk that every run sees."""

import os
from functools import cache
from pathlib import Path

from viva_supervisor.platform import Platform
from viva_supervisor.rules import Rule

# Programs and their data, name lookup, and the stores of Nix, Guix, Snap and Homebrew. Most of /var is people's data.
_LINUX = """/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /etc/resolv.conf /run/systemd/resolve /run/nscd
    /var/lib/ca-certificates /var/lib/sss/mc /var/lib/texmf /var/lib/dpkg
    /nix/store /nix/var/nix/profiles /gnu/store /run/current-system /run/opengl-driver /snap"""
# macOS keeps its own parts in too many places to list, and people's files in few.
_MACOS_HIDDEN = "/Users /Volumes /Network /private/var/root /var/run/docker.sock"


@cache
def system_rules(platform: Platform) -> tuple[Rule, ...]:
    if platform.macos:
        return tuple(Rule(Path(path), "hide") for path in _MACOS_HIDDEN.split())
    shown = (Rule(Path(path), "read") for path in _LINUX.split() if os.path.exists(path))
    # The sockets in /run stay closed if the owner opens the root. Some tools write to /var/tmp whatever TMPDIR says.
    return (Rule(Path("/"), "hide"), Rule(Path("/run"), "hide"), *shown, Rule(Path("/var/tmp"), "private"))


def is_system(path: str) -> bool:
    return f"{path}/".startswith(("/usr/", "/bin/", "/sbin/", "/etc/", "/nix/store/", "/System/"))
