"""The report as a live page, for a browser or a phone."""

import sys
from typing import Annotated

import msgspec
import typer

from vivactl.client import ask
from vivactl.derive import AsJson, prints, takes
from vivactl.text import print_json, say
from vivad.protocol.web import REVOKE, START, STOP, Link, Serving

app = typer.Typer()
AsCode = Annotated[bool, typer.Option("--qr", help="Print the link as a QR code too.")]


@app.command(help=START.help)
@takes(Serving)
def start(args: Serving, qr: AsCode = False, as_json: AsJson = False) -> None:
    print_link(ask(START, args), qr, as_json)


@app.command(help=REVOKE.help)
def revoke(qr: AsCode = False, as_json: AsJson = False) -> None:
    print_link(ask(REVOKE), qr, as_json)


prints(STOP, app)(lambda it: say("The web view is stopped." if it.stopped else "The web view was not on."))


def print_link(link: Link, qr: bool, as_json: bool) -> None:
    if as_json:
        return print_json(msgspec.to_builtins(link))
    if qr:
        import segno

        # Light on dark whatever the terminal's colours, since the blocks stand for the code's light squares.
        print("\x1b[97;40m" * sys.stdout.isatty(), end="")
        segno.make_qr(link.remote_url or link.url).terminal(compact=True, border=2)
        print("\x1b[0m" * sys.stdout.isatty(), end="")
    for url in filter(None, (link.url, link.remote_url)):
        say(url, "bold")
    return say("Whoever has this link can act for you. `vivactl web revoke` replaces it.", "dim")
