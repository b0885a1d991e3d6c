import re
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from vivactl.client import Record, Refusal, ask, covers_machines, typed
from vivactl.derive import AsJson, takes
from vivactl.text import columns, fold, pasteable, print_json, say
from vivad.model.language import tr
from vivad.model.report import Report
from vivad.model.report_words import headline, lines
from vivad.protocol.report import REPORT, Period


@takes(Period)
def command(
    args: Period,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write it as one page, with diffs.")] = None,
    as_json: AsJson = False,
) -> int:
    """The morning report: what needs you, what to merge, what failed, and what it cost.

    A variant is listed as TASK/NAME. Ready work has a warning if its files changed after its last check, if some of it
    is uncommitted, or if a task that it builds on is held, has failed, was worked on again or was closed unmerged.

    The conflict forecast merges the finished work on trial, and runs no check. It counts uncommitted files as part of a
    branch, so commit them before you merge by hand.

    The page is one file with no script or outside resource. Known secrets are redacted, and since it holds source code
    it has mode 0600. Each other machine gets a page beside it, such as night.server.html.
    """
    period = Period(since=args.since, patches=html is not None)
    if covers_machines():
        from vivactl.machines.everywhere import show_all

        def show(sent: Record, machine: str | None) -> None:
            page = html.with_name(f"{html.stem}.{machine}{html.suffix}") if html and machine else html
            _show(typed(REPORT, sent), page, as_json)

        return show_all(REPORT.name, msgspec.to_builtins(period), as_json, show)
    _show(report := ask(REPORT, period), html, as_json)
    if as_json:
        print_json(msgspec.to_builtins(report))
    return 0


def _show(report: Report, html: Path | None, as_json: bool) -> None:
    if html:
        _write(html, report)
    if as_json:
        return
    if html:
        say(tr("{headline}. Wrote {url}", headline=headline(report), url=html.resolve().as_uri()))
    else:
        for text, style in lines(report):
            for line in fold(pasteable(text).expandtabs(4), columns()):
                say(line, style)


def _write(path: Path, report: Report) -> None:
    from vivactl.report.page import render

    page = re.sub(r'(?<=<code class="next">)[^<]*', lambda found: pasteable(found[0]), render(report))
    try:
        path.touch(0o600)  # it holds source code and what agents said
        path.write_text(page, "utf-8")
    except OSError as error:
        raise Refusal("INVALID", f"{path} cannot be written: {error.strerror}", "Give --html another path.") from None
