"""A batch file is JSON Lines or a Markdown list, in UTF-8. A byte order mark, CRLF and blank lines are fine.

A line is one object, with `text` and any option of `run`. A list gives one task for each open item, with its indented
lines. Ticked and struck-out items are left out, and where some items have a box, only those count.

The flags give defaults. All runs are queued or none, and an error names its line.
"""

import json
import re
import sys
from collections.abc import Iterator
from textwrap import dedent

from vivactl.client import Record, Refusal
from vivactl.derive import variables
from vivad.protocol.address import MESSAGE_LIMIT

_BOX = re.compile(r"[\[［【]([\sxX✓✔-]?)[\]］】](?![(\[])\s*")
_LEAD = re.compile(r"(?m)^([^\S\n]*)(?:([-+*]|\d+[.)])(?:([^\S\n]+)|(?=\[[ xX]?\])))?")
_MARKER = re.compile(r"\s*(?:[-+*]|\d+[.)])\s*")


def read_batch(name: str) -> dict[int, Record]:
    """Its runs, by the line on which each starts."""
    try:
        with open(sys.stdin.fileno() if name == "-" else name, encoding="utf-8-sig") as file:
            content = file.read(MESSAGE_LIMIT + 1)
    except (OSError, UnicodeDecodeError) as error:
        raise Refusal("INVALID", f"{name} cannot be read: {error}", "Give a file saved as UTF-8.") from None
    if len(content) > MESSAGE_LIMIT:
        raise Refusal("TOO_LARGE", f"{name} is larger than {MESSAGE_LIMIT >> 20} MiB", "Split it.")
    if name.lower().endswith((".md", ".markdown")) or (content.lstrip()[:1] != "{" and _has_list(content)):
        if items := dict(open_items(content)):
            return {number: {"text": text} for number, text in items.items()}
        raise Refusal("INVALID", f"{name} has no open item", "Write each task as `- [ ] Fix the build`.")
    runs = {number: _run_on(line, name, number) for number, line in enumerate(content.split("\n"), 1) if line.strip()}
    if not runs:
        raise Refusal("INVALID", f"{name} is empty", 'Put one run on each line, such as {"text": "Fix the build"}.')
    return runs


def _run_on(line: str, name: str, number: int) -> Record:
    try:
        run = json.loads(line)
        if not isinstance(run, dict):
            raise ValueError("it is not an object")
    except (ValueError, RecursionError) as error:
        cause = f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
        hint = 'Nothing was queued. Each line is one object, such as {"text": "Fix the build"}.'
        raise Refusal("INVALID", f"{name}, line {number}: {cause}", hint) from None
    if names := run.get("pass_env") or run.get("pass-env"):
        run["env"] = variables([str(each) for each in (names if isinstance(names, list) else [names])])
    return run


def _has_list(content: str) -> bool:
    return bool(re.search(r"(?m)^ *(?:[-+*]|\d+[.)])\s", content))


def open_items(markdown: str) -> Iterator[tuple[int, str]]:
    """Each with its indented lines. Where some items have a box, the others are headings or notes."""
    from markdown_it import MarkdownIt

    markdown = _LEAD.sub(_tidied, markdown)
    lines, text = markdown.split("\n"), re.sub(r"\A---\n(?:\w+:.*\n(?:[ -]+[^-\n].*\n)*)+---", _blank, markdown)
    spans = [each.map for each in MarkdownIt().parse(text) if each.type == "list_item_open" and each.map]
    items = [
        (start, end, lines[start][found.end() :]) for start, end in spans if (found := _MARKER.match(lines[start]))
    ]
    taken = 0
    for start, end, head in [each for each in items if _BOX.match(each[2])] or items:
        box = _BOX.match(head)
        if start < taken or (box and box[1].strip()):  # An open item below a ticked one is a task of its own.
            continue
        taken, title, rest = end, head[box.end() if box else 0 :].rstrip(), dedent("\n".join(lines[start + 1 : end]))
        if not re.fullmatch(r"~~.*~~", title) and (task := f"{title}\n{rest}".strip()):
            yield start + 1, task


def _tidied(lead: re.Match[str]) -> str:
    """Markdown takes an item for prose if it has no-break or full-width spaces, or none before its box."""
    spaces = {0xA0: " ", 0x3000: "  "}
    return (lead[1] + (lead[2] + (lead[3] or " ") if lead[2] else "")).translate(spaces)


def _blank(front_matter: re.Match[str]) -> str:
    return "\n" * front_matter[0].count("\n")
