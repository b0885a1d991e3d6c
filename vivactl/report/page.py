"""Renders the page. It has no script and loads nothing, and every value in it is escaped."""

import codecs
import re
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from msgspec import Struct

from vivactl.report.timeline import timeline
from vivactl.templates import TRANSLATING
from vivactl.text import clean, elapsed, pasteable
from vivad.model import report_words
from vivad.model.language import retold
from vivad.model.record import local_time
from vivad.model.report import Report
from vivad.model.wording import counted, dollars


class FileDiff(Struct):
    name: str
    lines: list[tuple[str, str]]  # each with its kind: add, del, hunk, note or same

    def count(self, kind: str) -> int:
        return sum(each == kind for each, _ in self.lines)


def render(reports: dict[str | None, Report], missing: list[str]) -> str:
    """By machine, where None is the one that was asked. `missing` says which are left out."""
    environment = templates()

    def part(machine: str | None) -> Markup:
        own = {"machine": machine, "at": f"{machine}-" if machine else "", **about(reports[machine])}
        text = environment.get_template("machine.html").render(own, href=lambda id: f"#{id}", placed=_placed)
        return Markup(re.sub(r'(?<=<code class="next">)[^<]*', lambda found: pasteable(found[0], machine), text))

    return environment.get_template("page.html").render(reports=reports, missing=missing, part=part)


def templates(*folders: Path) -> Environment:
    """The report's, and those in `folders`."""
    environment = Environment(
        loader=FileSystemLoader([*folders, Path(__file__).parent]),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Direction overrides and control characters could make text read as something else.
        finalize=lambda value: clean(value) if type(value) is str else value,
    )
    environment.globals.update(
        TRANSLATING,
        words=report_words,
        files_in=files_in,
        counted=counted,
        dollars=dollars,
        elapsed=elapsed,
        local_time=local_time,
        folder=lambda path: Path(path).name,
    )
    environment.filters["retold"] = retold
    return environment


def about(report: Report) -> dict[str, Any]:
    return {"report": report, "timeline": timeline(report), "entries": {entry.id: entry for entry in report.entries}}


def _placed(left: float, width: float | None = None) -> Markup:
    return Markup(f'style="left:{left:.2f}%' + (f';width:{width:.2f}%"' if width else '"'))


def files_in(patch: str) -> list[FileDiff]:
    files = []
    for part in re.split(r"(?m)^diff --git ", patch)[1:]:
        header, hunks, body = part.removesuffix("\n").partition("\n@@")
        names, *notes = header.split("\n")
        renamed = re.search(r"(?m)^(?:rename|copy) to (.*)", header)
        name = _unquoted(renamed[1]) if renamed else _unquoted(names[: len(names) // 2]).removeprefix("a/")
        lines = [("note", note) for note in notes if not note.startswith(("index ", "--- ", "+++ "))]
        for line in f"@@{body}".split("\n") if hunks else []:
            lines.append(({"+": "add", "-": "del", "@": "hunk"}.get(line[:1], "same"), line.removesuffix("\r")))
        files.append(FileDiff(name, lines))
    return files


def _unquoted(name: str) -> str:
    """Git writes an unusual name as C does a string."""
    if not re.fullmatch(r'"(?:[^"\\]|\\[abtnvfr"\\]|\\[0-3][0-7]{2})*"', name):
        return name
    return codecs.decode(name[1:-1].encode(), "unicode_escape").encode("latin-1").decode(errors="replace")
