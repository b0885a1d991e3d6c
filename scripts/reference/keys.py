"""The keys of the workbench's sidebar."""

from collections.abc import Iterator

from reference.markdown import code, table
from vivactl.workbench.keys import GROUPS
from vivad.model.settings import SIDEBAR_KEYS, WORKBENCH_KEY


def page() -> Iterator[str]:
    yield "# Keys of the workbench"
    yield (
        f"`{WORKBENCH_KEY.default}` moves between the terminals and the sidebar. Every other key in a terminal belongs "
        "to its program, except Ctrl-Z in an agent's pane, which has no shell to resume it. In the sidebar, `↑` `↓` or "
        "`j` `k` move, `Tab` changes list, and `←` `→` fold a repository. Ctrl-P also opens the palette."
    )
    yield (
        "Stopping, removing and discarding ask first, and only `y` agrees. `x` also closes the worktree's task; on a "
        "repository it removes the worktrees that are closed and merged. `a` asks for a member once, and then takes "
        "the same one. A form that the daemon refuses comes back with what you typed. What you type while an action is "
        "under way waits for the dialog or terminal that it opens; after 2 seconds, `Esc` drops it."
    )
    yield f"The setting `{SIDEBAR_KEYS.key}` changes those below. One with no key is in the command palette."
    for group, actions in GROUPS.items():
        yield f"## {group}"
        yield table(["Key", "Does"], ((code(each.key or None), each.title) for each in actions))
