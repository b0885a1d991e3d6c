"""Engines made from the catalog's providers. A key goes in, and never comes out again."""

from typing import Annotated

from msgspec import Struct

from vivad.model.options import Arguments, about
from vivad.protocol.command import Command, cli


class NewEngine(Arguments, kw_only=True):
    name: Annotated[str, cli(positional=True)]
    provider: Annotated[str, about("One of `vivactl catalog providers`.")]
    model: Annotated[str | None, about("Default: the provider's.")] = None
    url: Annotated[
        str | None, about("The service's address. Default: the provider's.", "It may hold no login or query.")
    ] = None
    region: Annotated[str | None, about("For Bedrock and Vertex.")] = None
    key_file: Annotated[
        str | None, about("A file that holds the key.", "The key stays there."), cli(metavar="FILE")
    ] = None
    key_env: Annotated[
        str | None,
        about(
            "A variable that holds the key.",
            "The key stays in the daemon's variable, or is copied if only your shell has it.",
        ),
        cli(metavar="NAME"),
    ] = None
    key: Annotated[str | None, about("The key itself."), cli(hidden=True)] = None


class OneEngine(Arguments):
    name: Annotated[str, cli(positional=True)]


class AddedEngine(Struct):
    id: str
    provider: str
    tool: str
    model: str | None
    url: str | None
    key_file: str | None
    key_env: str | None
    prices: dict[str, float] | None  # USD per million tokens, unless the CLI prices it or nobody can
    priced: bool


class EngineTrial(Struct):
    id: str
    ok: bool
    model: str | None
    confirmed: bool  # the CLI told which model answered; otherwise `model` is the one that was asked for
    answer: str | None
    failure_reason: str | None
    detail: str | None


ADD = Command(
    "engine.add",
    NewEngine,
    AddedEngine,
    "Add an engine for a provider. It asks for the key.",
    tool=False,
    details="""
    The key is not shown, and may come on stdin. It goes to keys/ in Viva's home, mode 0600, which no export or run
    sees. The whole entry is written to config/engines.json, where you can change or delete it.

    A provider that your shell exports reaches no run, unless you pass it with --pass-env. `init` and `doctor` offer an
    engine for it.
    """,
)
TEST = Command("engine.test", OneEngine, EngineTrial, "Make one small call, and say which model answered.", tool=False)
