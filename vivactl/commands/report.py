from pathlib import Path
from typing import Annotated

import msgspec
import typer

from vivactl.client import Refusal, ask
from vivactl.derive import AsJson, takes
from vivactl.text import columns, fold, print_json, say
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
            for line in fold(text.expandtabs(4), columns()):
                say(line, style)


def _write(path: Path, report: Report) -> None:
    from vivactl.report.page import render

    page = render(report)
    try:
        path.touch(0o600)  # it holds source code and what agents said
        path.write_text(page, "utf-8")
    except OSError as error:
        raise Refusal("INVALID", f"{path} cannot be written: {error.strerror}", "Give --html another path.") from None
