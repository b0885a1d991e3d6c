"""Other people's text inside Markdown: a brief, a pull request or an export."""

import re

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")


def quoted(text: str) -> str:
    """Every line is marked, so that none can pass for a section of a brief."""
    return "\n".join(f"> {line}" for line in text.splitlines())


def fenced(text: str) -> str:
    """A block that the text cannot close, and in which it links, mentions and hides nothing."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def fenced_excerpt(text: str, limit: int) -> str:
    text = _CONTROLS.sub("", text).strip()
    return fenced(f"{text[:limit]}\n[{len(text) - limit} more characters were cut]" if len(text) > limit else text)
