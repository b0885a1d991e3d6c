from contextlib import ExitStack

import pytest

from support import clis
from support.model_stub import ModelStub


@pytest.fixture
def team(stopped):
    """`team(claude=ROLE, ...)` starts the daemon with a member named after each CLI, and returns their stubs."""
    with ExitStack() as stack:

        def team(**roles):
            stubs = {name: stack.enter_context(ModelStub()) for name in roles}
            clis.configure(stopped.home, stopped.owner_home, **stubs)
            clis.start(stopped)
            for name, role in roles.items():
                stopped.member(name, role, name)
            return stubs.values()

        yield team
        assert not stopped.errors()
