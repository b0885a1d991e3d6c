"""How patches are printed."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator

from vivactl.text import clean, styled
from vivad.model.language import colon, retold, tr, width
from vivad.model.report_words import Line
from vivad.model.wording import size_of_change
from vivad.model.work import FileChange
from vivad.protocol.worktree import Patch

_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def patch_lines(change: Patch) -> Iterator[Line]:
    counts = size_of_change(change.files_changed, change.insertions, change.deletions)
    where = tr("{what} in {repository}", what=change.branch, repository=change.repository)
    heading = "# " + colon(where, counts if change.files_changed else tr("no change"))
    yield clean(heading), "dim"
    if change.note:
        yield clean(f"# {retold(change.note)}"), "dim"
    if not change.patch:
        yield from ((_file_line(file), None) for file in change.files)
        if unlisted := change.files_changed - len(change.files):
            yield tr("and {n:,} more", n=unlisted), None
    in_header = False
    for line in clean(change.patch).split("\n")[:-1]:
        in_header = line.startswith("diff --git") or (in_header and not line.startswith("@@"))
        yield line, "bold" if in_header else _STYLES.get(line[:1])
    if change.truncated and change.patch:
        command = f"git diff {change.base} {change.branch}"
        yield tr("# Cut here. For the rest of what is committed: {command}", command=command), "dim"


def _file_line(file: FileChange) -> str:
    counts = tr("binary") if file.insertions is None else f"+{file.insertions} -{file.deletions}"
    name = f"{file.renamed_from} → {file.path}" if file.renamed_from else file.path
    return f"{' ' * (13 - width(counts))}{counts}  {' '.join(clean(name).splitlines())}"


def show_paged(lines: Iterable[Line]) -> None:
    text = "".join(f"{styled(*line)}\n" for line in lines)
    pager = os.environ.get("PAGER", "less" if shutil.which("less") else "")
    if not pager or not sys.stdout.isatty() or text.count("\n") < shutil.get_terminal_size().lines:
        print(text, end="")
        return
    # Ctrl-C is the pager's, which would else be left without a terminal.
    interrupt = signal.signal(signal.SIGINT, lambda *_: None)
    env = os.environ | {"LESS": os.environ.get("LESS", "-FX") + " -R"}
    subprocess.run(pager, shell=True, input=text.encode(), env=env, check=False)
    signal.signal(signal.SIGINT, interrupt)
