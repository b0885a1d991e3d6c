"""Hard limits for a job, where the daemon was given a cgroup (v2) subtree and sits in its leaf `daemon`.

systemd arranges that with `Delegate=` and `DelegateSubgroup=`. They come on top of watching, so an error is no fault.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def delegated(own: Path = Path("/proc/self/cgroup"), mount: Path = Path("/sys/fs/cgroup")) -> Path | None:
    with suppress(OSError):
        leaf = mount / own.read_text().rpartition("0::/")[2].strip()
        if leaf.name == "daemon":
            (leaf.parent / "cgroup.subtree_control").write_text("+memory +pids")
            return leaf.parent
    return None


class Cgroup:
    def __init__(self, subtree: Path, name: str) -> None:
        self._path = subtree / f"job-{name}"

    def confine(self, pids: Iterable[int], memory: int, tasks: int) -> None:
        """Their later children are born inside."""
        settings = [("memory.max", memory), ("memory.swap.max", 0), ("pids.max", tasks)]
        with suppress(OSError):
            self._path.mkdir(exist_ok=True)
        for name, value in [*settings, *(("cgroup.procs", pid) for pid in pids)]:
            with suppress(OSError):
                (self._path / name).write_text(str(value))

    def killed(self) -> bool:
        """Whether the kernel has ended one of its processes for want of memory."""
        with suppress(OSError):
            counts = dict(map(str.split, (self._path / "memory.events").read_text().splitlines()))
            return counts.get("oom_kill", "0") != "0"
        return False

    def remove(self) -> None:
        with suppress(OSError):
            self._path.rmdir()
