import pytest

from support.harness import BIN
from workbench.terminal import Terminal


@pytest.fixture
def terminal(stopped):
    """80×24, with a shell whose prompt is `here$`. It asks for no daemon, so that a test can prepare one first."""
    (stopped.owner_home / ".profile").write_text(f"PS1='here$ ' PATH=$PATH:'{BIN}'\n")
    terminal = Terminal(stopped)
    yield terminal
    terminal.close()
    assert not stopped.errors()
