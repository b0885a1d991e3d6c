"""A question that an agent put in its last message, where it should have used `vivactl ask`."""

import re

LOOKED_AT = 800  # characters, from the end
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_ASKING = re.compile(
    r"\w[\"'”)*]*\?(?=[\s\"'”)*]|$)|？"
    r"|please (confirm|clarify|specify|tell me)|let me know which|请(您|你)?(确认|告诉|告知|明确)",
    re.IGNORECASE,
)


def question_in(message: str) -> str | None:
    """The whole end of the message, so that the choices come with it."""
    end = message[-LOOKED_AT:]
    if not _ASKING.search(_CODE.sub("code", message)[-LOOKED_AT:]):
        return None
    return (end if end == message else "…" + end).strip()
