"""The daemon's commands as MCP tools."""

INSTRUCTIONS = (
    "Viva runs a standing team of AI members, each confined to its own git worktree. `member_list` names them. "
    "`run` hands one a new task and returns at once; the work goes on after you end. "
    "`wait` and `show` give the outcome, which is good only if `success` is true."
)
