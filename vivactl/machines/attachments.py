"""A file for `--attach` goes over SSH to a folder in the other home, from which its daemon takes it."""

import hashlib
import os
import subprocess

from vivactl.client import UNREACHED, Refusal
from vivactl.machines.link import Link
from vivactl.machines.remote import Remote
from vivad.model.options import MOST_ATTACHED_BYTES

# The size tells an upload that was cut off from a whole one.
_RECEIVE = """set -eu; umask 077
mkdir -p "$1/$2"; touch "$1/$2"
find "$1" -mindepth 1 -maxdepth 1 -mtime +1 -exec rm -rf {} +
cat >"$1/$2.$$"
[ $(wc -c <"$1/$2.$$") = "$4" ]
mv "$1/$2.$$" "$1/$2/$3"
"""


def upload(remote: Remote, given: str) -> str:
    """Its path there, which is the same for the same file."""
    path, machine = os.path.realpath(os.path.expanduser(given)), remote.machine
    if not os.path.isfile(path):
        cause = "is not a file" if os.path.exists(path) else "does not exist"
        raise Refusal("INVALID", f"{path} {cause}", "Attach single files.")
    try:
        with open(path, "rb") as file:
            content = file.read(MOST_ATTACHED_BYTES + 1)
    except OSError:
        raise Refusal("INVALID", f"{path} cannot be read", "Check its permissions.") from None
    if len(content) > MOST_ATTACHED_BYTES:
        message = f"{path} passes an attachment's limit of {MOST_ATTACHED_BYTES >> 20} MiB"
        raise Refusal("TOO_LARGE", message, f"Copy it to {machine.name}, and give --allow-read.")
    remote.call("daemon.info", {})  # which connects, or says why not
    link, place = Link(machine), [f"{machine.home}/incoming", hashlib.sha256(content).hexdigest()[:16]]
    place.append(os.path.basename(path))
    argv = link.argv("/bin/sh", "-c", _RECEIVE, "viva", *place, str(len(content)))
    if (done := subprocess.run(argv, cwd=link.folder, input=content, capture_output=True)).returncode:
        said = done.stderr.decode(errors="replace").strip()[-300:]
        raise Refusal(UNREACHED, f"{path} could not be sent to {machine.name}: {said}", "Try again.")
    return "/".join(place)
