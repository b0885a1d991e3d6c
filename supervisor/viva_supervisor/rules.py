"""What a confined process may do with a path."""

from pathlib import Path
from typing import Literal, NamedTuple

# private: an empty folder of the process's own, which ends with it. Seatbelt has no such thing, and hides the path.
Access = Literal["write", "read", "hide", "private"]


class Rule(NamedTuple):
    """Access to a path and all below it. The rule with the longest path wins; among equals, the last.

    What no rule covers can be read and not written, so an allow-list begins by hiding the root. A unix socket can be
    reached unless it is hidden.
    """

    path: Path
    access: Access
    source: Path | None = None  # a folder to show in place of `path`. That takes a mount, so Seatbelt has no such thing
