"""The system's git, and the newest, which scripts/check installs from conda-forge."""

from pathlib import Path

import pytest

NEWEST = Path(__file__).parents[2] / ".tools/git/bin/git"
_WHY = "the newest git is missing: scripts/check installs it where there is micromamba, mamba or conda"
GITS = ["system", pytest.param("newest", marks=pytest.mark.skipif(not NEWEST.exists(), reason=_WHY))]


def path_with(which, folder, path):
    """A PATH on which `git` is that one. Only git: its environment also has a curl, a perl and more."""
    if which == "system":
        return path
    folder.mkdir(exist_ok=True)
    (folder / "git").symlink_to(NEWEST)
    return f"{folder}:{path}"
