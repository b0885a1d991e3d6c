import pytest

from support.harness import Viva, make_repository


@pytest.fixture
def stopped(tmp_path):
    """A home whose daemon has not been started."""
    viva = Viva(tmp_path)
    yield viva
    viva.close()


@pytest.fixture
def viva(stopped):
    """A running daemon with `dev`, a developer on the shell worker. It must log no error."""
    stopped.start().member("dev")
    yield stopped
    assert not stopped.errors()


@pytest.fixture
def repo(tmp_path):
    return make_repository(tmp_path / "my 项目")
