"""`sandbox_exec.py FAULTS ARGUMENT...`: sandbox-exec for x86-64 Linux. It is a test aid, and no boundary.

seccomp hands system calls to a watcher, which answers EPERM where the real profile denies them. It covers reading and
writing files, terminals, connecting and binding, and /proc/PID/environ. Opening /dev/null/mach/NAME stands for looking
up a Mach service. It does not cover sysctl, ioctl or signals. Refusals are listed in `denied`, beside FAULTS.
"""

import ctypes
import fcntl
import os
import re
import select
import signal
import socket
import struct
import sys
import time

sys.path.append(os.path.dirname(__file__))
from sbpl import Profile

CREATE, UNLINK, WRITE, READ = "file-write-create", "file-write-unlink", "file-write-data", "file-read-data"
STAT = "file-read-metadata"
# By number: what a call does, and which of its arguments are the folder, the name and the flags.
CALLS = {
    2: [("open", None, 0, 1)],
    257: [("open", 0, 1, 2)],
    21: [("access", None, 0, 1)],
    **{number: [("access", 0, 1, 2)] for number in (269, 439)},
    4: [(STAT, None, 0, 0)],
    6: [("lstat", None, 0, 0)],
    262: [("statat", 0, 1, 3)],
    332: [("statat", 0, 1, 2)],
    83: [(CREATE, None, 0, 0)],
    258: [(CREATE, 0, 1, 0)],
    **{number: [(CREATE, None, 1, 0)] for number in (86, 88)},
    265: [(CREATE, 2, 3, 0)],
    266: [(CREATE, 1, 2, 0)],
    **{number: [(UNLINK, None, 0, 0)] for number in (84, 87)},
    263: [(UNLINK, 0, 1, 0)],
    82: [(UNLINK, None, 0, 0), ("onto", None, 1, 0)],
    **{number: [(UNLINK, 0, 1, 0), ("onto", 2, 3, 0)] for number in (264, 316)},
    90: [(WRITE, None, 0, 0)],
    268: [(WRITE, 0, 1, 0)],
    42: [("network-outbound", None, 1, 2)],
    49: [("network-bind", None, 1, 2)],
}
AT_FDCWD, RECEIVE, SEND, NO_NEW_PRIVS, SET_PTRACER, SECCOMP = -100, 0xC0502100, 0xC0182101, 38, 0x59616D61, 317
AT_SYMLINK_NOFOLLOW = 0x100
BEGAN = time.time()


def filters_of(pid):
    with open(f"/proc/{pid}/status") as status:
        return re.search(r"Seccomp_filters:.*", status.read())[0]


def asked_of_path(kind, path, flags):
    there, parent = os.path.lexists(path), os.path.isdir(os.path.dirname(path))
    if kind == "open" and there:
        return [READ] * (flags & 3 != os.O_WRONLY) + [WRITE] * (flags & 3 != os.O_RDONLY)
    if kind == "open":
        return [CREATE] * bool(flags & os.O_CREAT and parent)
    if kind == "access":
        return ([READ] * bool(flags & os.R_OK) + [WRITE] * bool(flags & os.W_OK) or [STAT]) * there
    if kind == "lstat":
        return [STAT] * there
    if kind in (CREATE, "network-bind"):
        return [CREATE, kind] * (parent and not there)
    return [CREATE] * parent if kind == "onto" else [kind] * there


def asked(pid, number, arguments):
    """Each operation that a call amounts to, with its subject and tags."""
    for kind, folder, at, flags in CALLS[number]:
        with open(f"/proc/{pid}/mem", "rb", 0) as memory:
            raw = os.pread(memory.fileno(), 1024, arguments[at])
        if kind == "statat":
            kind = "lstat" if arguments[flags] & AT_SYMLINK_NOFOLLOW else STAT
        if kind.startswith("network"):
            family = raw[0]
            if family in (socket.AF_INET, socket.AF_INET6):
                host = socket.inet_ntop(family, raw[4:8] if family == socket.AF_INET else raw[8:24])
                host = "localhost" if host in ("127.0.0.1", "::1", "0.0.0.0", "::") else host
                yield kind, f"{host}:{int.from_bytes(raw[2:4])}", ()
            raw = raw[2 : arguments[flags]] if family == socket.AF_UNIX else b""
        name = os.fsdecode(raw.partition(b"\0")[0])
        if other := re.fullmatch(r"/proc/(\d+)/environ", name):
            yield "process-info-pidinfo", name, ["same-sandbox"] * (filters_of(other[1]) == filters_of(pid))
        elif name.startswith("/dev/null/mach/"):
            yield "mach-lookup", os.path.basename(name), ()
        elif terminal := re.fullmatch(r"/dev/pts/(\d+)", name):
            tags = ["com.apple.sandbox.pty"] * (os.stat(name).st_ctime > BEGAN)
            yield from ((each, f"/dev/ttys{terminal[1]}", tags) for each in asked_of_path(kind, name, arguments[flags]))
        elif name and not name.startswith(("/proc/", "/dev/std", "/dev/fd/", "/dev/ptmx", "/dev/shm")):
            descriptor = AT_FDCWD if folder is None else ctypes.c_int(arguments[folder]).value
            start = os.readlink(f"/proc/{pid}/{'cwd' if descriptor == AT_FDCWD else f'fd/{descriptor}'}")
            path = os.path.join(start, name).rstrip("/") or "/"
            if kind in ("open", "access", "network-outbound", WRITE, STAT):
                path = os.path.realpath(path)
            else:
                path = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
            tags = ["SYMLINK"] if os.path.islink(path) else ["DIRECTORY"] * os.path.isdir(path)
            yield from ((each, path, tags) for each in asked_of_path(kind, path, arguments[flags]))


def watch(listener, profile, log):
    (poll := select.poll()).register(listener)
    while poll.poll()[0][1] & select.POLLIN:
        try:
            fcntl.ioctl(listener, RECEIVE, note := bytearray(80))
            id, pid, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", note)
            try:
                denied = next((each for each in asked(pid, number, arguments) if not profile.allows(*each)), None)
            except (OSError, OverflowError):
                denied = None
            if denied:
                os.write(log, os.fsencode(f"{denied[0]} {denied[1]}\n"))
            fcntl.ioctl(listener, SEND, struct.pack("QqiI", id, 0, *((-1, 0) if denied else (0, 1))))
        except OSError:  # the caller has gone
            pass


def start_watcher(profile, log):
    """Returns the socket on which it waits for the listener."""
    ours, theirs = socket.socketpair()
    if not (child := os.fork()):
        if not os.fork():
            theirs.close()
            os.setsid()
            os.chdir("/")
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            for descriptor in (0, 1, 2):
                os.dup2(os.open(log, os.O_RDWR | os.O_CREAT | os.O_APPEND), descriptor)
            watch(socket.recv_fds(ours, 1, 1)[1][0], profile, 1)
        os._exit(0)
    os.waitpid(child, 0)
    return theirs


def confine(watcher):
    jumps = ((0x15, len(CALLS) - index, 0, number) for index, number in enumerate(CALLS))
    code = [(0x20, 0, 0, 0), *jumps, (6, 0, 0, 0x7FFF0000), (6, 0, 0, 0x7FC00000)]  # load, compare, allow, notify
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in code))
    libc = ctypes.CDLL(None)
    libc.prctl(NO_NEW_PRIVS, 1, 0, 0, 0)
    libc.prctl(SET_PTRACER, ctypes.c_long(-1), 0, 0, 0)
    listener = libc.syscall(SECCOMP, 1, 8, struct.pack("HP", len(code), ctypes.addressof(program)))
    if listener < 0:
        fail(os.EX_OSERR, "sandbox_apply: Operation not permitted")
    socket.send_fds(watcher, [b"x"], [listener])
    os.close(listener)


def fail(code, message):
    print(f"sandbox-exec: {message}", file=sys.stderr)
    sys.exit(code)


def fault(path):
    if not os.path.exists(path):
        return ""
    with open(path) as file:
        return file.read()


def main(faults, *words):
    words, parameters = list(words), {}
    while (flag := words.pop(0)) != "--":
        if flag == "-D":
            parameters.update([words.pop(0).split("=", 1)])
        else:
            text = words.pop(0)
    try:
        profile = Profile(text + fault(f"{faults}/profile"), parameters, fault(f"{faults}/rejected"))
    except ValueError as error:
        fail(os.EX_DATAERR, f"unbound variable: {error}")
    confine(start_watcher(profile, f"{os.path.dirname(faults)}/denied"))
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execvp(words[0], words)


main(*sys.argv[1:])
