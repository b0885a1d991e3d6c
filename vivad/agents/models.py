"""Whether the model that answered is the one that was asked for, given that one model has many spellings."""

import re
from collections import Counter
from functools import lru_cache

FAMILIES = {"opus", "sonnet", "haiku"}
SMALLER = {"mini", "nano", "lite", "flash"}
NOISE = {"latest", "preview", "0", "1m"}


@lru_cache(maxsize=64)
def is_substitute(asked: str, served: str) -> bool:
    wanted, got = _words(asked), _words(served)
    versioned = any(character.isdigit() for word in wanted for character in word)
    if not (versioned or wanted.keys() & FAMILIES) or "auto" in wanted or asked.startswith("arn:"):
        return False  # an alias that leaves the choice to the CLI or the service
    # A vendor's prefix or a date only adds words.
    return not (wanted <= got or got <= wanted) or bool((wanted.keys() ^ got.keys()) & SMALLER)


def is_alias(model: str) -> bool:
    """Whether the owner's settings may map it to any model."""
    return _words(model).keys() <= FAMILIES


def _words(model: str) -> Counter[str]:
    return Counter(word for word in re.findall(r"[a-z0-9]+", model.lower().rpartition("/")[2]) if word not in NOISE)
