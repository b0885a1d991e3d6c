"""Reads a Seatbelt profile, and says what it allows."""

import re
from fnmatch import fnmatchcase

# Each is in the profile of Codex or of sandbox-runtime, or belongs to a family that they name with a wildcard.
OPERATIONS = """default process-exec process-fork process-info* signal mach-priv-task-port mach-lookup sysctl-read
    sysctl-write iokit-open iokit-get-properties ipc-posix-sem ipc-posix-shm user-preference-read system-socket
    pseudo-tty file-read* file-read-data file-read-metadata file-write* file-write-data file-ioctl network-outbound
    network-inbound network-bind"""


class Profile:
    """Raises ValueError, with the word, for an operation that is unknown or `rejected`."""

    def __init__(self, text, parameters, rejected=None):
        self.parameters, self.rules = parameters, {}
        for verdict, *rest in _parse(text)[1:]:
            filters = [self._matcher(each) for each in rest if isinstance(each, list)]
            for operation in (each for each in rest if isinstance(each, str)):
                if operation not in OPERATIONS.split() or operation == rejected:
                    raise ValueError(operation)
                self.rules.setdefault(operation, []).insert(0, (verdict == "allow", filters))

    def allows(self, operation, subject, tags=()):
        """The operation's own rules come before its family's, and the last that matches wins."""
        for name in (operation, f"{operation.rpartition('-')[0]}*", "default"):
            for verdict, filters in self.rules.get(name, []):
                if not filters or any(matches(subject, tags) for matches in filters):
                    return verdict
        return False

    def _value(self, word):
        return self.parameters[self._value(word[1])] if isinstance(word, list) else word.lstrip("#").strip('"')

    def _matcher(self, form):
        kind, *rest = form
        if kind == "require-all":
            parts = list(map(self._matcher, rest))
            return lambda subject, tags: all(part(subject, tags) for part in parts)
        if kind in ("remote", "local") and rest[0] == "unix-socket":
            return self._matcher(rest[1])
        value = self._value(rest[-1])
        if kind in ("remote", "local"):
            return lambda subject, _: not subject.startswith("/") and fnmatchcase(subject, value)
        if kind == "subpath":
            return lambda subject, _: f"{subject}/".startswith(f"{value.rstrip('/')}/")
        if kind == "regex":
            return lambda subject, _: re.search(value, subject)
        if kind in ("target", "extension", "vnode-type"):
            return lambda _, tags: value in tags
        return lambda subject, _: subject == value


def _parse(text):
    stack = [[]]
    for token in re.findall(r'#?"[^"]*"|[()]|[^\s()]+', text):
        if token == "(":
            stack.append([])
        elif token == ")":
            done = stack.pop()
            stack[-1].append(done)
        else:
            stack[-1].append(token)
    return stack[0]
