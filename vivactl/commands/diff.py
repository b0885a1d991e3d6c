from vivactl.derive import prints
from vivactl.patches import patch_lines, show_paged
from vivad.protocol.worktree import DIFF, Patch


@prints(DIFF)
def command(changes: list[Patch]) -> None:
    show_paged(line for change in changes for line in patch_lines(change))
