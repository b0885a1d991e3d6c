"""A request for work keeps its id until it is answered, so that typing the command again makes the work only once."""

import fcntl
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import IO

from vivactl.client import NOT_RUNNING, UNREACHED, Refusal
from vivactl.machines.remote import Remote
from vivactl.text import aside, when
from vivad.model.language import retold, sentences, tr

# Not those that only set something: the first answer to `queue pause` would be wrong after a `queue resume`.
_MAKE_WORK = {"run", "run.batch", "run.variants", "dispatch", "continue", "task.add", "session.resume"}
_MAKE_WORK |= {"schedule.run", "trigger.run", "pr"}


@contextmanager
def lasting_id(remote: Remote, command: str, content: object) -> Iterator[str | None]:
    if command not in _MAKE_WORK:
        yield None
        return
    digest = hashlib.sha256(json.dumps([command, content], sort_keys=True).encode()).hexdigest()[:32]
    with _claim(os.path.join(remote.folder, "unanswered"), digest) as file:
        if earlier := file.read():
            cut_at = when(datetime.fromtimestamp(os.fstat(file.fileno()).st_mtime, UTC).isoformat())
            said = tr(
                "The same request was cut off earlier ({time}), so this is its repeat: it acts once.", time=cut_at
            )
            aside(sentences([said, tr("To have a second one, give the command once more.")]))
        else:
            file.write(os.urandom(12).hex())
            file.flush()
            os.fsync(file.fileno())
        file.seek(0)
        try:
            yield file.read()
        except Refusal as refusal:
            if refusal.code in (NOT_RUNNING, UNREACHED) and (earlier or remote.met):
                hint = sentences(
                    [retold(refusal.hint), tr("It may have arrived. The same command again acts only once.")]
                )
                raise Refusal(refusal.code, refusal.message, hint) from None
            os.unlink(file.name)
            raise
        os.unlink(file.name)


def _claim(folder: str, digest: str) -> IO[str]:
    """One that a live process holds is that process's, since the owner may well ask twice at once."""
    os.makedirs(folder, exist_ok=True)
    earlier = [name for name in os.listdir(folder) if name.startswith(digest)]
    while True:
        name = earlier.pop() if earlier else f"{digest}-{os.urandom(6).hex()}"
        file = open(os.path.join(folder, name), "a+")  # noqa: SIM115
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(file.fileno()).st_nlink:  # or else it was answered just now
                break
        except BlockingIOError:
            pass
        file.close()
    file.seek(0)
    return file
