"""The owner's own keys for the workbench's sidebar."""

import re

from vivad.model.errors import VivaError

_PAIR = re.compile(r"(\S)=([^\sjk1-9]|ctrl\+[abd-gk-ln-oq-y]|f(?:[4-9]|1[0-2]))")
_HINT = "Write USUAL=YOURS with spaces between, such as 'n=N D=ctrl+d q=f10'. j, k and 1 to 9 are taken."


def parse_keys(text: str | None) -> dict[str, str]:
    """The owner's key for each usual one."""
    keys: dict[str, str] = {}
    for pair in (text or "").split():
        if not (found := _PAIR.fullmatch(pair)) or not pair.isprintable():
            raise VivaError("INVALID", f"{pair[:40]!r} is not a pair of keys", _HINT)
        if found[1] in keys or found[2] in keys.values():
            raise VivaError("INVALID", f"a key of {pair!r} is given twice", _HINT)
        keys[found[1]] = found[2]
    return keys
