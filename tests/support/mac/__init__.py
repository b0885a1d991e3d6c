"""A daemon that takes its macOS paths on Linux, among stand-ins for Apple's programs.

The stand-ins hold what is known of those programs. They cannot show that a Mac agrees.
"""

import json
import os
import platform
import shlex
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
needs_stand_ins = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="the stand-ins are for x86-64 Linux"
)
# What bash 3.2 does otherwise than today's: it sources nothing from a pipe. Both count `ulimit -f` in 1,024 bytes.
OLD_BASH = 'BASH_VERSION=3.2.57; .() { [ -p "$1" ] || builtin . "$@"; }'


def lend_keychain(viva):
    """On a Mac in CI, whose default keychain is a throwaway. `security` finds it through the home."""
    if not os.environ.get("VIVA_THROWAWAY_KEYCHAIN"):
        pytest.skip("it would use your own Keychain")
    for name in ("Library/Keychains", "Library/Preferences"):
        (viva.owner_home / name).parent.mkdir(exist_ok=True)
        (viva.owner_home / name).symlink_to(Path.home() / name)
    viva.env["USER"] = os.environ["USER"]


class Mac:
    """Make it before the daemon starts."""

    def __init__(self, viva):
        self.viva, self.faults = viva, viva.root / "faults"
        self.faults.mkdir()
        self.keychain = viva.owner_home / "Library/Keychains/login.json"
        self.keychain.parent.mkdir(parents=True)
        self.keychain.write_text("{}")
        python = shlex.quote(sys.executable)
        for name, given in (("sandbox-exec", self.faults), ("security", self.keychain), ("launchctl", "")):
            script = HERE / f"{name.replace('-', '_')}.py"
            viva.program(name, f'exec {python} -IS {shlex.join([str(script), str(given)])} "$@"')
        more = f"$(/bin/cat {shlex.quote(str(self.faults / 'shell'))} 2>/dev/null)"
        viva.program("old-sh", f'text=$2; shift 2; exec /bin/bash -c {shlex.quote(OLD_BASH)}"\n{more}\n$text" "$@"')
        viva.program("pmset", "echo ' displaysleep 2'; echo ' sleep 10 (sleep prevented by powerd)'")
        viva.daemon = [sys.executable, HERE / "daemon.py", viva.bin, self.faults]
        viva.env["USER"] = "owner"

    def spoil(self, **faults):
        """In place of earlier faults. `profile` is lines to add, `rejected` a word that does not compile, `shell` a
        prelude for the launcher, and `peer` a false pid."""
        for old in self.faults.iterdir():
            old.unlink()
        for name, text in faults.items():
            (self.faults / name).write_text(text)

    def items(self):
        return {
            service: bytes.fromhex(data).decode() for service, data in json.loads(self.keychain.read_text()).items()
        }

    def save(self, service, text):
        items = json.loads(self.keychain.read_text()) | {service: text.encode().hex()}
        (draft := self.keychain.with_suffix(".new")).write_text(json.dumps(items))
        draft.replace(self.keychain)
