"""Whether a run was denied something. The CLI tells of its own rules, but knows nothing of the sandbox."""

import re

EDITING_TOOLS = {"write", "edit", "multiedit", "notebookedit", "notebook_edit", "write_file", "replace", "apply_patch"}

_REFUSED = re.compile(r"Read-only file system|EROFS: |Operation not permitted|EPERM: ")
_HARMLESS = "packed-refs.lock"  # git says so in any confined worktree, and goes on


class Refusals:
    """A refused edit always counts. A command meets the sandbox in ordinary work, as when tests cannot write a cache.

    So a command counts only in a run that is there to write, and only if no call succeeded after it.
    """

    def __init__(self, read_only: bool) -> None:
        self._read_only = read_only
        self._denied: str | None = None
        self._stuck: str | None = None

    @property
    def tool(self) -> str | None:
        return self._denied or self._stuck

    def deny(self, tool: str) -> None:
        self._denied = self._denied or tool or "a tool"

    def note(self, tool: str, text: str, failed: bool) -> None:
        if not failed:
            self._stuck = None
        elif any(_REFUSED.search(line) and _HARMLESS not in line for line in text[-1000:].splitlines()):
            if tool.lower() in EDITING_TOOLS:
                self.deny(tool)
            elif not self._read_only:
                self._stuck = tool
