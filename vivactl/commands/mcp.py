def command() -> None:
    """Offer these commands to an agent as MCP tools, over stdio."""
    from vivactl.mcp import serve  # the SDK takes half a second to import, which `--help` should not pay

    serve()
