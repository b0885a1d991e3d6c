"""`security.py KEYCHAIN ARGUMENT...`: Apple's `security`, for generic passwords. A file `locked` beside it locks it."""

import json
import shlex
import sys
from contextlib import suppress
from pathlib import Path

keychain, arguments = Path(sys.argv[1]), sys.argv[2:]
if arguments == ["-i"]:
    if len(line := sys.stdin.readline()) > 4096:
        sys.exit(f'security: unknown command "{line[4096:]}"')
    arguments = shlex.split(line)
verb, service = arguments[0], arguments[arguments.index("-s") + 1]
try:
    with suppress(NotADirectoryError):
        open("/dev/null/mach/com.apple.SecurityServer").close()  # see sandbox_exec.py
    items = json.loads(keychain.read_text())
except PermissionError:
    sys.exit(50)  # what Apple's says then is not known
if keychain.with_name("locked").exists() and (verb != "find-generic-password" or "-w" in arguments):
    sys.exit(36)
if verb == "add-generic-password":
    if service in items and "-U" not in arguments:
        sys.exit(45)
    items[service] = arguments[arguments.index("-X") + 1]
elif service not in items:
    sys.exit(44)
elif verb == "delete-generic-password":
    del items[service]
else:
    if "-w" in arguments:
        secret = bytes.fromhex(items[service])
        print(secret.decode() if secret.isascii() and secret.decode().isprintable() else secret.hex())
    sys.exit(0)
(draft := keychain.with_suffix(".draft")).write_text(json.dumps(items))
draft.replace(keychain)
