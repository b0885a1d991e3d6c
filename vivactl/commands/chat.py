"""Answer questions, hand over tasks and read the report in Feishu or Telegram."""

import getpass
import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace

from vivactl.client import Refusal, ask
from vivactl.derive import prints, shown, takes, text_of, usage
from vivactl.text import say, table, when
from vivad.protocol.chat import ADD, LIST, PAIR, REMOVE, ChatView, NewChat, require_sdk

app = typer.Typer()
_LONGEST_TOKEN = 4096


@prints(PAIR, app)
def _invite(it: ChatView) -> None:
    if it.code:
        say(f"Send {it.code} to the bot in a direct message, before {when(it.expires_at)}.")
    else:
        say(f"Connected to {it.service}. You are still paired.")


@app.command("add")
@shown(_invite, help=ADD.help)
@takes(NewChat)
def add(
    args: NewChat,
    token_file: Annotated[Path | None, typer.Option(help="A file with the bot's token, or the App Secret.")] = None,
    token_env: Annotated[str | None, typer.Option(metavar="NAME", help="A variable that holds it.")] = None,
) -> ChatView:
    require_sdk(args.service)
    if args.service == "feishu" and not args.app_id:
        raise usage("a Feishu bot needs --app-id")
    return ask(ADD, replace(args, token=_token(args, token_file, token_env)[:_LONGEST_TOKEN]))


def _token(args: NewChat, file: Path | None, variable: str | None) -> str:
    """No error quotes a name, since the token may have been put in its place."""
    if file and variable:
        raise usage("give either --token-file or --token-env")
    if variable:
        if variable not in os.environ:
            raise Refusal("INVALID", "the variable of --token-env is not set", "Export it, and give its name alone.")
        return os.environ[variable]
    if file:
        try:
            with open(os.path.expanduser(file), encoding="utf-8-sig", errors="replace") as opened:
                return opened.read(_LONGEST_TOKEN)
        except OSError as error:
            raise Refusal("INVALID", f"--token-file cannot be read: {error.strerror}", "Check its path.") from None
    label = "App Secret" if args.service == "feishu" else "Bot token"
    return getpass.getpass(f"{label} (not shown): ") if sys.stdin.isatty() else text_of("-")


@prints(LIST, app)
def _chats(chats: list[ChatView]) -> None:
    rows = (
        (it.service, it.app_id, f"send {it.code} before {when(it.expires_at)}" if it.code else it.paired, it.unsent)
        for it in chats
    )
    table(rows, ("service", "bot", "paired", "unsent"), "None. Try `vivactl chat add telegram`, or `feishu`.")
    for it in chats:
        if it.problem:
            say(f"{it.service}: {it.problem}\n  → {it.hint}", "red")


prints(REMOVE, app)(lambda it: say(f"Removed {it.service}."))
