"""Starts real daemons by forking, so that a restart costs no imports, with faults wired in from outside.

Each line on stdin is a boot id, and starts a daemon. Its pid is printed, and later its wait status.
The file named as argument holds `DIALS`: steps until the daemon kills itself (0: never), and its clock's offset.
SIGUSR1 makes a daemon take up the offset, and SIGUSR2 makes it show where it is.
"""

import asyncio
import faulthandler
import mmap
import os
import signal
import struct
import subprocess
import sys
import time
from contextlib import contextmanager

DIALS = struct.Struct("qq")


def wire(dials, boot):
    import time_machine
    from sqlite_utils import Database

    from viva_supervisor import boot_id, process

    def step():
        left, offset = DIALS.unpack(dials)
        if left:
            dials[:] = DIALS.pack(left - 1, offset)
        if left == 1:
            os.kill(os.getpid(), signal.SIGKILL)

    def stepping(function):
        def stepped(*arguments, **options):
            step()
            result = function(*arguments, **options)
            step()
            return result

        return stepped

    @contextmanager
    def atomic(db, real=Database.atomic):
        outermost = not db.conn.in_transaction
        with real(db):
            yield db
            if outermost:
                step()
        if outermost:
            step()

    Database.atomic = atomic
    subprocess.Popen.__init__ = stepping(subprocess.Popen.__init__)
    process.send_signal = stepping(process.send_signal)
    for module in list(sys.modules.values()):
        if module.__name__.startswith("viva") and getattr(module, "boot_id", None) is boot_id:
            module.boot_id = lambda: boot

    def where_tasks_wait(*_):
        for task in asyncio.all_tasks():
            task.print_stack(file=sys.stderr)

    signal.signal(signal.SIGUSR2, where_tasks_wait)
    faulthandler.register(signal.SIGUSR2, chain=True)
    skew = time.time() - time.monotonic()
    clock = time_machine.travel(time.time() + DIALS.unpack(dials)[1]).start()
    signal.signal(signal.SIGUSR1, lambda *_: clock.move_to(time.monotonic() + skew + DIALS.unpack(dials)[1]))


def main():
    import time_machine  # noqa: F401

    from vivad.app.main import main as vivad

    with open(sys.argv.pop(), "r+b") as file:
        dials = mmap.mmap(file.fileno(), 0)
    while boot := sys.stdin.readline().strip():
        if not (pid := os.fork()):
            os.dup2(2, 1)
            wire(dials, boot)
            return vivad()
        print(pid, flush=True)
        print(os.waitpid(pid, 0)[1], flush=True)
    return None


if __name__ == "__main__":
    main()
