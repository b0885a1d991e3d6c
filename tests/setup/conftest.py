import pytest

from support.machine import bare_path


@pytest.fixture
def bare(stopped):
    """A home on a machine that has only the basic tools: no agent CLI, and no service manager."""
    stopped.env["PATH"] = bare_path(stopped.bin)
    return stopped
