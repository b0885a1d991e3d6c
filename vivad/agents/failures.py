"""What an error means, by the table in config/failures.json. Most CLIs and services tell that only in prose."""

import re
from collections.abc import Sequence

from vivad.agents.catalog.failures import Failure, shipped_failures
from vivad.agents.events import Trouble

_STATUS = re.compile(r"(?:^|status:? |HTTP |Error(?: code)?: |\"code\": ?)([45]\d\d)\b", re.IGNORECASE)

UNKNOWN = Failure("unknown", "agent_error")


def meaning_of(trouble: Trouble, table: Sequence[Failure] = ()) -> Failure:
    """The first entry that fits. Telling words come early, since services send a limit as a 403 or a 500."""
    named = _STATUS.search(trouble.message)
    status = trouble.status or (int(named[1]) if named else 0)
    return next((each for each in table or shipped_failures() if _fits(each, trouble, status)), UNKNOWN)


def _fits(entry: Failure, trouble: Trouble, status: int) -> bool:
    said = (re.search(pattern, trouble.message, re.IGNORECASE) for pattern in entry.words)
    return status in entry.statuses or trouble.code in entry.codes or any(said)
