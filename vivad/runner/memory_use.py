"""How much memory a job holds that the system cannot take back. The pages of files on disk do not count."""

import os
import re
from contextlib import suppress
from pathlib import Path

import psutil

_WRITABLE_TMPFS = re.compile(rb"(?m)^\d+ \d+ (\S+) / (\S+) rw.* - tmpfs ")


def memory_of(pids: list[int], limit: int) -> int:
    """The quick sum counts a page once for each fork that shares it. Where that could matter, the slow one is taken.

    Without /proc, as on macOS, both come to the same.
    """
    own, resident = {}, 0
    for pid in pids:
        with suppress(psutil.Error):
            info = psutil.Process(pid).memory_info()
            own[pid], resident = info.rss - getattr(info, "shared", 0), resident + info.rss
    files = _in_private_folders(pids)
    if resident + files <= limit:
        return sum(own.values()) + files
    shares = [_share(pid) or (quick, 0) for pid, quick in own.items()]
    # A file in memory that is mapped shows as shared memory too.
    return sum(private for private, _ in shares) + max(files, sum(shared for _, shared in shares))


def _share(pid: int) -> tuple[int, int] | None:
    """A process's part of the private and of the shared memory that it maps."""
    with suppress(OSError):
        if found := re.findall(r"Pss_(?:Anon|Shmem): +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text()):
            return int(found[0]) << 10, int(found[1]) << 10
    return None


def _in_private_folders(pids: list[int]) -> int:
    """A confined job's home, /var/tmp and /dev/shm are in memory."""
    for pid in sorted(pids):
        with suppress(OSError):
            if not os.path.samefile(f"/proc/{pid}/ns/mnt", "/proc/self/ns/mnt"):
                machines = _tmpfs("self")
                private = [path for device, path in _tmpfs(pid).items() if device not in machines]
                sizes = [os.statvfs(b"/proc/%d/root%b" % (pid, path)) for path in private]
                return sum((size.f_blocks - size.f_bfree) * size.f_frsize for size in sizes)
    return 0


def _tmpfs(pid: int | str) -> dict[bytes, bytes]:
    """Paths by device. The kernel writes a space as an octal escape."""
    found = _WRITABLE_TMPFS.findall(Path(f"/proc/{pid}/mountinfo").read_bytes())
    return {device: re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), path) for device, path in found}
