import gc
from typing import Annotated

import typer


def command(_: Annotated[bool, typer.Option("--json", help="It speaks JSON either way.")] = False) -> None:
    """Offer these commands to an agent as MCP tools, over stdio.

    A tool has its command's name with `_` between the words, takes its options as arguments, and answers with the JSON
    that `--json` prints. A refusal is an error result with its code, cause and next step. Every call passes the same
    gate as the command line, and the list holds only what the caller may use.

    An agent of your own that is given this server acts as you, in the repository that it started in. The daemon must be
    running when it lists its tools.

    Runs get the server without any set-up, and it speaks as that execution. A CLI asks for the list once, normally at
    its start, but a revocation counts at once. `wait` answers before a client's tool timeout, and the agent calls it
    again. Other calls go on meanwhile.
    """
    import asyncio

    # The SDK defines hundreds of models, of which a server uses a few.
    gc.disable()
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True
    from vivactl.mcp.owner import serve

    gc.freeze()
    gc.enable()
    asyncio.run(serve())
