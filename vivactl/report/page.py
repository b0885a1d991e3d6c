"""Renders the page. It has no script and loads nothing, and every value in it is escaped."""

import codecs
import re
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from msgspec import Struct
from msgspec.structs import replace

from vivactl.report.timeline import timeline
from vivactl.templates import TRANSLATING
from vivactl.text import clean, elapsed, pasteable
from vivad.model import report_words
from vivad.model.language import retold, tr
from vivad.model.record import local_time
from vivad.model.report import Entry, Report
from vivad.model.wording import counted, dollars


class FileDiff(Struct):
    name: str
    lines: list[tuple[str, str]]  # each with its kind: add, del, hunk or same
    facts: list[str] = []  # what git's header says of it, in words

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
        standing_words=_standing_words,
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


def _standing_words(entry: Entry) -> list[str]:
    """Without a conflict that the card names anyway."""
    others = [each for each in entry.trials if each.proof.outcome != "conflict"]
    return report_words.standing_words(replace(entry, trials=others) if entry.conflicts else entry)


def _placed(left: float, width: float | None = None) -> Markup:
    return Markup(f'style="left:{left:.2f}%' + (f';width:{width:.2f}%"' if width else '"'))


def files_in(patch: str) -> list[FileDiff]:
    files = []
    for part in re.split(r"(?m)^diff --git ", patch)[1:]:
        header, hunks, body = part.removesuffix("\n").partition("\n@@")
        names = header.partition("\n")[0]
        renamed = re.search(r"(?m)^(?:rename|copy) to (.*)", header)
        name = _unquoted(renamed[1]) if renamed else _unquoted(names[: len(names) // 2]).removeprefix("a/")
        lines = []
        for line in f"@@{body}".split("\n") if hunks else []:
            lines.append(({"+": "add", "-": "del", "@": "hunk"}.get(line[:1], "same"), line.removesuffix("\r")))
        files.append(FileDiff(name, lines, _facts_in(header)))
    return files


def _facts_in(header: str) -> list[str]:
    def after(start: str) -> str:
        return found[1] if (found := re.search(rf"(?m)^{start} (.*)", header)) else ""

    made, gone, changed = after("new file mode"), after("deleted file mode"), after("new mode")
    mode = made or gone or changed or after(r"index \S+")
    facts = {
        tr("new file"): made,
        tr("deleted"): gone,
        tr("renamed from {name}", name=_unquoted(after("rename from"))): after("rename from"),
        tr("copied from {name}", name=_unquoted(after("copy from"))): after("copy from"),
        tr("binary"): after("Binary files"),
        tr("symbolic link"): mode == "120000",
        tr("submodule"): mode == "160000",
        tr("executable"): (made or changed) == "100755",
        tr("no longer executable"): changed == "100644",
    }
    return [fact for fact, applies in facts.items() if applies]


def _unquoted(name: str) -> str:
    """Git writes an unusual name as C does a string."""
    if not re.fullmatch(r'"(?:[^"\\]|\\[abtnvfr"\\]|\\[0-3][0-7]{2})*"', name):
        return name
    return codecs.decode(name[1:-1].encode(), "unicode_escape").encode("latin-1").decode(errors="replace")
