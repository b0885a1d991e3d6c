import pytest

from support.mac import Mac


@pytest.fixture
def mac(stopped):
    """Before its daemon starts. Ask for `viva` after it, to have that running."""
    return Mac(stopped)
