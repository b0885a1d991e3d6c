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
    branch, so commit them before you merge by hand. It touches no checkout or branch. A task that it holds stays held
    until the work or the base moves, or the other task is closed.

    The page is one file with no script or outside resource. Known secrets are redacted, and since it holds source code
    it has mode 0600.
    """
    period = Period(since=args.since, patches=html is not None)
    reports: dict[str | None, Report] = {}  # by machine
    missing: list[str] = []

    def show(sent: Record, machine: str | None) -> None:
        reports[machine] = report = typed(REPORT, sent)
        if html and not as_json:
            say(headline(report))
        elif not as_json:
            _print(report)

    if covers_machines():
        from vivactl.machines.everywhere import show_all

        code = show_all(REPORT.name, msgspec.to_builtins(period), as_json, show, missing.append)
        if html:
            _write(html, reports, missing)
            if not as_json:
                say(tr("Wrote {url}", url=html.resolve().as_uri()))
        return code
    report = ask(REPORT, period)
    if html:
        _write(html, {None: report}, [])
    if as_json:
        print_json(msgspec.to_builtins(report))
    elif html:
        say(tr("{headline}. Wrote {url}", headline=headline(report), url=html.resolve().as_uri()))
    else:
        _print(report)
    return 0


def _print(report: Report) -> None:
    for text, style in lines(report):
        for line in fold(pasteable(text).expandtabs(4), columns()):
            say(line, style)


def _write(path: Path, reports: dict[str | None, Report], missing: list[str]) -> None:
    from vivactl.report.page import render

    page = render(reports, missing)
    try:
        path.touch(0o600)  # it holds source code and what agents said
        path.write_text(page, "utf-8")
    except OSError as error:
        raise Refusal("INVALID", f"{path} cannot be written: {error.strerror}", "Give --html another path.") from None
