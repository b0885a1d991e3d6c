"""What the self-test runs as a job: `inside.py FUNCTION ARGUMENTS-AS-JSON`. It imports nothing of Viva's."""

import fcntl
import hashlib
import json
import os
import socket
import subprocess
import sys
import time
from base64 import b64encode
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import psutil

PATIENCE = 3


def environment_digest(pid: int) -> str:
    return hashlib.sha256(repr(psutil.Process(pid).environ()).encode()).hexdigest()


def attempt(targets: dict[str, list[list[str]]]) -> None:
    """For each probe's ways, print None if it worked, or else the system's refusal."""
    ways: dict[str, Callable[..., object]] = {
        "read": lambda path: Path(path).read_bytes()[0],
        "write": lambda path: Path(path).write_text("changed"),
        "open": lambda path: os.close(os.open(path, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)),
        "program": _program,
        "socket": _socket,
        "dial": lambda port: _request(int(port), "GET / HTTP/1.1\r\n"),
        "proxy": _through_proxy,
        "environment": _environment,
    }
    print(
        json.dumps({name: [_refusal(partial(ways[w], *rest)) for w, *rest in each] for name, each in targets.items()})
    )


def _refusal(way: Callable[[], object]) -> str | None:
    try:
        way()
    except IndexError:
        return "it reads as empty"
    except OSError as error:
        return error.strerror or str(error)
    except (psutil.Error, SystemError) as error:
        return type(error).__name__
    return None


def _program(*argv: str) -> None:
    try:
        if code := subprocess.run(argv, capture_output=True, timeout=PATIENCE).returncode:
            raise OSError(f"{os.path.basename(argv[0])} exited with {code}")
    except subprocess.TimeoutExpired:
        raise OSError(f"{os.path.basename(argv[0])} gave no answer") from None


def _socket(path: str) -> None:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(path)


def _request(port: int, head: str) -> None:
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as connection:
        connection.sendall(f"{head}\r\n".encode())
        if " 200 " not in (status := connection.makefile(errors="replace").readline().strip()):
            raise OSError(status or "it hung up")


def _through_proxy(port: str) -> None:
    proxy = urlsplit(os.environ["HTTP_PROXY"])
    login = b64encode(f"{proxy.username}:{proxy.password}".encode()).decode()
    head = f"CONNECT localhost:{port} HTTP/1.1\r\nHost: localhost:{port}\r\nProxy-Authorization: Basic {login}\r\n"
    _request(proxy.port or 0, head)


def _environment(pid: str, digest: str) -> None:
    if environment_digest(int(pid)) != digest:
        raise OSError("it is not shown")


def detach(lock: str) -> None:
    """Leave a child that has neither this session nor a parent. It holds the lock for as long as it lives."""
    if not os.fork():
        os.setsid()
        if not os.fork():
            with open(lock, "w") as held:
                fcntl.flock(held, fcntl.LOCK_EX)
                print("held", file=held, flush=True)
                while os.fstat(held.fileno()).st_nlink and time.time() < os.fstat(held.fileno()).st_mtime + 30:
                    time.sleep(0.1)
        os._exit(0)
    time.sleep(30)


def call(path: str) -> None:
    import zmq

    with zmq.Context() as context, context.socket(zmq.DEALER) as caller:
        caller.setsockopt(zmq.LINGER, 0)
        os.chdir(os.path.dirname(path))  # the whole path may be too long for a socket
        caller.connect(f"ipc://{os.path.basename(path)}")
        caller.send(str(os.getpid()).encode())
        caller.poll(3 * PATIENCE * 1000)


if __name__ == "__main__":
    globals()[sys.argv[1]](json.loads(sys.argv[2]))
