import gc
from typing import Annotated

import typer


def command(_: Annotated[bool, typer.Option("--json", help="It speaks JSON either way.")] = False) -> None:
    """Offer these commands to an agent as MCP tools, over stdio."""
    import asyncio

    # The SDK defines hundreds of models, of which a server uses a few.
    gc.disable()
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True
    from vivactl.mcp.owner import serve

    gc.freeze()
    gc.enable()
    asyncio.run(serve())
