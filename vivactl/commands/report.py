from pathlib import Path
from typing import Annotated

import msgspec
import typer

from vivactl.client import Refusal, ask
from vivactl.derive import AsJson, takes
from vivactl.text import columns, fit, print_json, say
from vivad.model.report import Report
from vivad.model.report_words import headline, lines
from vivad.protocol.report import REPORT, Period


@takes(Period)
def command(
    args: Period,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write it as one page, with diffs.")] = None,
    as_json: AsJson = False,
) -> None:
    """The morning report: what needs you, what to merge, what failed, and what it cost."""
    report = ask(REPORT, Period(since=args.since, patches=html is not None))
    if html:
        _write(html, report)
    if as_json:
        print_json(msgspec.to_builtins(report))
    elif html:
        say(f"{headline(report)}. Wrote {html.resolve().as_uri()}")
    else:
        for text, style in lines(report):
            for line in _folded(text.expandtabs(4)):
                say(line, style)


def _folded(text: str) -> list[str]:
    """A long line goes on under its own start, and a quoted one stays behind its bar."""
    bar = text.find("│")
    lead = " " * bar + "│ " if 0 < bar <= 10 else " " * (len(text) - len(text.lstrip()) + 2)
    room, folded = max(columns(), 24), []
    while (head := fit(text[: room + 1], room)) != text:
        space = head.rfind(" ", room // 2)
        cut = space if space > 0 else len(head) - 1
        folded.append(text[:cut])
        text = lead + text[cut:].lstrip()
    return [*folded, text]


def _write(path: Path, report: Report) -> None:
    from vivactl.report.page import render

    page = render(report)
    try:
        path.touch(0o600)  # it holds source code and what agents said
        path.write_text(page, "utf-8")
    except OSError as error:
        raise Refusal("INVALID", f"{path} cannot be written: {error.strerror}", "Give --html another path.") from None
