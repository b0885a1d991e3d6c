import os

import pytest

from support.gits import GITS, path_with


@pytest.fixture(params=GITS)
def which_git(request, stopped, monkeypatch):
    """Ask for it before `viva`. The daemon, its runs and the owner then all use that git."""
    path_with(request.param, stopped.bin, "")
    monkeypatch.setenv("PATH", path_with(request.param, stopped.root / "git-bin", os.environ["PATH"]))
    return request.param
