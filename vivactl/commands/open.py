import os
import shutil
import subprocess
from typing import Annotated

import typer

from vivactl.client import Refusal, ask
from vivactl.derive import shown, takes
from vivactl.text import say
from vivad.protocol.worktree import PATH, Folder, OfVariant

_EDITORS = ("code", "cursor", "zed", "subl")


def _print(found: Folder) -> None:
    say(found.path)


@shown(_print)
@takes(OfVariant)
def command(
    args: OfVariant, path: Annotated[bool, typer.Option("--path", help="Only print the folder, as for cd.")] = False
) -> Folder:
    """Open a task's worktree in your editor: $VISUAL, $EDITOR, or else VS Code, Cursor, Zed or Sublime Text."""
    found = ask(PATH, args)
    if path:
        return found
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or next(filter(shutil.which, _EDITORS), None)
    hint = f"Set $VISUAL to your editor, or open {found.path} yourself."
    if editor is None:
        raise Refusal("UNAVAILABLE", "no editor is set", hint)
    # Not started in the worktree, where an editor might load settings that the agent wrote.
    if code := subprocess.run(["/bin/sh", "-c", f'{editor} "$1"', "sh", found.path], check=False).returncode:
        raise Refusal("UNAVAILABLE", f"{editor} ended with exit code {code}", hint)
    return found
