import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator

from vivactl.derive import prints
from vivactl.text import clean, styled
from vivad.model.wording import size_of_change
from vivad.model.work import FileChange
from vivad.protocol.worktree import DIFF, Patch

_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def _lines(change: Patch) -> Iterator[str]:
    counts = size_of_change(change.files_changed, change.insertions, change.deletions)
    heading = f"# {change.branch} in {change.repository}: {counts if change.files_changed else 'no change'}"
    yield styled(clean(heading), "dim")
    if change.note:
        yield styled(clean(f"# {change.note}"), "dim")
    if not change.patch:
        yield from map(_file_line, change.files)
        if unlisted := change.files_changed - len(change.files):
            yield f"and {unlisted:,} more"
    in_header = False
    for line in clean(change.patch).split("\n")[:-1]:
        in_header = line.startswith("diff --git") or (in_header and not line.startswith("@@"))
        yield styled(line, "bold" if in_header else _STYLES.get(line[:1]))
    if change.truncated and change.patch:
        yield styled(f"# Cut here. For the rest of what is committed: git diff {change.base} {change.branch}", "dim")


def _file_line(file: FileChange) -> str:
    counts = "binary" if file.insertions is None else f"+{file.insertions} -{file.deletions}"
    name = f"{file.renamed_from} → {file.path}" if file.renamed_from else file.path
    return f"{counts:>13}  {' '.join(clean(name).splitlines())}"


@prints(DIFF)
def command(changes: list[Patch]) -> None:
    text = "".join(f"{line}\n" for change in changes for line in _lines(change))
    pager = os.environ.get("PAGER", "less" if shutil.which("less") else "")
    if not pager or not sys.stdout.isatty() or text.count("\n") < shutil.get_terminal_size().lines:
        print(text, end="")
        return
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the pager's, which would else be left without a terminal
    env = os.environ | {"LESS": os.environ.get("LESS", "-FX") + " -R"}
    subprocess.run(pager, shell=True, input=text.encode(), env=env, check=False)
