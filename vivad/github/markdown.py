"""Other people's text inside Markdown."""

import re

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")


def fenced(text: str, limit: int) -> str:
    """A block that the text cannot close, and in which it links, mentions and hides nothing."""
    text = _CONTROLS.sub("", text).strip()
    if len(text) > limit:
        text = f"{text[:limit]}\n[{len(text) - limit} more characters were cut]"
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
