"""Add an engine for a provider, or try one."""

import getpass
import os
import sys

import typer
from msgspec.structs import replace

from vivactl.client import ask, call
from vivactl.derive import prints, shown, takes, text_of
from vivactl.text import say
from vivad.protocol.engine import ADD, TEST, AddedEngine, EngineTrial, NewEngine

app = typer.Typer()


def _added(it: AddedEngine) -> None:
    say(f"Added {it.id}: {it.model or 'the default model'} at {it.url or it.provider}, through {it.tool}.")
    if it.key_file or it.key_env:
        say(f"Its key is in {it.key_file or f'${it.key_env} of the daemon'}.")
    if not it.priced:
        say("Its model's prices are unknown. To run it under a cost limit, give it `prices` in config/engines.json.")
    say(f"  vivactl engine test {it.id}")
    say(f"  vivactl member add NAME --role developer --engine {it.id}")


@app.command("add")
@shown(_added, help=ADD.help)
@takes(NewEngine)
def add(args: NewEngine) -> AddedEngine:
    providers = call("catalog", name="providers")
    needed = any(each["id"] == args.provider and each["key_variable"] for each in providers)
    if args.key_env:
        args = replace(args, key=os.environ.get(args.key_env))
    elif needed and not args.key_file:
        key = getpass.getpass(f"Key for {args.provider} (not shown): ") if sys.stdin.isatty() else text_of("-")
        args = replace(args, key=key)
    return ask(ADD, args)


@prints(TEST, app, ok=lambda it: it.ok)
def _tried(it: EngineTrial) -> None:
    if not it.ok:
        say(f"{it.id} failed ({it.failure_reason}): {it.detail}", "red")
    elif it.confirmed:
        say(f"{it.id} works: {it.model} answered.", "green")
    else:
        say(f"{it.id} works. It asked for {it.model or 'its default'}; its CLI does not tell who answered.", "green")
